package recurrent

import (
	"github.com/onnxrun/onnxrun/exec/cpu/internal/gemm"
	"github.com/onnxrun/onnxrun/exec/cpu/internal/isa"
	"github.com/onnxrun/onnxrun/exec/cpu/internal/workers"
)

const (
	// partLen is the fewest weights that repay handing a part of one step to another core.
	partLen = 32 << 10
	// callLen is the most weights that one call into assembly reads, unless a single panel has more.
	callLen = 256 << 10
)

// A product is a matrix product cut into parts by columns. A part stays with one core from step to step.
type product struct {
	weights *gemm.Packed
	out     gemm.Output
	left    gemm.Left
	parts   int

	// single selects rowProduct, which takes one row and no bias, and can go backward through the panels.
	single, backward bool
	level            isa.Level
}

// Do computes one part.
func (p *product) Do(part, _ int) {
	w := p.weights
	width, whole := w.Width(), w.N()/w.Width()
	first, end := workers.Split(ceilDiv(w.N(), width), p.parts, part)
	if first == end {
		return
	}
	if !p.single {
		w.MultiplyColumns(&p.out, p.left, first*width, min(end*width, w.N()))
		return
	}
	if end > whole {
		p.multiplyRow(whole, 1)
		end = whole
	}
	for limit := max(1, callLen/(w.K()*width)); first < end; {
		count := min(limit, end-first)
		if p.backward {
			end -= count
			p.multiplyRow(end, count)
		} else {
			p.multiplyRow(first, count)
			first += count
		}
	}
}

// multiplyRow multiplies the row by neighbouring panels of one width.
func (p *product) multiplyRow(first, count int) {
	col := first * p.weights.Width()
	panel, width := p.weights.Panel(col)
	args := rowArgs{
		dst: p.out.Data[col:][:count*width], row: p.left.Data[:p.weights.K()], panels: panel[:count*len(panel)],
		count: count, dstStep: 4 * width, panelStep: 4 * len(panel),
	}
	if p.backward {
		args.dstStart, args.panelStart = (count-1)*args.dstStep, (count-1)*args.panelStep
		args.dstStep, args.panelStep = -args.dstStep, -args.panelStep
	}
	rowProduct(p.level, width/p.level.Lanes(), &args)
}

// rowArgs describe a row's product with count panels. Starts and steps are in bytes, and only set the order.
type rowArgs struct {
	dst, row, panels      []float32
	count                 int
	dstStart, dstStep     int
	panelStart, panelStep int
}

func rowProductGeneric(_ int, p *rowArgs) {
	width := len(p.dst) / p.count
	for j := 0; j < len(p.dst); j += 4 {
		var s0, s1, s2, s3 float32
		column := p.panels[j/width*width*len(p.row)+j%width:]
		for k, x := range p.row {
			w := column[k*width:][:4]
			s0, s1, s2, s3 = s0+x*w[0], s1+x*w[1], s2+x*w[2], s3+x*w[3]
		}
		p.dst[j], p.dst[j+1], p.dst[j+2], p.dst[j+3] = s0, s1, s2, s3
	}
}
