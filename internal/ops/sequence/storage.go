package sequence

import (
	"sync/atomic"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/graph"
	"github.com/onnxrun/onnxrun/tensor"
)

// headerBytes is about what a tensor costs beyond its elements. Counting it
// puts a limit on sequences of empty tensors too.
const headerBytes = 128

// Keep returns a value that may be put in a container: a copy of a tensor, which
// is only borrowed, and any other value as it is.
func Keep(c *graph.Call, v tensor.Value) (tensor.Value, error) {
	t, ok := v.(*tensor.Tensor)
	if !ok {
		return v, nil
	}
	if err := c.Memory.Allow(Weight(t)); err != nil {
		return nil, err
	}
	return dense.Clone(t), nil
}

// Weight returns the bytes that values take up in a container.
func Weight(values ...tensor.Value) int {
	bytes := len(values) * headerBytes
	for _, v := range values {
		if t, ok := v.(*tensor.Tensor); ok {
			bytes += dense.ByteSize(t.DType(), t.Shape())
		}
	}
	return bytes
}

// A sequence of at least this length is given room to grow.
const minGrowing = 64

// room lets a loop append to a sequence in constant time. It sits in the last
// slot of the sequence's capacity, and hands out the slots before it. Each goes
// to one claimant only, so no sequence that shares the array ever changes.
type room struct {
	tensor.Value // nil: only here to make a room fit in a slot

	free   atomic.Int64 // slots not yet claimed, this one included
	weight atomic.Int64 // of the claimed slots
}

// appendTo returns s followed by v, if all of that is within the memory limit.
func appendTo(memory graph.Memory, s tensor.Sequence, v tensor.Value) (tensor.Sequence, error) {
	if free := int64(cap(s) - len(s)); free > 1 {
		if r, ok := s[:cap(s)][cap(s)-1].(*room); ok && r.free.CompareAndSwap(free, free-1) {
			return append(s, v), memory.Allow(int(r.weight.Add(int64(Weight(v)))))
		}
	}
	n, weight := len(s)+1, Weight(s...)+Weight(v)
	size := n
	if n >= minGrowing {
		size = 2 * n
	}
	grown := make(tensor.Sequence, size)
	grown[copy(grown, s)] = v
	if size > n {
		r := new(room)
		r.free.Store(int64(size - n))
		r.weight.Store(int64(weight))
		grown[size-1] = r
	}
	return grown[:n], memory.Allow(weight)
}
