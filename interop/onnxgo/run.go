package onnxgo

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/owulveryck/onnx-go"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor"
)

// compiled is the model, opened for certain types of input.
type compiled struct {
	model           *onnxrun.Model
	inputs, outputs []*value
	declared        []declaration // of each input
	cleanup         runtime.Cleanup
}

// A declaration is a type, with -1 for the dimensions that have been seen to vary.
// The decoder drops the symbolic ones, so the file's own is not to be had.
type declaration struct {
	dtype tensor.DType
	shape []int
}

// admit widens the declaration to fit t, and reports whether it fitted before.
func (d *declaration) admit(t *tensor.Tensor) bool {
	if d.dtype != t.DType() || len(d.shape) != len(t.Shape()) {
		*d = declaration{t.DType(), slices.Clone(t.Shape())}
		return false
	}
	fitted := true
	for axis, size := range t.Shape() {
		if d.shape[axis] != size && d.shape[axis] != -1 {
			d.shape[axis], fitted = -1, false
		}
	}
	return fitted
}

// Run computes the outputs, for Model.GetOutputTensors. They are new tensors
// each time. An operator that onnxrun lacks gives an *onnx.ErrNotImplemented.
func (g *Graph) Run() error {
	if len(g.operations) == 0 {
		return errors.New("onnxgo: no model has been decoded")
	}
	in, err := g.prepare()
	if errors.Is(err, onnxrun.ErrUnsupported) {
		return &onnx.ErrNotImplemented{Message: err.Error()}
	}
	if err != nil {
		return err
	}
	out, err := g.compiled.model.Run(context.Background(), in)
	if err != nil {
		return err
	}
	for _, v := range g.compiled.outputs {
		if v.tensor, err = toGorgonia(out[v.name]); err != nil {
			return fmt.Errorf("output %q: %w", v.name, err)
		}
	}
	return nil
}

// prepare returns the inputs, and sees that the model is compiled for them.
func (g *Graph) prepare() (onnxrun.Values, error) {
	c, fits := g.compiled, true
	if c == nil {
		c, fits = new(compiled), false
		c.inputs, _, c.outputs = g.roles()
		c.declared = make([]declaration, len(c.inputs))
	}
	in := onnxrun.Values{}
	for i, v := range c.inputs {
		t, err := fromGorgonia(v.tensor, v.dtype)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("input %q: %w", v.name, err), g.Close())
		}
		in[v.name], fits = t, c.declared[i].admit(t) && fits
	}
	if fits {
		return in, nil
	}
	file, err := g.encode(c)
	if err = errors.Join(err, g.Close()); err != nil {
		return nil, err
	}
	if c.model, err = onnxrun.OpenBytes(file, g.options...); err != nil {
		return nil, err
	}
	c.cleanup = runtime.AddCleanup(g, func(m *onnxrun.Model) { m.Close() }, c.model)
	g.compiled = c
	return in, nil
}

// Close frees the compiled model now, rather than when the Graph is collected.
// A later Run compiles it again.
func (g *Graph) Close() error {
	c := g.compiled
	if c == nil {
		return nil
	}
	g.compiled = nil
	c.cleanup.Stop()
	return c.model.Close()
}
