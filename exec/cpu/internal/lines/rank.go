package lines

import (
	"math"
	"unsafe"

	"github.com/onnxrun/onnxrun/exec/cpu/internal/workers"
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/ops/reduce"
	"github.com/onnxrun/onnxrun/tensor"
)

const keyCost = 4

// PlanBest plans the search for the position of each line's greatest or least element. A tie goes to the first or
// the last, and NaN is above every number.
func PlanBest(s Shape, greatest, last bool) *Plan {
	p, size := &Plan{perWorker: 2 * tile * wideBytes}, s.DType.Size()
	keys := func(worker, at, n int) []uint64 {
		return reduce.SortKeys(p.own(worker), s.DType, p.src[at*size:][:n*size], greatest)
	}
	if s.Inner == 1 {
		p.loop = workers.NewLoop(s.Outer, keyCost*s.N, func(lo, hi, worker int) {
			for line := lo; line < hi; line++ {
				if s.DType == tensor.Float32 {
					if position, ok := bestFloat(dense.As[float32](p.src)[line*s.N:][:s.N], greatest, last); ok {
						p.positions[line] = int64(position)
						continue
					}
				}
				best, position := uint64(math.MaxUint64), 0
				for at := 0; at < s.N; at += tile {
					for i, key := range keys(worker, line*s.N+at, min(tile, s.N-at)) {
						if key <= best && (last || key < best) {
							best, position = key, at+i
						}
					}
				}
				p.positions[line] = int64(position)
			}
		})
		return p
	}
	// Neighbouring lines advance together, a row at a time.
	tiles := (s.Inner + tile - 1) / tile
	p.loop = workers.NewLoop(s.Outer*tiles, keyCost*s.N*min(tile, s.Inner), func(lo, hi, worker int) {
		for t := lo; t < hi; t++ {
			slab, column := t/tiles, t%tiles*tile
			start, n := slab*s.N*s.Inner+column, min(tile, s.Inner-column)
			best, positions := dense.As[uint64](p.own(worker))[tile:][:n], p.positions[slab*s.Inner+column:][:n]
			copy(best, keys(worker, start, n))
			clear(positions)
			for row := 1; row < s.N; row++ {
				for i, key := range keys(worker, start+row*s.Inner, n) {
					if key <= best[i] && (last || key < best[i]) {
						best[i], positions[i] = key, int64(row)
					}
				}
			}
		}
	})
	return p
}

// bestFloat searches a line without making keys. It gives up at a NaN.
func bestFloat(line []float32, greatest, last bool) (position int, ok bool) {
	sign, best := float32(-1), float32(math.Inf(-1))
	if greatest {
		sign = 1
	}
	for i, x := range line {
		switch x *= sign; {
		case x < best:
		case math.IsNaN(float64(x)):
			return 0, false
		case last || x > best:
			best, position = x, i
		}
	}
	return position, true
}

// PlanTop plans the search for the values and positions of each line's k greatest or least elements, in order.
func PlanTop(s Shape, k int, greatest bool) *Plan {
	size, lineBytes := s.DType.Size(), s.N*wideBytes
	p := &Plan{perWorker: 2*lineBytes + min(2*k, s.N)*int(unsafe.Sizeof(reduce.Candidate{}))}
	p.loop = workers.NewLoop(s.Outer*s.Inner, keyCost*(s.N+16*k), func(lo, hi, worker int) {
		own := p.own(worker)
		for i := lo; i < hi; i++ {
			slab, column := i/s.Inner, i%s.Inner
			line := p.src[(slab*s.N*s.Inner+column)*size:]
			if s.Inner > 1 {
				for j := range s.N {
					copy(own[lineBytes+j*size:][:size], line[j*s.Inner*size:])
				}
				line = own[lineBytes:]
			}
			keys := reduce.SortKeys(own, s.DType, line[:s.N*size], greatest)
			for rank, winner := range reduce.Smallest(dense.As[reduce.Candidate](own[2*lineBytes:])[:0], keys, s.N, 1, k) {
				to := (slab*k+rank)*s.Inner + column
				copy(p.values[to*size:][:size], line[winner.Position*size:])
				p.positions[to] = int64(winner.Position)
			}
		}
	})
	return p
}
