package offload

import (
	"github.com/onnxrun/onnxrun/exec/cudnn/internal/card"
	"github.com/onnxrun/onnxrun/exec/cudnn/internal/cuda"
	"github.com/onnxrun/onnxrun/exec/cudnn/internal/dnn"
	"github.com/onnxrun/onnxrun/internal/backend"
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/gpu"
)

// script is a series of calls within a task. After a failure, which stays in Err,
// the rest do nothing.
type script struct {
	dnn.Objects
	stream *card.Stream
}

// task returns one that plays a script, and then destroys what that described.
func (s site) task(play func(c *script, p []cuda.Pointer)) *card.Task {
	return &card.Task{Run: func(p []cuda.Pointer) error {
		c := &script{dnn.Objects{Library: s.stream.DNN}, s.stream}
		defer c.Close()
		play(c, p)
		return c.Err
	}}
}

func (c *script) zero(p cuda.Pointer, bytes int) {
	if c.Err == nil {
		c.Err = c.stream.Zero(p, bytes)
	}
}

func (c *script) copy(dst, src cuda.Pointer, bytes int) {
	if c.Err == nil {
		c.Err = c.stream.Thread.Copy(dst, src, bytes, c.stream.ID)
	}
}

func (c *script) spare(bytes int) (p cuda.Pointer) {
	if c.Err == nil {
		p, c.Err = c.stream.Spare(bytes)
	}
	return p
}

// offset returns an address within an operand, or zero if that is omitted.
func offset(p cuda.Pointer, bytes int) cuda.Pointer {
	if p == 0 {
		return 0
	}
	return p + cuda.Pointer(bytes)
}

// zeros returns the launch for sums of nothing, which cuDNN does not describe.
func (s site) zeros() *backend.Launch {
	var sizes []int
	for _, f := range s.out {
		sizes = append(sizes, dense.ByteSize(f.DType, f.Dims()))
	}
	task := s.task(func(c *script, p []cuda.Pointer) {
		for i, bytes := range sizes {
			c.zero(p[i], bytes)
		}
	})
	var operands []gpu.Span
	return &backend.Launch{Name: "zeros", Run: func(a *backend.Args) error {
		operands = appendSpans(operands[:0], a.Out, len(a.Out))
		s.queue.Enqueue(task, operands...)
		return nil
	}}
}

// exchange copies [a,b,c,d] to [a,c,b,d].
type exchange struct{ from, to dnn.Descriptor }

func newExchange(o *dnn.Objects, t dnn.DataType, a, b, c, d int) exchange {
	return exchange{o.Tensor(t, a, b, c, d), o.Strided(t, []int{a, b, c, d}, []int{b * c * d, d, b * d, 1})}
}

// apply returns dst, or does nothing and returns zero if either is omitted.
func (e exchange) apply(c *script, h dnn.Handle, dst, src cuda.Pointer) cuda.Pointer {
	if src == 0 || dst == 0 {
		return 0
	}
	c.Try("cudnnTransformTensor", func() dnn.Status { return c.TransformTensor(h, one, e.from, src, zero, e.to, dst) })
	return dst
}

// undo copies the other way.
func (e exchange) undo(c *script, h dnn.Handle, dst, src cuda.Pointer) cuda.Pointer {
	return exchange{e.to, e.from}.apply(c, h, dst, src)
}
