package cudnn

import (
	"fmt"
	"math"
	"slices"

	"github.com/onnxrun/onnxrun/exec/cudnn/internal/cuda"
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/tensor"
)

// Tensor returns a row-major tensor whose elements are at a CUdeviceptr. It can be
// a run's input, or be bound to a session's output, and is then copied only within
// the GPU, unless a node on the CPU reads it.
//
// The memory stays the caller's. It must belong to the model's context, and no
// work that uses it may be unfinished when a run starts. When the run returns,
// its own work is done.
func Tensor(dtype tensor.DType, address uintptr, dims ...int) (*tensor.Tensor, error) {
	t := new(tensor.Tensor)
	f := dense.Fields(t)
	f.DType, f.Shape = uint8(dtype), slices.Clone(dims)
	switch {
	case dtype.Size() == 0:
		return nil, fmt.Errorf("a tensor of type %v cannot be on a GPU", dtype)
	case slices.ContainsFunc(dims, func(d int) bool { return d < 0 }):
		return nil, fmt.Errorf("%v has a negative dimension", t)
	case slices.Contains(dims, 0):
		return t, nil // it has no storage anywhere
	case dense.ByteSize(dtype, dims) == math.MaxInt:
		return nil, fmt.Errorf("%v has too many elements", t)
	case address == 0:
		return nil, fmt.Errorf("the device address of %v is zero", t)
	}
	f.Remote.Block = cuda.Pointer(address)
	return t, nil
}
