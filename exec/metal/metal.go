// Package metal is the back end that runs on Apple's GPUs, under macOS.
//
//	model, err := onnxrun.Open("model.onnx", onnxrun.WithBackend(metal.New()))
//
// It needs no cgo, and builds anywhere. The first model that a process opens on it
// is preceded by a quick check of the GPU against the CPU.
//
// Its kernels have run on an emulated device, but it has not yet run on Apple
// hardware. See docs/gpu.md.
package metal

import (
	"github.com/onnxrun/onnxrun/exec"
	"github.com/onnxrun/onnxrun/exec/metal/internal/mtl"
)

// New returns the back end. Opening a model on it fails anywhere but on macOS, and
// on a GPU that fails the check.
func New(options ...Option) exec.Backend {
	b := mtl.Backend{System: system}
	for _, option := range options {
		option.apply(&b)
	}
	return exec.Wrap(b)
}

var system = mtl.NewSystem(mtl.Native)

// Device describes a GPU.
type Device struct {
	Name   string
	Memory int // the bytes that it can use without paging
}

// Probe returns the GPU that the back end would use, or why it cannot run.
func Probe() (Device, error) {
	name, memory, err := system.Describe()
	return Device{name, memory}, err
}

// Option is a choice for New.
type Option struct{ apply func(*mtl.Backend) }

// WithoutFallback makes it an error, at Open, for a node to need the CPU.
func WithoutFallback() Option { return Option{func(b *mtl.Backend) { b.Exclusive = true }} }
