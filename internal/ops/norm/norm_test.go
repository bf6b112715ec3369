package norm_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/ops"
	_ "github.com/onnxrun/onnxrun/internal/ops/norm"
	"github.com/onnxrun/onnxrun/internal/ops/optest"
	"github.com/onnxrun/onnxrun/tensor"
)

func TestSoftmaxFlattensBeforeOpset13(t *testing.T) {
	for opset, want := range map[int]float32{1: 0.25, 12: 0.25, 13: 0.5} {
		got := optest.Op{Name: "Softmax", Opset: opset, Attrs: ops.Attrs{"axis": 1}}.Run(t, dense.New(tensor.Float32, 1, 2, 2))
		optest.Equal(t, dense.Of([]float32{want, want, want, want}, 1, 2, 2), got)
	}
}

func TestBatchNormalizationPerElement(t *testing.T) {
	sample := func(xs ...float64) *tensor.Tensor { return dense.Of(xs, 1, 2) }
	op := optest.Op{Name: "BatchNormalization", Opset: 7, Attrs: ops.Attrs{"spatial": 0, "epsilon": float32(0)}}
	got := op.Run(t, dense.Of([]float64{1, 2, 3, 4}, 2, 1, 2), sample(1, 10), sample(0, 1), sample(1, 2), sample(1, 4))
	optest.Equal(t, dense.Of([]float64{0, 1, 2, 11}, 2, 1, 2), got)
}

func TestBatchNormalizationTrainsByOutputCountBeforeOpset14(t *testing.T) {
	op := optest.Op{Name: "BatchNormalization", Opset: 9, Attrs: ops.Attrs{"epsilon": float32(0), "momentum": float32(0.5)}, Outputs: 5}
	zero, one := dense.Vector(0.0), dense.Vector(1.0)
	out, err := op.Try(t, dense.Vector(1.0, 5), one, zero, zero, one)
	require.NoError(t, err)
	for i, want := range [][]float64{{-1, 1}, {1.5}, {2.5}, {3}, {4}} {
		optest.Equal(t, dense.Vector(want...), out[i].(*tensor.Tensor))
	}
}

func TestGroupNormalizationScalesGroupsAtOpset18(t *testing.T) {
	op := optest.Op{Name: "GroupNormalization", Opset: 18, Attrs: ops.Attrs{"num_groups": 2, "epsilon": float32(0)}}
	in := []tensor.Value{optest.Ramp(tensor.Float64, 1, 4), dense.Vector(2.0, 3), dense.Vector(0.0, 10)}
	optest.Equal(t, dense.Of([]float64{-2, 2, 7, 13}, 1, 4), op.Run(t, in...))
	op.Opset = 21
	op.Refuses(t, "scale has shape [2], want [4]", in...)
}

func TestLayerNormalizationBroadcastsOverLeadingAxes(t *testing.T) {
	op := optest.Op{Name: "LayerNormalization", Attrs: ops.Attrs{"epsilon": float32(0)}}
	got := op.Run(t, optest.Ramp(tensor.Float64, 2, 2), dense.Of([]float64{2, 3}, 2, 1), dense.Scalar(1.0))
	optest.Equal(t, dense.Of([]float64{-1, 3, -2, 4}, 2, 2), got)
}

func TestLRNOfEvenSizeLooksAhead(t *testing.T) {
	op := optest.Op{Name: "LRN", Attrs: ops.Attrs{"size": 2, "alpha": float32(2), "beta": float32(0.5), "bias": float32(0)}}
	optest.Equal(t, dense.Of([]float64{0.6, 1}, 1, 2), op.Run(t, dense.Of([]float64{3, 4}, 1, 2)))
}

func TestLpNormalizationSumsMagnitudes(t *testing.T) {
	got := optest.Op{Name: "LpNormalization", Attrs: ops.Attrs{"p": 1}}.Run(t, dense.Of([]float64{-1, 3, 0, 0}, 2, 2))
	optest.Equal(t, dense.Of([]float64{-0.25, 0.75, 0, 0}, 2, 2), got)
}
