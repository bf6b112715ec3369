package recurrent

import (
	"math"
	"slices"
	"strings"

	"github.com/onnxrun/onnxrun/internal/ops"
)

// Activation is a gate's function, with its parameters resolved.
type Activation struct {
	Name        string // in lower case, such as "sigmoid"
	Alpha, Beta float64
}

type function struct {
	defaults []float64 // of alpha and then beta, as far as the function has them
	apply    func(x, alpha, beta float64) float64
}

var functions = map[string]function{
	"relu":        {nil, func(x, _, _ float64) float64 { return max(x, 0) }},
	"tanh":        {nil, func(x, _, _ float64) float64 { return math.Tanh(x) }},
	"sigmoid":     {nil, func(x, _, _ float64) float64 { return 1 / (1 + math.Exp(-x)) }},
	"softsign":    {nil, func(x, _, _ float64) float64 { return x / (1 + math.Abs(x)) }},
	"softplus":    {nil, func(x, _, _ float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }},
	"leakyrelu":   {[]float64{0.01}, func(x, alpha, _ float64) float64 { return max(x, 0) + alpha*min(x, 0) }},
	"elu":         {[]float64{1}, func(x, alpha, _ float64) float64 { return max(x, 0) + alpha*math.Expm1(min(x, 0)) }},
	"affine":      {[]float64{1, 0}, func(x, alpha, beta float64) float64 { return alpha*x + beta }},
	"scaledtanh":  {[]float64{1, 1}, func(x, alpha, beta float64) float64 { return alpha * math.Tanh(beta*x) }},
	"hardsigmoid": {[]float64{0.2, 0.5}, func(x, alpha, beta float64) float64 { return min(max(alpha*x+beta, 0), 1) }},
	"thresholdedrelu": {[]float64{1}, func(x, alpha, _ float64) float64 {
		if x > alpha {
			return x
		}
		return 0
	}},
}

// Func returns the function.
func (f Activation) Func() func(float64) float64 {
	apply := functions[f.Name].apply
	return func(x float64) float64 { return apply(x, f.Alpha, f.Beta) }
}

func parseActivations(a *ops.Attributes, defaults []string, passes int) []Activation {
	names, want := a.Strings("activations"), len(defaults)*passes
	switch {
	case len(names) == 0:
		names = slices.Repeat(defaults, passes)
	case want == 1 && len(names) == 2:
		names = names[:1] // RNN's default lists two, whatever the direction
	case len(names) != want:
		a.Errorf(`attribute "activations" is %q, want %d names`, names, want)
	}
	// Each list is consumed only by the functions that have that parameter.
	given := [2][]float32{a.Floats("activation_alpha"), a.Floats("activation_beta")}
	activations := make([]Activation, len(names))
	for i, name := range names {
		f, ok := functions[strings.ToLower(name)]
		if !ok {
			a.Errorf("unknown activation %q", name)
		}
		var parameters [2]float64
		for j := range copy(parameters[:], f.defaults) {
			if len(given[j]) > 0 {
				parameters[j], given[j] = float64(given[j][0]), given[j][1:]
			}
		}
		activations[i] = Activation{strings.ToLower(name), parameters[0], parameters[1]}
	}
	return activations
}
