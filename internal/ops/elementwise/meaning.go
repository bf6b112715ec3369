package elementwise

import (
	"errors"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/tensor"
)

// ErrZeroDivisor reports integer operands that have no result.
var ErrZeroDivisor = errors.New("integer division by zero")

// OnFloats returns the function of one element, for a kernel to apply. It is nil
// if elements of the given type do not go through float64.
func (op *Unary) OnFloats(x tensor.DType) func(float64) float64 {
	if op.ints != nil && !dense.IsFloat(x) {
		return nil
	}
	return op.floats
}

// OnInts is OnFloats for signed integers and booleans.
func (op *Unary) OnInts() func(int64) int64 { return op.ints }

// OnFloats returns the function of two real elements, for a kernel to apply.
func (op *Binary) OnFloats() func(a, b float64) float64 { return op.floats }

// OnInts is OnFloats for integers and booleans, given the last operand's type.
// Where it is not nil, undefined picks out the operands that have no result.
func (op *Binary) OnInts(last tensor.DType) (f func(a, b int64) int64, undefined func(a, b int64) bool) {
	if op.uints != nil && dense.Unsigned.Has(last) {
		return func(a, b int64) int64 { return int64(op.uints(uint64(a), uint64(b))) }, op.dividesByZero
	}
	return op.ints, op.dividesByZero
}
