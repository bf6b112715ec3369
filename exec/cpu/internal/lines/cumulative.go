// Package lines holds the kernels that work along the middle axis of a row-major [outer, n, inner] array of any
// numeric type: running totals, reductions and rankings.
//
// A plan holds its operands while it runs, so it serves one goroutine at a time.
package lines

import (
	"github.com/onnxrun/onnxrun/exec/cpu/internal/workers"
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/tensor"
)

// wideBytes is the size of the types in which lines are computed.
const wideBytes = 8

// Shape describes the array.
type Shape struct {
	DType           tensor.DType
	Outer, N, Inner int
}

// A Plan is an operation planned for one Shape.
type Plan struct {
	loop      *workers.Loop
	perWorker int // bytes of scratch

	values, src, scratch []byte
	positions            []int64
}

// Scratch returns the bytes of scratch that Run needs with a team of the given size.
func (p *Plan) Scratch(threads int) int { return p.loop.Workers(threads) * p.perWorker }

// Run computes whichever of values and positions the operation has.
func (p *Plan) Run(team *workers.Team, values []byte, positions []int64, src, scratch []byte) {
	p.values, p.positions, p.src, p.scratch = values, positions, src, scratch
	p.loop.Run(team)
	p.values, p.positions, p.src, p.scratch = nil, nil, nil, nil
}

func (p *Plan) own(worker int) []byte { return p.scratch[worker*p.perWorker:][:p.perWorker] }

// Running describes a running total.
type Running struct {
	Product   bool
	Exclusive bool // whether an element is left out of its own result
	Reverse   bool
}

// Plan plans the totals, which are kept in 64 bits.
func (r Running) Plan(s Shape) *Plan {
	if dense.IsFloat(s.DType) {
		return planRunning[float64](r, s)
	}
	return planRunning[int64](r, s)
}

func planRunning[T float64 | int64](r Running, s Shape) *Plan {
	p, bytes := &Plan{perWorker: s.N * s.Inner * wideBytes}, s.N*s.Inner*s.DType.Size()
	p.loop = workers.NewLoop(s.Outer, 3*s.N*s.Inner, func(lo, hi, worker int) {
		x := dense.As[T](p.own(worker))
		for i := lo; i < hi; i++ {
			dense.Decode(x, s.DType, p.src[i*bytes:][:bytes])
			accumulate(r, x, s.Inner)
			dense.Encode(s.DType, p.values[i*bytes:][:bytes], x)
		}
	})
	return p
}

// accumulate replaces the rows of a matrix by their running totals.
func accumulate[T float64 | int64](r Running, x []T, width int) {
	// Each element of later follows the same element of earlier.
	first, earlier, later := x[:width], x[:len(x)-width], x[width:]
	i, step := 0, 1
	if r.Reverse {
		first, earlier, later = x[len(x)-width:], later, earlier
		i, step = len(later)-1, -1
	}
	if r.Exclusive {
		copy(later, earlier)
		clear(first)
		for k := 0; r.Product && k < width; k++ {
			first[k] = 1
		}
	}
	for ; uint(i) < uint(len(later)); i += step {
		if r.Product {
			later[i] *= earlier[i]
		} else {
			later[i] += earlier[i]
		}
	}
}
