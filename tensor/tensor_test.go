package tensor_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onnxrun/onnxrun/tensor"
)

func TestNewSharesMemory(t *testing.T) {
	data := []float32{1, 2, 3, 4, 5, 6}
	x, err := tensor.New(data, 2, 3)
	require.NoError(t, err)
	data[0] = 9
	got, err := tensor.Data[float32](x)
	require.NoError(t, err)
	assert.Equal(t, data, got)
	assert.Equal(t, "float32[2,3]", x.String())
}

func TestNewWithoutDimsIsAScalar(t *testing.T) {
	x, err := tensor.New([]string{"a"})
	require.NoError(t, err)
	assert.Empty(t, x.Shape())
	got, err := tensor.Data[string](x)
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, got)
}

func TestNewRefusesBadShapes(t *testing.T) {
	for want, dims := range map[string][]int{
		"holds 3 elements":  {3},
		"holds 1 elements":  {},
		"negative":          {-1, -2},
		"too many elements": {0, math.MaxInt, 4},
	} {
		_, err := tensor.New([]int64{1, 2}, dims...)
		assert.ErrorContains(t, err, want)
	}
}

func TestDataNamesWhatItGot(t *testing.T) {
	x, err := tensor.New([]int64{1}, 1)
	require.NoError(t, err)
	for want, v := range map[string]tensor.Value{"int64[1]": x, "no value": nil, "sequence of 1": tensor.Sequence{x}} {
		_, err := tensor.Data[float32](v)
		assert.ErrorContains(t, err, want)
	}
}

func TestFromBytesAligns(t *testing.T) {
	data := make([]byte, 16)
	data[2] = 0x3c
	x, err := tensor.FromBytes(tensor.Float16, data[1:3], 1)
	require.NoError(t, err)
	got, err := tensor.Data[tensor.F16](x)
	require.NoError(t, err)
	assert.Equal(t, []tensor.F16{tensor.ToF16(1)}, got)
}
