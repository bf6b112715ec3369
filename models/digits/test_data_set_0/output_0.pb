
BprobabilitiesJ(V„8-y·6s|z:#›8¹Õ
9ñÿÍ5’S3ýs?ÏYŒ9pè&: