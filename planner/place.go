package planner

import (
	"github.com/onnxrun/onnxrun/internal/backend"
	"github.com/onnxrun/onnxrun/internal/graph"
	"github.com/onnxrun/onnxrun/internal/ops"
	"github.com/onnxrun/onnxrun/internal/plan"
)

// Place gives an accelerator the nodes that it claims, and inserts a transfer
// wherever a value crosses between it and the host. A graph's inputs and outputs
// are on the host, and a view stays where its input is.
func Place(g *graph.Graph, device backend.Accelerator) error {
	b := &ops.Builder{Graph: g}
	copies := map[*graph.Value]*graph.Value{}
	across := func(v *graph.Value) *graph.Value {
		if copies[v] == nil {
			b.Name = v.Name
			copies[v] = b.Own("Transfer", plan.Transfer{}, 1, v)[0]
			copies[v].Name, copies[v].Producer.OnDevice = v.Name, !v.OnDevice()
		}
		return copies[v]
	}
	// What follows from shapes and constants alone is computed when shapes are
	// bound, and must stay on the host to steer the nodes that depend on it.
	bound := map[*graph.Value]bool{}
	err := g.Visit(func(n *graph.Node) error {
		_, isView := n.Op.(graph.View)
		if _, isMeasure := n.Op.(graph.Measure); isMeasure || followsFrom(n, bound) {
			for _, v := range n.Outputs {
				bound[v] = true
			}
			return nil
		}
		n.OnDevice = isView && n.Inputs[0].OnDevice() || !isView && device.Claims(n)
		for i, v := range n.Inputs {
			if v == nil || v.Constant != nil {
				continue
			}
			wantOnDevice := n.OnDevice && (isView && i == 0 || !isView && !device.ReadsOnHost(n, i))
			if v.OnDevice() != wantOnDevice {
				n.SetInput(i, across(v))
			}
		}
		return b.Err
	})
	if err != nil {
		return err
	}
	for i, v := range g.Outputs {
		if v.OnDevice() {
			g.Outputs[i] = across(v)
		}
	}
	return g.Sort()
}

// followsFrom reports whether n computes small values from bound ones and small
// constants alone.
func followsFrom(n *graph.Node, bound map[*graph.Value]bool) bool {
	if _, ok := n.Op.(graph.Reference); !ok || n.Impure {
		return false
	}
	for _, v := range n.Outputs {
		if !v.IsSmall() {
			return false
		}
	}
	for _, v := range n.Inputs {
		if v != nil && !bound[v] && (v.Constant == nil || v.Data == nil) {
			return false
		}
	}
	return true
}
