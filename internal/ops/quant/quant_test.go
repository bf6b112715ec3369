package quant_test

import (
	"math"
	"testing"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/ops"
	_ "github.com/onnxrun/onnxrun/internal/ops/all"
	"github.com/onnxrun/onnxrun/internal/ops/optest"
	"github.com/onnxrun/onnxrun/tensor"
)

type in = []tensor.Value

func microsoft(name string, attrs ops.Attrs) optest.Op {
	return optest.Op{Domain: ops.Microsoft, Name: name, Attrs: attrs}
}

func half(xs ...float32) *tensor.Tensor { return dense.Convert(dense.Vector(xs...), tensor.Float16) }

func bytes(shape ...int) *tensor.Tensor { return optest.Ramp(tensor.Uint8, shape...) }

var (
	quantize = optest.Op{Name: "QuantizeLinear"}
	unit     = dense.Scalar[float32](1)
	zero     = dense.Scalar[uint8](0)
)

func TestResults(t *testing.T) {
	f32, u8, i8 := dense.Vector[float32], dense.Vector[uint8], dense.Vector[int8]
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	precisely := optest.Op{Name: "QuantizeLinear", Attrs: ops.Attrs{"precision": int(tensor.Float32)}}
	gather := microsoft("GatherBlockQuantized", ops.Attrs{"block_size": 0})
	table := dense.Convert(dense.Of([]float32{1, 2, 3, 4}, 2, 2), tensor.Float8E4M3FN)
	for name, c := range map[string]struct {
		op   optest.Op
		in   in
		want *tensor.Tensor
	}{
		// In float64, 0.35 / 0.1 is just below 3.5.
		"the quotient is a float32":      {quantize, in{f32(0.35), f32(0.1)}, u8(4)},
		"rounding precedes the shift":    {quantize, in{f32(0.5, 1.5), unit, u8(1)}, u8(1, 3)},
		"specials saturate":              {quantize, in{f32(inf, -inf, nan), unit, i8(5)}, i8(127, -128, -128)},
		"the scale sets the precision":   {quantize, in{f32(200.53), half(1)}, u8(200)},
		"the attribute overrides it":     {precisely, in{f32(200.53), half(1)}, u8(201)},
		"all zeros have a finite scale":  {optest.Op{Name: "DynamicQuantizeLinear", Outputs: 3}, in{f32(0, 0)}, u8(0, 0)},
		"nothing to quantise":            {optest.Op{Name: "DynamicQuantizeLinear", Outputs: 3}, in{f32()}, u8()},
		"a zero point for each row":      {optest.Op{Name: "MatMulInteger"}, in{bytes(2, 2), bytes(2, 2), u8(1, 2)}, dense.Of([]int32{0, -1, 2, 3}, 2, 2)},
		"a scale for each row":           {optest.Op{Name: "QLinearMatMul"}, in{bytes(2, 2), f32(2, 10), u8(0, 0), u8(1, 1), unit, zero, unit, zero}, u8(2, 50)},
		"a row scale before a float":     {microsoft("MatMulIntegerToFloat", nil), in{bytes(2, 2), bytes(2, 2), f32(1, 10), unit}, dense.Of([]float32{2, 3, 60, 110}, 2, 2)},
		"omitted zero points keep int8":  {microsoft("QLinearMul", nil), in{i8(-3), unit, nil, i8(4), unit, nil, f32(2)}, i8(-6)},
		"an index out of range is zeros": {gather, in{table, dense.IntVector(-1, 2), dense.Of([]float32{2}, 1, 1)}, dense.Of([]float32{6, 8, 0, 0}, 2, 2)},
	} {
		t.Run(name, func(t *testing.T) { optest.Equal(t, c.want, c.op.Run(t, c.in...)) })
	}
}

func TestMatMulNBitsExpandsToTheSameResult(t *testing.T) {
	const k, n = 40, 18
	for _, bits := range []int{2, 4, 8} {
		op := microsoft("MatMulNBits", ops.Attrs{"K": k, "N": n, "bits": bits, "block_size": 16})
		inputs := in{
			optest.Ramp(tensor.Float32, 2, k), bytes(n, 3, 2*bits), optest.Ramp(tensor.Float32, n*3),
			bytes(n, (3*bits+7)/8), nil, optest.Ramp(tensor.Float32, n),
		}
		optest.Equal(t, op.Run(t, inputs...), op.Expand(t, inputs...))
	}
}

func TestMatMulNBitsTakesZeroPointsFromTheNamedBlock(t *testing.T) {
	op := microsoft("MatMulNBits", ops.Attrs{"K": 17, "N": 1, "block_size": 16})
	x, groups := make([]float32, 17), make([]int32, 17)
	x[0], groups[0] = 1, 1
	got := op.Run(t, dense.Vector(x...), bytes(16), dense.Vector[float32](1, 10), dense.Vector[uint8](0x31), dense.Vector(groups...))
	optest.Equal(t, dense.Vector[float32]((0-3)*10), got)
}

func TestRefusals(t *testing.T) {
	floats := func(shape ...int) *tensor.Tensor { return optest.Ramp(tensor.Float32, shape...) }
	blocked := optest.Op{Name: "DequantizeLinear", Attrs: ops.Attrs{"block_size": 2}}
	nbits := microsoft("MatMulNBits", ops.Attrs{"K": 16, "N": 1, "block_size": 16})
	for _, c := range []struct {
		op    optest.Op
		cause string
		in    in
	}{
		{quantize, "want [3]", in{floats(2, 3), floats(2)}},
		{quantize, "the zero point has shape", in{floats(2, 3), floats(3), zero}},
		{quantize, "out of range", in{floats(3), floats(3)}},
		{optest.Op{Name: "QuantizeLinear", Attrs: ops.Attrs{"output_dtype": int(tensor.Int8)}}, "output_dtype is int8", in{unit, unit, zero}},
		{blocked, "want [2,3]", in{bytes(2, 5), floats(2, 2)}},
		{optest.Op{Name: "MatMulInteger"}, "b_zero_point has shape", in{bytes(2, 3), bytes(3, 4), nil, bytes(3)}},
		{optest.Op{Name: "QLinearMatMul"}, "y_zero_point has type", in{bytes(1), unit, zero, bytes(1), unit, zero, unit, unit}},
		{optest.Op{Name: "ConvInteger"}, "w_zero_point has shape", in{bytes(1, 1, 3), bytes(2, 1, 1), nil, bytes(3)}},
		{nbits, "want 8 elements", in{floats(16), bytes(7), unit}},
		{nbits, "g_idx has 1", in{floats(16), bytes(8), unit, nil, optest.Ramp(tensor.Int32, 16)}},
		{microsoft("MatMulNBits", ops.Attrs{"K": 16, "N": 1, "block_size": 0}), "power of two", in{floats(16), bytes(8), unit}},
		{microsoft("GatherBlockQuantized", nil), "scales has shape", in{bytes(2, 128), dense.IntVector(0), floats(2, 1)}},
		{microsoft("QLinearConcat", ops.Attrs{"axis": 0}), "three for each", in{unit, zero, bytes(2), unit}},
		{microsoft("QGemm", nil), "given together", in{bytes(1, 1), unit, zero, bytes(1, 1), unit, zero, nil, unit}},
		{microsoft("DynamicQuantizeMatMul", nil), "the bias has shape", in{floats(1, 2), bytes(2, 1), unit, nil, floats(3)}},
	} {
		t.Run(c.op.Name+" "+c.cause, func(t *testing.T) { c.op.Refuses(t, c.cause, c.in...) })
	}
}
