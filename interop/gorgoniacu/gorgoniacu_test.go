package gorgoniacu_test

import (
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/cu"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/interop/gorgoniacu"
	"github.com/onnxrun/onnxrun/tensor"
)

// The model only flattens its input, so a mock driver is enough to run it.
func TestAModelReadsAndWritesTheCallersMemory(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	context, err := cu.Device(0).RetainPrimaryCtx()
	require.NoError(t, err)
	require.NoError(t, cu.PushCurrentCtx(context))

	values, results := [6]float32{1, 2, 3, 4, 5, 6}, [6]float32{}
	const bytes = int64(unsafe.Sizeof(values))
	allocate := func(dims ...int) (cu.DevicePtr, *tensor.Tensor) {
		p, err := cu.MemAlloc(bytes)
		require.NoError(t, err)
		view, err := gorgoniacu.Tensor(tensor.Float32, p, dims...)
		require.NoError(t, err)
		return p, view
	}
	in, x := allocate(1, 2, 3)
	out, y := allocate(1, 6)
	require.NoError(t, cu.MemcpyHtoD(in, unsafe.Pointer(&values), bytes))

	backend, err := gorgoniacu.Backend(context)
	require.NoError(t, err)
	model, err := onnxrun.Open("testdata/flatten.onnx", onnxrun.WithBackend(backend))
	require.NoError(t, err)
	session, err := model.NewSession()
	require.NoError(t, err)
	require.NoError(t, session.BindOutput("y", y))
	_, err = session.Run(t.Context(), onnxrun.Values{"x": x})
	require.NoError(t, err)
	require.NoError(t, model.Close())

	require.NoError(t, cu.MemcpyDtoH(unsafe.Pointer(&results), out, bytes))
	assert.Equal(t, values, results)
	assert.NoError(t, cu.MemFree(in), "the memory is still the caller's")
	assert.NoError(t, cu.MemFree(out))
	current, err := cu.PopCurrentCtx()
	require.NoError(t, err)
	assert.Equal(t, context, current, "the caller's context is still current")
}

func TestAContextThatWasNeverMadeIsRefused(t *testing.T) {
	_, err := gorgoniacu.Backend(cu.CUContext{})
	assert.ErrorContains(t, err, "has not been created")
}
