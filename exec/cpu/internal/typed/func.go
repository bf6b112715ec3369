package typed

import (
	"math"
	"slices"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/tensor"
)

// An Op is an operation on two numbers that has a loop of its own.
type Op int

// The operations. Min and Max keep NaN, and integers wrap.
const (
	Add Op = iota
	Sub
	Mul
	Min
	Max
	Equal
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	And // of booleans, as are the rest
	Or
	Xor
)

// callCost is roughly what a call to a function of one element costs.
const callCost = 8

type number interface {
	uint8 | int32 | int64 | uint64 | float32 | float64
}

// Binary returns op on a Real type. Arithmetic takes any number of operands, and combines them from the left.
func Binary(op Op, dtype tensor.DType, operands int) Func {
	switch {
	case dtype == tensor.Bool || dtype == tensor.Uint8:
		return binary[uint8](op, dtype, operands)
	case dtype == tensor.Int32:
		return binary[int32](op, dtype, operands)
	case dtype == tensor.Uint64:
		return binary[uint64](op, dtype, operands)
	case dtype == tensor.Float32:
		return binary[float32](op, dtype, operands)
	case dense.IsFloat(dtype):
		return binary[float64](op, tensor.Float64, operands)
	default:
		return binary[int64](op, tensor.Int64, operands)
	}
}

func binary[T number](op Op, dtype tensor.DType, operands int) Func {
	if op < Equal {
		return fold(dtype, operands, 1, func(y, a, b []T) bool { combine(op, y, a, b); return true })
	}
	return Func{in: []tensor.DType{dtype, dtype}, out: tensor.Bool, cost: 1, apply: func(dst []byte, in Operands) bool {
		if op >= And {
			logic(op, dst, in[0], in[1])
		} else {
			compare(op, dense.As[bool](dst), dense.As[T](in[0]), dense.As[T](in[1]))
		}
		return true
	}}
}

func fold[T number](dtype tensor.DType, operands, cost int, step func(y, a, b []T) bool) Func {
	return Func{in: slices.Repeat([]tensor.DType{dtype}, operands), out: dtype, cost: cost, apply: func(dst []byte, in Operands) bool {
		y, left := dense.As[T](dst), dense.As[T](in[0])
		for _, right := range in[1:operands] {
			if !step(y, left, dense.As[T](right)) {
				return false
			}
			left = y
		}
		return true
	}}
}

// Updating returns the function that combines x into y by an arithmetic operation, or nil if the type has no loop of
// its own.
func Updating(op Op, dtype tensor.DType) func(y, x []byte) {
	switch dtype {
	case tensor.Float32:
		return updating[float32](op)
	case tensor.Float64:
		return updating[float64](op)
	case tensor.Int32:
		return updating[int32](op)
	case tensor.Int64:
		return updating[int64](op)
	default:
		return nil
	}
}

func updating[T number](op Op) func(y, x []byte) {
	return func(y, x []byte) { combine(op, dense.As[T](y), dense.As[T](y), dense.As[T](x)) }
}

func combine[T number](op Op, y, a, b []T) {
	a, b = a[:len(y)], b[:len(y)]
	switch op {
	case Add:
		for i := range y {
			y[i] = a[i] + b[i]
		}
	case Sub:
		for i := range y {
			y[i] = a[i] - b[i]
		}
	case Mul:
		for i := range y {
			y[i] = a[i] * b[i]
		}
	case Min:
		for i := range y {
			y[i] = min(a[i], b[i])
		}
	default:
		for i := range y {
			y[i] = max(a[i], b[i])
		}
	}
}

func compare[T number](op Op, y []bool, a, b []T) {
	if op >= Greater {
		op, a, b = op-Greater+Less, b, a
	}
	a, b = a[:len(y)], b[:len(y)]
	switch op {
	case Equal:
		for i := range y {
			y[i] = a[i] == b[i]
		}
	case Less:
		for i := range y {
			y[i] = a[i] < b[i]
		}
	default:
		for i := range y {
			y[i] = a[i] <= b[i]
		}
	}
}

