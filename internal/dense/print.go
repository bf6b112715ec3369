package dense

import (
	"fmt"

	"github.com/onnxrun/onnxrun/tensor"
)

// Sprint returns one element of a tensor as text. A string is quoted.
func Sprint(t *tensor.Tensor, i int) string {
	one := New(t.DType())
	Copy(one, 0, t, i, 1)
	switch dtype := t.DType(); {
	case dtype == tensor.String:
		return fmt.Sprintf("%q", Strings(one)[0])
	case dtype == tensor.Bool:
		return fmt.Sprint(Bytes(one)[0] != 0)
	case dtype == tensor.Complex64:
		return fmt.Sprint(Slice[complex64](one)[0])
	case dtype == tensor.Complex128:
		return fmt.Sprint(Slice[complex128](one)[0])
	case dtype == tensor.Float64:
		return fmt.Sprint(Float64s(one)[0])
	case IsFloat(dtype):
		return fmt.Sprint(float32(Float64s(one)[0]))
	case dtype == tensor.Uint64:
		return fmt.Sprint(Slice[uint64](one)[0])
	default:
		return fmt.Sprint(Read[int64](one)[0])
	}
}
