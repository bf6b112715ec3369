package exec

import (
	"slices"
	"unsafe"

	"github.com/onnxrun/onnxrun/internal/backend"
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/tensor"
)

// results holds a frame's outputs. Steps write straight into it. It has two
// banks that runs use in turn, so that one run's outputs can be the next one's
// inputs.
type results struct {
	memory   *memory
	giveAway bool
	bank     int
	slots    []result
	values   [2][]tensor.Value
}

type result struct {
	appended bool // see plan.RunOptions
	blocks   [2]backend.Block
	tensors  [2]tensor.Tensor
}

func newResults(m *memory, n int) results {
	return results{memory: m, slots: make([]result, n), values: [2][]tensor.Value{make([]tensor.Value, n), make([]tensor.Value, n)}}
}

func (r *results) block(k int) *backend.Block {
	if r.slots[k].appended {
		return &r.slots[k].blocks[0]
	}
	return &r.slots[k].blocks[r.bank]
}

// reserve returns this run's memory for output k.
func (r *results) reserve(k, size int) (backend.Block, error) {
	b := r.block(k)
	if err := r.memory.grow(b, size); err != nil {
		return backend.Block{}, err
	}
	return b.Slice(0, size), nil
}

// set makes v output k, copying it unless it was computed in place.
func (r *results) set(k int, v tensor.Value) error {
	t, ok := v.(*tensor.Tensor)
	if !ok {
		r.values[r.bank][k] = v
		return nil
	}
	b, err := r.reserve(k, len(dense.Bytes(t)))
	if err != nil {
		return err
	}
	if unsafe.SliceData(b.Bytes) != unsafe.SliceData(dense.Bytes(t)) {
		copy(b.Bytes, dense.Bytes(t))
	}
	out := &r.slots[k].tensors[r.bank]
	if r.giveAway {
		out = new(tensor.Tensor)
		// The collector frees it, whenever the caller is done.
		r.memory.refund(r.block(k).Size)
		*r.block(k) = backend.Block{}
	}
	describe(out, t.DType(), t.Shape())
	aim(out, b)
	dense.Fields(out).Strings = slices.Clone(dense.Strings(t))
	r.values[r.bank][k] = out
	return nil
}

// publish returns the outputs, and turns to the other bank.
func (r *results) publish() []tensor.Value {
	values := r.values[r.bank]
	if r.giveAway {
		r.values[r.bank] = make([]tensor.Value, len(values))
	}
	r.bank ^= 1
	return values
}
