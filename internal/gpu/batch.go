package gpu

import (
	"errors"
	"slices"
)

// batch is the commands between two calls on a stream. It keeps its memory from
// run to run.
type batch struct {
	commands []Command
	operands []Span
}

func (b *batch) add(task Task, operands []Span) {
	first := len(b.operands)
	b.operands = append(b.operands, operands...)
	b.commands = append(b.commands, Command{task, slices.Clip(b.operands[first:])})
}

func (b *batch) reset() { b.commands, b.operands = b.commands[:0], b.operands[:0] }

func (b *batch) equal(other *batch) bool {
	return slices.EqualFunc(b.commands, other.commands, func(x, y Command) bool { return x.Task == y.Task }) &&
		slices.Equal(b.operands, other.operands)
}

// keptBatches bounds a history. It allows several batches for each of the input
// shapes that a session remembers.
const keptBatches = 64

// history is the batches that a queue has submitted, the most recent first.
type history []*pastBatch

type pastBatch struct {
	batch
	recorded  bool
	recording Recording
}

// recording returns the recording of a batch, or nil if it is to be submitted.
// A batch is recorded when it is seen again: a shape that comes only once, as a
// text decoder's do, would not repay the capture.
func (h *history) recording(recorder Recorder, b *batch) (_ Recording, err error) {
	i := slices.IndexFunc(*h, func(past *pastBatch) bool { return past.equal(b) })
	if i < 0 {
		return nil, h.remember(b)
	}
	past := (*h)[i]
	copy((*h)[1:], (*h)[:i])
	(*h)[0] = past
	if !past.recorded {
		past.recording, err = recorder.Record(b.commands)
		past.recorded = err == nil
	}
	return past.recording, err
}

func (h *history) remember(b *batch) error {
	past := &pastBatch{batch: batch{operands: make([]Span, 0, len(b.operands))}}
	for _, c := range b.commands {
		past.add(c.Task, c.Operands)
	}
	*h = slices.Insert(*h, 0, past)
	return h.trim(keptBatches)
}

func (h *history) forget() error { return h.trim(0) }

func (h *history) trim(keep int) (err error) {
	keep = min(keep, len(*h))
	for _, past := range (*h)[keep:] {
		if past.recording != nil {
			err = errors.Join(err, past.recording.Close())
		}
	}
	*h = slices.Delete(*h, keep, len(*h))
	return err
}
