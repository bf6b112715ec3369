package move_test

import (
	"testing"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/ops"
	_ "github.com/onnxrun/onnxrun/internal/ops/move"
	"github.com/onnxrun/onnxrun/internal/ops/optest"
	"github.com/onnxrun/onnxrun/tensor"
)

func TestTransposeReversesAxesByDefault(t *testing.T) {
	got := optest.Op{Name: "Transpose"}.Run(t, dense.Of([]string{"a", "b", "c", "d", "e", "f"}, 2, 3))
	optest.Equal(t, dense.Of([]string{"a", "d", "b", "e", "c", "f"}, 3, 2), got)
}

func TestTransposeRefusesABadPerm(t *testing.T) {
	for _, perm := range [][]int{{0}, {0, 0}, {0, 2}} {
		op := optest.Op{Name: "Transpose", Attrs: ops.Attrs{"perm": perm}}
		op.Refuses(t, "not an order", optest.Ramp(tensor.Int8, 2, 3))
	}
}
