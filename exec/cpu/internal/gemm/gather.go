package gemm

import "slices"

// Gather describes a left-hand matrix that is scattered over a slice, as the patches of a
// convolution are. Each row is made of the same runs of elements, counted from its own start.
type Gather struct {
	starts []int
	passes [][]segment // the runs, cut to the depth of a pass
	k      int
	depth  int
	reach  int // elements from a row's start to the end of its furthest run
}

// NewGather returns the layout in which row i is the runs of the given length at starts[i]+runs[0],
// starts[i]+runs[1] and so on. It serves any matrix of b's shape. Offsets must not be negative, and
// starts, which it keeps, must ascend.
func NewGather(b *Packed, starts, runs []int, length int) *Gather {
	if len(runs)*length != b.k || b.k == 0 || !slices.IsSorted(starts) || starts[0] < 0 || slices.Min(runs) < 0 {
		panic("gemm: malformed gather")
	}
	g := &Gather{starts: starts, k: b.k, depth: b.depth, reach: slices.Max(runs) + length}
	room := 0
	for _, offset := range runs {
		for left := length; left > 0; {
			if room == 0 {
				g.passes, room = append(g.passes, nil), b.depth
			}
			n := min(left, room)
			pass := &g.passes[len(g.passes)-1]
			if last := len(*pass) - 1; last >= 0 && (*pass)[last].offset+(*pass)[last].length == offset {
				(*pass)[last].length += n
			} else {
				*pass = append(*pass, segment{offset, n})
			}
			offset, left, room = offset+n, left-n, room-n
		}
	}
	return g
}
