// Package forest sums the votes of decision trees.
//
// A walk down one tree is a chain of loads, with a branch between each two that no processor can predict. So this
// package advances a few hundred walks together, a level at a time, and picks each child by indexing. Votes are added
// in the trees' order, so the sums are the reference's to the bit.
package forest

import (
	"math"

	"github.com/onnxrun/onnxrun/internal/ops/ml"
)

// A node goes to next[1] if its column is at most its threshold, and otherwise to next[0].
//
// Each feature has two columns. They differ only where it is missing: the even one keeps the NaN, which fails every
// test, and the odd one has -∞, which passes.
type node struct {
	threshold float64
	column    int32
	next      [2]ml.Ref
}

// Packed is a forest with every test in one form. It is immutable.
type Packed struct {
	*ml.Forest
	nodes []node
}

// Pack returns nil for a forest that takes the extreme of its votes, or has a test that is not of order.
func Pack(f *ml.Forest) *Packed {
	if f.Aggregate != ml.Sum && f.Aggregate != ml.Average || f.Features > math.MaxInt32/(2*walks) {
		return nil
	}
	p := &Packed{f, make([]node, len(f.Branches))}
	for i, b := range f.Branches {
		if b.Test > ml.Greater || !(b.Threshold > math.Inf(-1)) {
			return nil
		}
		n, missingPasses := node{b.Threshold, 2 * b.Feature, [2]ml.Ref{b.False, b.True}}, b.MissingTrue
		if b.Test == ml.Less || b.Test == ml.GreaterOrEqual {
			n.threshold = math.Nextafter(n.threshold, math.Inf(-1))
		}
		if b.Test == ml.Greater || b.Test == ml.GreaterOrEqual {
			n.next, missingPasses = [2]ml.Ref{b.True, b.False}, !missingPasses
		}
		if missingPasses {
			n.column++
		}
		p.nodes[i] = n
	}
	return p
}

// A walk is one row's way down one tree.
type walk struct {
	at   ml.Ref
	row  int32 // where its columns start
	slot uint8 // where its leaf goes
}

// walks is how many advance together: as many as there are slots.
const walks = 1 << 8

// descend takes each walk to its leaf. Those that arrive drop out, so that a few deep paths cost only themselves.
func (p *Packed) descend(leaves *[walks]ml.Ref, active *[walks]walk, n int, columns []float64) {
	nodes := p.nodes
	for n > 0 {
		left := 0
		for i := range active[:n] {
			at, row, slot := active[i].at, active[i].row, active[i].slot
			node := &nodes[at]
			side := 0
			if columns[row+node.column] <= node.threshold {
				side = 1
			}
			at = node.next[side]
			leaves[slot], active[uint8(left)] = at, walk{at, row, slot}
			left += 1 + int(at>>31)
		}
		n = left
	}
}

// tally adds the votes for at most walks rows to their scores.
func (p *Packed) tally(scores, columns []float64, rows int) {
	var active [walks]walk
	var leaves [walks]ml.Ref
	for roots := p.Roots; len(roots) > 0; {
		trees, n := min(len(roots), walks/rows), 0
		for t, root := range roots[:trees] {
			for row := range rows {
				slot := uint8(t*rows + row)
				leaves[slot], active[uint8(n)] = root, walk{root, int32(2 * p.Features * row), slot}
				n += 1 + int(root>>31)
			}
		}
		p.descend(&leaves, &active, n, columns)
		for t := range trees {
			for row, leaf := range leaves[t*rows:][:rows] {
				sums := scores[row*p.Targets:]
				for _, v := range p.Votes[p.Leaves[^leaf]:p.Leaves[^leaf+1]] {
					sums[v.Target] += v.Weight
				}
			}
		}
		roots = roots[trees:]
	}
}
