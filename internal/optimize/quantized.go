package optimize

import (
	"slices"

	"github.com/onnxrun/onnxrun/internal/graph"
	"github.com/onnxrun/onnxrun/internal/ops/quant"
	"github.com/onnxrun/onnxrun/internal/rewrite"
)

// sparingQuantized keeps a rule from folding the DequantizeLinear of a constant
// that a back end could use as it is stored.
func sparingQuantized(fold rewrite.Rule) rewrite.Rule {
	return func(c *rewrite.Context, n *graph.Node) []*graph.Value {
		if isDequantization(n) && isUsedAsStored(n.Outputs[0], true) {
			return nil
		}
		return fold(c, n)
	}
}

func isDequantization(n *graph.Node) bool {
	if n == nil {
		return false
	}
	_, ok := n.Op.(*quant.DequantizeLinear)
	return ok
}

// isUsedAsStored reports whether v is an operand of a layer whose input is
// quantised too, or a table that is too large to be shape arithmetic.
func isUsedAsStored(v *graph.Value, mayTranspose bool) bool {
	return slices.ContainsFunc(v.Users(), func(user *graph.Node) bool {
		switch {
		case rewrite.Is(user, "Conv", "MatMul", "Gemm"):
			return user.Inputs[0] != v && isDequantization(user.Inputs[0].Producer)
		case rewrite.Is(user, "Gather"):
			return !v.IsSmall()
		default:
			return mayTranspose && rewrite.Is(user, "Transpose") && isUsedAsStored(user.Outputs[0], false)
		}
	})
}
