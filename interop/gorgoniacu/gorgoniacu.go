// Package gorgoniacu runs ONNX models on memory that a program already holds
// through gorgonia.org/cu, with no copy to the host.
//
// cu needs cgo and CUDA 12's headers, and a program that imports it does not start
// without a driver. That is why this is a module of its own.
//
// It has run against a mock driver, and not yet on a GPU.
package gorgoniacu

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"gorgonia.org/cu"

	"github.com/onnxrun/onnxrun/exec"
	"github.com/onnxrun/onnxrun/exec/cudnn"
	"github.com/onnxrun/onnxrun/tensor"
)

// Backend returns the cudnn back end in the caller's context, which must outlive
// its models. For a cu.Context, pass its CUDAContext.
//
// A run makes the context current by itself, on any goroutine. It uses a stream of
// its own, so synchronise the work that writes its inputs first.
func Backend(context cu.CUContext, options ...cudnn.Option) (exec.Backend, error) {
	// cu gives the handle out only as text.
	handle, err := strconv.ParseUint(context.String(), 0, 64)
	if err != nil {
		return exec.Backend{}, fmt.Errorf("reading the handle of a cu context: %w", err)
	}
	if handle == 0 {
		return exec.Backend{}, errors.New("the cu context has not been created, or has been destroyed")
	}
	return cudnn.New(append(slices.Clip(options), cudnn.WithContext(uintptr(handle)))...), nil
}

// Tensor returns a row-major tensor of the memory at p, to pass as an input or to
// bind to a session's output. See [cudnn.Tensor].
func Tensor(dtype tensor.DType, p cu.DevicePtr, dims ...int) (*tensor.Tensor, error) {
	return cudnn.Tensor(dtype, p.Uintptr(), dims...)
}
