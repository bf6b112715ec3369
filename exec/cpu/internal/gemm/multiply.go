package gemm

import (
	"math"

	"github.com/onnxrun/onnxrun/exec/cpu/internal/act"
)

// Left is the left-hand matrix of a product. Its rows have as many elements as B has rows.
type Left struct {
	Data   []float32
	Rows   int
	Stride int     // between the starts of rows
	Gather *Gather // if set, the layout instead of Stride
}

func (a *Left) mustMatch(b *Packed) {
	switch g := a.Gather; {
	case a.Rows == 0 || b.k == 0:
	case g == nil:
		mustHold("A", a.Data, a.Rows, b.k, a.Stride)
	case g.k != b.k || g.depth != b.depth:
		panic("gemm: the gather was made for another shape")
	default:
		mustHold("A", a.Data, 1, g.starts[a.Rows-1]+g.reach, 0)
	}
}

// Multiply writes a·b to out, on the calling goroutine. The output must not overlap a.
func (b *Packed) Multiply(out *Output, a Left) { b.MultiplyColumns(out, a, 0, b.n) }

// MultiplyColumns is like [Packed.Multiply], but leaves out all but columns [from, to), which must
// be whole panels.
func (b *Packed) MultiplyColumns(out *Output, a Left, from, to int) {
	b.mustBePanels(from, to)
	if a.Rows <= 0 || from >= to {
		return
	}
	out.MustHold(a.Rows, to)
	a.mustMatch(b)

	var (
		p     tileArgs
		whole [1]segment
		rest  act.Func
		clips int
	)
	p.lanes, p.cStride = b.level.Lanes(), out.Stride
	if p.lo, p.hi, rest = out.Act.Split(); out.Act.Kind == act.Clip {
		clips = 2
		if p.hi > math.MaxFloat32 {
			clips = 1
		}
	}
	switch {
	case b.k == 0:
	case a.Gather != nil:
		p.a, p.starts = a.Data, a.Gather.starts
	default:
		p.a, p.aStride = a.Data, a.Stride
	}
	block, span := b.blocks(a)
	if a.Rows*out.Stride > l1 {
		p.cold = 1
	}

	for row := 0; row < a.Rows; row += block {
		end := min(row+block, a.Rows)
		for top := 0; top < max(b.k, 1); top += span {
			bottom := min(top+span, b.k)
			for j := from; j < to; j += b.width {
				panel, stride := b.Panel(j)
				cols := min(b.width, to-j)
				p.c, p.tail = out.Data[j:], cols&(p.lanes-1)
				for k := top; k < max(bottom, 1); k += b.depth {
					depth := min(b.depth, b.k-k)
					p.b = panel[k*stride:]
					whole[0] = segment{k, depth}
					p.segments = whole[:]
					if len(p.starts) > 0 {
						p.segments = a.Gather.passes[k/b.depth]
					}
					p.addends(out, j, k == 0)
					p.clips = 0
					if k+depth == b.k {
						p.clips = clips
					}

					p.ahead = depth * stride
					switch {
					case k+depth < bottom:
					case j+b.width < to:
						p.ahead = (b.k-k)*stride + top*min(b.width, roundUp(b.n-j-b.width, p.lanes))
					case bottom < b.k:
						p.ahead = (from-j)*b.k - k*stride + bottom*b.width
					}
					b.pass(&p, row, end, stride)
				}
				if bottom == b.k && rest.Kind != act.None {
					rest.Apply(b.level, p.c[row*out.Stride:], end-row, cols, out.Stride)
				}
			}
		}
	}
}

// blocks returns the rows and columns of the block of A that stays in cache while panels go by.
func (b *Packed) blocks(a Left) (rows, cols int) {
	rows = a.Rows
	if rows > 48 {
		rows = evenly(rows, b.BlockRows(), 12)
	}
	if rows*b.k <= l2/2 || a.Gather != nil { // gathered rows overlap, and take less room
		return rows, max(b.k, 1)
	}
	return rows, max(1, l2/2/(rows*b.depth)) * b.depth
}

// addends chooses what a pass adds to its sums. The first takes the bias and the residual, which
// may be in C's memory; later ones take what is in C.
func (p *tileArgs) addends(out *Output, j int, first bool) {
	p.bias, p.residual = nil, nil
	if !first {
		p.residual, p.residualStride = p.c, p.cStride
		return
	}
	if len(out.Bias) > 0 {
		p.bias = out.Bias[j:]
	}
	if len(out.Residual) > 0 {
		p.residual, p.residualStride = out.Residual[j:], out.ResidualStride
	}
}

// pass covers rows [row, end) with tiles, on a panel whose rows have stride elements.
func (b *Packed) pass(p *tileArgs, row, end, stride int) {
	vectors := int(uint32(stride) / uint32(p.lanes))
	tall, rows := tileRows(b.level, vectors), end-row
	tiles := int(uint32(rows+tall-1) / uint32(tall))

	// Spread the prefetch of as many weights as this pass reads over all its tiles, but step no
	// further than the lines that the kernel asks for.
	p.aheadStep = min(int(uint32(4*unroll*stride+tiles-1)/uint32(tiles)), roundUp(2*stride, cacheLine))

	run := func(height, count int) {
		p.row, p.end = row, row+height*count
		multiplyTiles(b.level, tileVariant(height, vectors), p)
		row = p.end
		p.ahead += count * (b.depth / unroll) * p.aheadStep / 4
	}
	// Two tiles of middling height are faster than a full one and a sliver.
	switch last := rows - (tiles-1)*tall; {
	case last == tall:
		run(tall, tiles)
	case tiles == 1:
		run(last, 1)
	default:
		if tiles > 2 {
			run(tall, tiles-2)
		}
		run((tall+last+1)/2, 1)
		run(end-row, 1)
	}
}
