// Package forest sums the votes of decision trees.
//
// A walk down one tree is a chain of loads, with a branch between each two that no processor can predict. So this
// package advances a few hundred walks together, a level at a time, and picks each child by indexing. Votes are added
// in the trees' order, so the sums do not depend on the team.
package forest

import (
	"math"
	"slices"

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
	// votes has a weight for each leaf and target, or is nil if most would be zero.
	votes []float64
}

// Pack returns nil for a forest that takes the extreme of its votes, or has a test that is not of order.
func Pack(f *ml.Forest) *Packed {
	if f.Aggregate != ml.Sum && f.Aggregate != ml.Average || f.Features > math.MaxInt32/(2*walks) {
		return nil
	}
	p := &Packed{f, make([]node, len(f.Branches)), denseVotes(f)}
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

func denseVotes(f *ml.Forest) []float64 {
	leaves := len(f.Leaves) - 1
	if leaves <= 0 || f.Targets > 2*len(f.Votes)/leaves {
		return nil
	}
	votes := make([]float64, leaves*f.Targets)
	for leaf := range leaves {
		for _, v := range f.Votes[f.Leaves[leaf]:f.Leaves[leaf+1]] {
			votes[leaf*f.Targets+int(v.Target)] += v.Weight
		}
	}
	return votes
}

// A walk is one row's way down one tree.
type walk struct {
	at   ml.Ref
	row  int32 // where its columns start
	slot uint8 // where its leaf goes
}

const (
	walks = 1 << 8 // that advance together: as many as there are slots
	// stretch is how many levels pass before the walks that have arrived drop out, so that a few deep paths cost only
	// themselves. To drop them at each level would make every store's address wait for the loads before it.
	stretch = 6
)

// advance takes each walk a level down, and reports whether all are then at leaves.
func advance(active []walk, nodes []node, columns []float64) bool {
	all := ml.Ref(-1)
	for i := range active {
		w := &active[i]
		arrived := w.at >> 31 // such a walk tests the first node, and ignores the answer
		n := &nodes[w.at&^arrived]
		side := 0
		if columns[w.row+n.column] <= n.threshold {
			side = 1
		}
		w.at = n.next[side]&^arrived | w.at&arrived
		all &= w.at
	}
	return all < 0
}

// descend takes each walk to its leaf.
func (p *Packed) descend(leaves *[walks]ml.Ref, active []walk, columns []float64) {
	for len(active) > 0 {
		for level := 0; level < stretch && len(p.nodes) > 0 && !advance(active, p.nodes, columns); {
			level++
		}
		left := 0
		for _, w := range active {
			leaves[w.slot], active[left] = w.at, w
			left += 1 + int(w.at>>31)
		}
		active = active[:left]
	}
}

// tally adds the votes for at most walks rows to their scores.
func (p *Packed) tally(scores, columns []float64, rows int) {
	var active [walks]walk
	var leaves [walks]ml.Ref
	for roots := range slices.Chunk(p.Roots, walks/rows) {
		for t, root := range roots {
			for row := range rows {
				slot := uint8(t*rows + row)
				active[slot] = walk{root, int32(2 * p.Features * row), slot}
			}
		}
		p.descend(&leaves, active[:len(roots)*rows], columns)
		for t := range roots {
			p.vote(scores, leaves[t*rows:][:rows])
		}
	}
}

// vote adds a leaf's votes to each row of scores.
func (p *Packed) vote(scores []float64, leaves []ml.Ref) {
	n := p.Targets
	for row, leaf := range leaves {
		sums := scores[row*n:][:n]
		if p.votes != nil {
			for i, weight := range p.votes[int(^leaf)*n:][:n] {
				sums[i] += weight
			}
			continue
		}
		for _, v := range p.Votes[p.Leaves[^leaf]:p.Leaves[^leaf+1]] {
			sums[v.Target] += v.Weight
		}
	}
}
