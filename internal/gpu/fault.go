package gpu

import (
	"encoding/binary"
	"errors"

	"github.com/onnxrun/onnxrun/internal/gpu/lower"
)

// faults is where kernels report bad data, such as an index that is out of range.
// They carry on without touching anything that they should not.
type faults struct {
	span    Span
	watched bool     // whether a kernel that may report has been enqueued since the last check
	record  [24]byte // see lower.Fault
}

func (q *Queue) watchFaults() (Span, error) {
	f := &q.faults
	if f.span.Buffer == nil {
		block, err := q.Alloc(len(f.record))
		if err != nil {
			return Span{}, err
		}
		if err := q.stream.Upload(SpanOfBlock(block), f.record[:]); err != nil {
			return Span{}, err
		}
		f.span = SpanOfBlock(block)
	}
	f.watched = true
	return f.span, nil
}

// checkFaults returns and clears what has been reported. All work has been submitted.
func (q *Queue) checkFaults() error {
	f := &q.faults
	if !f.watched {
		return nil
	}
	f.watched = false
	if err := q.stream.Download(f.record[:], f.span); err != nil {
		return err
	}
	word := func(i int) int { return int(binary.LittleEndian.Uint64(f.record[8*i:])) }
	if word(0) == 0 {
		return nil
	}
	n := q.accelerator.nodes[word(0)-1]
	reported := n.Wrap(lower.Explain(n, word(1), word(2)))
	clear(f.record[:])
	return errors.Join(reported, q.stream.Upload(f.span, f.record[:]))
}
