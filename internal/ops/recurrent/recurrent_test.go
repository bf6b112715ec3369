package recurrent_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/ops"
	"github.com/onnxrun/onnxrun/internal/ops/optest"
	_ "github.com/onnxrun/onnxrun/internal/ops/recurrent"
	"github.com/onnxrun/onnxrun/tensor"
)

// A cell of these weights sums its inputs.
var (
	one      = dense.Of([]float64{1}, 1, 1, 1)
	identity = []string{"Affine"}
)

func TestBatchFirstReverseStartsAtEachRowsEnd(t *testing.T) {
	op := optest.Op{Name: "RNN", Attrs: ops.Attrs{"activations": identity, "direction": "reverse", "layout": 1}, Outputs: 2}
	out, err := op.Try(t, dense.Of([]float64{1, 2, 3, 4, 5, 6}, 2, 3, 1), one, one, nil, dense.Vector[int32](3, 2), dense.Of([]float64{10, 20}, 2, 1, 1))
	require.NoError(t, err)
	optest.Equal(t, dense.Of([]float64{16, 15, 13, 29, 25, 0}, 2, 3, 1, 1), out[0].(*tensor.Tensor))
	optest.Equal(t, dense.Of([]float64{16, 29}, 2, 1, 1), out[1].(*tensor.Tensor))
}

func TestClipBoundsEachGateAtOpset1(t *testing.T) {
	op := optest.Op{Name: "RNN", Opset: 1, Attrs: ops.Attrs{"activations": identity, "clip": float32(4), "output_sequence": 1}}
	optest.Equal(t, dense.Of([]float64{3, 4, -4}, 3, 1, 1, 1), op.Run(t, dense.Of([]float64{3, 3, -9}, 3, 1, 1), one, one))
}

func TestRecurrentLayersRefuse(t *testing.T) {
	for cause, attrs := range map[string]ops.Attrs{
		`unknown activation "Gelu"`: {"activations": []string{"Gelu"}},
		"want 2 names":              {"activations": identity, "direction": "bidirectional"},
		"W has shape":               {"hidden_size": 2},
		"clip is -1":                {"clip": float32(-1)},
		`"layout" is 2`:             {"layout": 2},
	} {
		optest.Op{Name: "RNN", Attrs: attrs}.Refuses(t, cause, one, one, one)
	}
	optest.Op{Name: "RNN"}.Refuses(t, "sequence_lens holds 2", one, one, one, nil, dense.Vector[int32](2))
	optest.Op{Name: "LSTM"}.Refuses(t, "want [1,4,1]", one, one, one)
}
