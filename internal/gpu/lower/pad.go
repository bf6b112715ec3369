package lower

import (
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/gpu/kernel"
	"github.com/onnxrun/onnxrun/internal/ops/move"
)

type padArguments struct {
	count, rank, mode, offset  int
	value                      words
	size, before, kept, stride [maxLoops]int
}

type triangleArguments struct {
	count, rows, columns, diagonal int
	upper                          bool
}

var (
	padKernel      = kernel.Define[padArguments]("pad", bitsT)
	padModes       = kernel.EnumOf("pad")
	triangleKernel = kernel.Define[triangleArguments]("triangle", bitsT)
)

func init() {
	register(lowering[*move.Pad]{claims: isMovable[*move.Pad], steers: afterFirst[*move.Pad], plan: planPad})
	register(lowering[*move.Tile]{claims: isMovable[*move.Tile], steers: afterFirst[*move.Tile], plan: func(s *site, _ *move.Tile) {
		s.pad("tile", move.PadWrap, make([]int, s.in[0].Rank()), words{})
	}})
	register(lowering[*move.Trilu]{claims: isMovable[*move.Trilu], steers: afterFirst[*move.Trilu], plan: planTrilu})
}

func planPad(s *site, op *move.Pad) {
	var value words
	if f := s.in.At(2); f != nil && f.Shape.Count().Is(1) {
		t := f.Data
		if t.DType() != s.dtype() {
			t = dense.Convert(t, s.dtype())
		}
		value = elementWords(t)
	}
	before, _, _ := op.Pads(s.in)
	s.pad("pad", op.Mode, before, value)
}

// pad places the input at an offset along each axis of the output. Whatever lies
// outside the output is cropped before the margins are filled.
func (s *site) pad(name, mode string, before []int, value words) {
	x, y := s.in[0].Dims(), s.out[0].Dims()
	p := padArguments{count: s.count(0), rank: len(x), mode: padModes.Code(mode), value: value}
	for axis, stride := range dense.Strides(x) {
		k := len(x) - 1 - axis
		low, high := min(max(before[axis], 0), y[axis]), min(before[axis]+x[axis], y[axis])
		p.size[k], p.before[k], p.kept[k], p.stride[k] = y[axis], low, max(high-low, 0), stride
		if p.kept[k] > 0 {
			p.offset += (low - before[axis]) * stride
		}
	}
	s.Name = name
	s.each(padKernel.Call(p, bits(s.dtype())), p.count, input(0), output(0))
}

func planTrilu(s *site, op *move.Trilu) {
	x := s.in[0].Dims()
	p := triangleArguments{count: s.count(0), rows: x[len(x)-2], columns: x[len(x)-1], upper: op.Upper}
	if k, given := s.in.At(1).Ints(); given {
		p.diagonal = min(max(k[0], -p.rows), p.columns)
	}
	s.Name = "triangle"
	s.each(triangleKernel.Call(p, bits(s.dtype())), p.count, input(0), output(0))
}
