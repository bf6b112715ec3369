package card

import (
	"cmp"

	"github.com/onnxrun/onnxrun/exec/cudnn/internal/cuda"
	"github.com/onnxrun/onnxrun/internal/gpu"
)

// timedRepeats is how often a candidate runs between two events.
const timedRepeats = 4

// Time returns the milliseconds that a batch takes on the device, after a run
// to warm up. Small kernels finish sooner than they can be submitted, so the
// batch is timed as it will later run: in a graph, if it can be captured.
func (s *Stream) Time(batch []gpu.Command) (milliseconds float32, err error) {
	driver := s.Driver
	if err := s.Thread.Enter(); err != nil {
		return 0, err
	}
	defer s.Thread.Leave()
	var events [2]cuda.Event
	for i := range events {
		if err := driver.Check("cuEventCreate", driver.EventCreate(&events[i], 0)); err != nil {
			return 0, err
		}
		defer driver.EventDestroy(events[i])
	}
	if err := s.Submit(batch); err != nil {
		return 0, err
	}

	var repeated []gpu.Command
	for range timedRepeats {
		repeated = append(repeated, batch...)
	}
	run := func() error { return s.Submit(repeated) }
	if r := (&recording{stream: s}); r.capture(repeated) == nil {
		defer r.Close()
		run = r.Replay
		if err := run(); err != nil { // a graph's first launch also uploads it
			return 0, err
		}
	}
	err = cmp.Or(
		driver.Check("cuEventRecord", driver.EventRecord(events[0], s.ID)),
		run(),
		driver.Check("cuEventRecord", driver.EventRecord(events[1], s.ID)),
		driver.Check("cuEventSynchronize", driver.EventSynchronize(events[1])),
		driver.Check("cuEventElapsedTime", driver.EventElapsedTime(&milliseconds, events[0], events[1])),
	)
	return milliseconds / timedRepeats, err
}
