J OS+t
TpiH
=g?n;FPrDC4[B&hL[S