func logic(op Op, y, a, b []byte) {
	a, b = a[:len(y)], b[:len(y)]
	switch op {
	case And:
		for i := range y {
			y[i] = a[i] & b[i]
		}
	case Or:
		for i := range y {
			y[i] = a[i] | b[i]
		}
	default:
		for i := range y {
			y[i] = a[i] ^ b[i]
		}
	}
}

// wide returns the element type that is T.
func wide[T int64 | float64]() tensor.DType {
	if _, isFloat := any(T(0)).(float64); isFloat {
		return tensor.Float64
	}
	return tensor.Int64
}

// Calling returns the Func that calls f on each element.
func Calling[T int64 | float64](f func(T) T) Func {
	return unary(wide[T](), wide[T](), callCost, func(y, x []T) {
		for i := range y {
			y[i] = f(x[i])
		}
	})
}

// Folding returns the Func that calls f on its operands from the left. It fails on the pairs that undefined picks
// out, if that is not nil.
func Folding[T int64 | float64](operands int, f func(a, b T) T, undefined func(a, b T) bool) Func {
	return fold(wide[T](), operands, callCost, func(y, a, b []T) bool {
		for i := range y {
			if undefined != nil && undefined(a[i], b[i]) {
				return false
			}
			y[i] = f(a[i], b[i])
		}
		return true
	})
}

func unary[Y, X any](out, in tensor.DType, cost int, loop func(y []Y, x []X)) Func {
	return Func{in: []tensor.DType{in}, out: out, cost: cost, apply: func(dst []byte, in Operands) bool {
		loop(dense.As[Y](dst), dense.As[X](in[0]))
		return true
	}}
}

// Not returns the negation of booleans.
func Not() Func {
	return unary(tensor.Bool, tensor.Bool, 1, func(y, x []bool) {
		for i := range y {
			y[i] = !x[i]
		}
	})
}

// IsNaN returns the test for NaN, which any float keeps as a float32.
func IsNaN() Func {
	return unary(tensor.Bool, tensor.Float32, 1, func(y []bool, x []float32) {
		for i := range y {
			y[i] = x[i] != x[i]
		}
	})
}

// Clip returns the Func that raises its first operand to a lower bound, and then lowers it to an upper one. Each is
// the next operand if there is such a bound, and otherwise the last finite number.
func Clip(dtype tensor.DType, hasLow, hasHigh bool) Func {
	switch {
	case dense.IsFloat(dtype):
		return clip(tensor.Float64, hasLow, hasHigh, -dense.Largest(dtype), dense.Largest(dtype))
	case dtype == tensor.Uint64:
		return clip[uint64](dtype, hasLow, hasHigh, 0, math.MaxUint64)
	default:
		return clip[int64](tensor.Int64, hasLow, hasHigh, math.MinInt64, math.MaxInt64)
	}
}

func clip[T dense.Wide](dtype tensor.DType, hasLow, hasHigh bool, lowest, highest T) Func {
	return Func{in: []tensor.DType{dtype, dtype, dtype}, out: dtype, cost: 2, apply: func(dst []byte, in Operands) bool {
		low, high, bounds := lowest, highest, in[1:]
		if hasLow {
			low, bounds = dense.As[T](bounds[0])[0], bounds[1:]
		}
		if hasHigh {
			high = dense.As[T](bounds[0])[0]
		}
		y := dense.As[T](dst)
		for i, x := range dense.As[T](in[0]) {
			y[i] = min(max(x, low), high)
		}
		return true
	}}
}

// Where returns the choice between two elements of a type of at most eight bytes, by a boolean.
func Where(dtype tensor.DType) Func {
	apply := choose[uint64]
	switch dtype.Size() {
	case 1:
		apply = choose[uint8]
	case 2:
		apply = choose[uint16]
	case 4:
		apply = choose[uint32]
	}
	return Func{in: []tensor.DType{tensor.Bool, dtype, dtype}, out: dtype, cost: 1, apply: apply}
}

func choose[T uint8 | uint16 | uint32 | uint64](dst []byte, in Operands) bool {
	y := dense.As[T](dst)
	a, b := dense.As[T](in[1])[:len(y)], dense.As[T](in[2])[:len(y)]
	for i, condition := range in[0][:len(y)] {
		y[i] = b[i] ^ (a[i]^b[i])&-T(condition)
	}
	return true
}
