package elementwise

import (
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/dim"
	"github.com/onnxrun/onnxrun/internal/graph"
	"github.com/onnxrun/onnxrun/tensor"
)

// withContents gives out the contents that f computes from the broadcast
// inputs' elements, if all of those are known, as constants or in terms of
// dimensions.
func withContents(out graph.Fact, in graph.Facts, f func(x []dim.Expr) (dim.Expr, bool)) graph.Fact {
	if !(dense.Indices | dense.Bool).Has(out.DType) || !out.IsSmall() {
		return out
	}
	operands := make([][]dim.Expr, len(in))
	for i, x := range in {
		// An expression cannot hold every uint64.
		if !x.IsSmall() || x.DType == tensor.Uint64 {
			return out
		}
		exprs, ok := x.Exprs()
		if !ok {
			return out
		}
		operands[i] = stretch(exprs, x.Dims(), out.Dims())
	}
	contents, x := make([]dim.Expr, len(operands[0])), make([]dim.Expr, len(in))
	for i := range contents {
		for j := range x {
			x[j] = operands[j][i]
		}
		e, ok := f(x)
		if !ok {
			return out
		}
		if n, known := e.Int(); known && out.DType == tensor.Int32 {
			e = dim.Of(int(int32(n)))
		}
		contents[i] = e
	}
	return out.WithExprs(contents)
}

// A truth value is an expression that is 0 or 1. It is a constant where the
// question is decidable. Where it is not, it can still be evaluated from the
// sizes, and does not hide what is known of the elements beside it.

func not(x dim.Expr) dim.Expr { return dim.Of(1).Sub(x) }

func isLess(a, b dim.Expr) dim.Expr {
	switch {
	case a.Less(b):
		return dim.Of(1)
	case b.Less(a):
		return dim.Of(0)
	default:
		return dim.Min(dim.Of(1), dim.Max(dim.Of(0), b.Sub(a)))
	}
}

func differs(a, b dim.Expr) dim.Expr { return isLess(a, b).Add(isLess(b, a)) }

func choose(condition, a, b dim.Expr) dim.Expr {
	switch {
	case condition.Is(1) || a.Equal(b):
		return a
	case condition.Is(0):
		return b
	default:
		return b.Add(condition.Mul(a.Sub(b)))
	}
}

// truncatedQuotient is a / b rounded toward zero, built from dim's division,
// which rounds down.
func truncatedQuotient(a, b dim.Expr) dim.Expr {
	zero := dim.Of(0)
	if q := a.Div(b); q.Mul(b).Equal(a) {
		return q
	}
	// Of a number's positive and negative parts one is zero, as is a quotient by zero.
	over := func(b dim.Expr) dim.Expr { return dim.Max(a, zero).Div(b).Sub(dim.Max(a.Times(-1), zero).Div(b)) }
	return over(dim.Max(b, zero)).Sub(over(dim.Max(b.Times(-1), zero)))
}
