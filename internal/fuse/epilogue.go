package fuse

import (
	"slices"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/graph"
	"github.com/onnxrun/onnxrun/internal/rewrite"
)

// AbsorbEpilogue takes a bias, a residual, a factor or an activation into the
// layer before it.
func AbsorbEpilogue(c *rewrite.Context, n *graph.Node) []*graph.Value {
	if f, ok := ActivationOf(n); ok {
		if l, ok := openLayer(n.Inputs[0]); ok {
			l.op = l.op.withEpilogue(f)
			return l.build(c)
		}
	}
	if y, factor, ok := rewrite.WithScalar(n, "Mul"); ok {
		if l, ok := openLayer(y); ok && l.scale(factor) {
			return l.build(c)
		}
	}
	if !rewrite.Is(n, "Add") {
		return nil
	}
	for _, pair := range rewrite.Orders(n) {
		if l, ok := openLayer(pair[0]); ok && l.add(pair[0], pair[1]) {
			return l.build(c)
		}
	}
	return nil
}

// draft is a layer being extended, and the reshape after it if there is one.
type draft struct {
	node, view *graph.Node
	op         Layer
	inputs     [layerInputs]*graph.Value
}

// openLayer finds the layer whose only use is v, if it has no activation yet.
func openLayer(v *graph.Value) (l draft, ok bool) {
	if v.SoleUser() == nil || v.Producer == nil {
		return l, false
	}
	l.node = v.Producer
	if _, isView := l.node.Op.(graph.View); isView {
		if v, l.view = l.node.Inputs[0], l.node; v.SoleUser() == nil || v.Producer == nil {
			return l, false
		}
		l.node = v.Producer
	}
	l.op, ok = l.node.Op.(Layer)
	copy(l.inputs[:], l.node.Inputs)
	return l, ok && !l.node.OnDevice && dense.IsFloat(v.DType) && l.op.Epilogue() == Activation{}
}

func (l *draft) scale(factor float64) bool {
	product, ok := l.op.(Product)
	// A factor of zero or infinity would not commute with the sum.
	if !ok || l.inputs[Bias] != nil || l.inputs[Residual] != nil || !(min(factor, 1/factor) > 1e-6) {
		return false
	}
	product.Alpha *= factor
	l.op = product
	return true
}

// add takes in an addend to y, which is the layer's result or a view of it.
func (l *draft) add(y, addend *graph.Value) bool {
	result := l.node.Outputs[0]
	if !y.IsRanked() || !result.IsRanked() || l.inputs[Weights].Rank() < 2 {
		return false
	}
	axis := l.op.biasAxis(result.Rank())
	// Through a view, a bias keeps its meaning only along an unchanged last axis.
	sameAxis := l.view == nil || axis == result.Rank()-1 && y.Rank() > 0 && y.Shape[y.Rank()-1].Equal(result.Shape[axis])
	switch {
	case l.inputs[Bias] == nil && sameAxis && l.takesBias(addend) && runsAlong(addend, y.Shape, axis-result.Rank()+y.Rank()):
		l.inputs[Bias] = addend
	case l.inputs[Residual] == nil && rewrite.Alike(y, addend):
		l.inputs[Residual] = addend
	default:
		return false
	}
	return true
}

// takesBias keeps a convolution's bias one that can be made a vector for free.
func (l *draft) takesBias(addend *graph.Value) bool {
	_, isProduct := l.op.(Product)
	return isProduct || addend.Constant != nil
}

func (l *draft) build(c *rewrite.Context) []*graph.Value {
	if bias := l.inputs[Bias]; bias != nil && bias.Rank() != 1 {
		l.inputs[Bias] = c.Reshape(bias, -1)
	}
	c.Name = l.node.Name
	out := c.Own(l.node.Type, l.op, 1, l.inputs[:]...)
	if l.view == nil {
		return out
	}
	return c.Like(l.view, slices.Concat(out, l.view.Inputs[1:])...)
}
