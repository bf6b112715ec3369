// Package card implements gpu.Device over the CUDA driver and NVRTC.
package card

import (
	"errors"
	"fmt"
	"sync"

	"github.com/onnxrun/onnxrun/exec/cudnn/internal/blas"
	"github.com/onnxrun/onnxrun/exec/cudnn/internal/cuda"
	"github.com/onnxrun/onnxrun/exec/cudnn/internal/dl"
	"github.com/onnxrun/onnxrun/exec/cudnn/internal/dnn"
	"github.com/onnxrun/onnxrun/exec/cudnn/internal/nvrtc"
)

// Libraries are the ones that the back end needs. Those that are nil did not load.
type Libraries struct {
	Driver   *cuda.Driver
	DNN      *dnn.Library
	BLAS     *blas.Library
	Compiler *nvrtc.Compiler
}

var process = struct {
	sync.Mutex
	Libraries
	contexts map[int32]cuda.Context
}{contexts: map[int32]cuda.Context{}}

// Load loads what the process does not have yet. If that is not all, the error
// is the first thing to put right.
func Load() (Libraries, error) {
	process.Lock()
	defer process.Unlock()
	err := process.load()
	return process.Libraries, err
}

func (l *Libraries) load() (err error) {
	if l.Driver == nil {
		if l.Driver, err = cuda.Load(); err != nil {
			return err
		}
	}
	major := min(l.Driver.Major, newestCUDA)
	if l.DNN == nil {
		if l.DNN, err = dnn.Load(); err != nil {
			return advise(err, major)
		}
	}
	if l.DNN.CUDA > l.Driver.Major {
		return advise(fmt.Errorf("%s is for CUDA %d, but the driver supports only %d.%d", l.DNN.Path, l.DNN.CUDA, l.Driver.Major, l.Driver.Minor), major)
	}
	// cuDNN asks the loader for these two by name, and aborts the process if it
	// gets none. So they are of its own major version, and are loaded first.
	if l.BLAS == nil {
		if l.BLAS, err = blas.Load(l.DNN.CUDA); err != nil {
			return advise(err, l.DNN.CUDA)
		}
	}
	if l.Compiler == nil {
		if l.Compiler, err = nvrtc.Load(l.DNN.CUDA); err != nil {
			return advise(err, l.DNN.CUDA)
		}
	}
	return nil
}

// primaryContext returns a GPU's, which the process then keeps. The runtime
// inside cuDNN would keep it too, and a new one takes a large part of a second.
func primaryContext(device int32) (cuda.Context, error) {
	process.Lock()
	defer process.Unlock()
	context := process.contexts[device]
	if context == 0 {
		if err := process.Driver.Check("cuDevicePrimaryCtxRetain", process.Driver.PrimaryCtxRetain(&context, device)); err != nil {
			return 0, err
		}
		process.contexts[device] = context
	}
	return context, nil
}

const newestCUDA = 13

func advise(err error, major int) error {
	wheels := "nvidia-cudnn-cu13 'nvidia-cublas==13.*' 'nvidia-cuda-nvrtc==13.*'"
	if major < newestCUDA {
		wheels = "nvidia-cudnn-cu12 nvidia-cublas-cu12 nvidia-cuda-nvrtc-cu12"
	}
	if errors.Is(err, dl.ErrMissing) {
		return fmt.Errorf("%w; name its folder in %s, or run `pip install %s`", err, dl.PathVariable, wheels)
	}
	return fmt.Errorf("%w; run `pip install --upgrade %s`, and name that environment in %s", err, wheels, dl.PathVariable)
}
