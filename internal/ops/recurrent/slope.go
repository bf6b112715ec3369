package recurrent

import "math"

// Slope returns the function's derivative at x, where its value is y.
func (f Activation) Slope(x, y float64) float64 {
	choose := func(condition bool, yes, no float64) float64 {
		if condition {
			return yes
		}
		return no
	}
	switch f.Name {
	case "sigmoid":
		return y * (1 - y)
	case "tanh":
		return 1 - y*y
	case "relu":
		return choose(x > 0, 1, 0)
	case "softsign":
		return (1 - math.Abs(y)) * (1 - math.Abs(y))
	case "softplus":
		return -math.Expm1(-y)
	case "leakyrelu":
		return choose(x > 0, 1, f.Alpha)
	case "elu":
		return choose(x > 0, 1, y+f.Alpha)
	case "affine":
		return f.Alpha
	case "scaledtanh":
		return f.Alpha * f.Beta * (1 - math.Pow(math.Tanh(f.Beta*x), 2))
	case "hardsigmoid":
		return choose(0 < y && y < 1, f.Alpha, 0)
	case "thresholdedrelu":
		return choose(x > f.Alpha, 1, 0)
	default:
		panic("no derivative of activation " + f.Name)
	}
}
