package reduce

import (
	"math"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/tensor"
)

// sortKeys returns, for each element, a key that is smaller the sooner the
// element comes in rising or falling order. NaN is above every number, and the
// two zeros are equal.
func sortKeys(x *tensor.Tensor, falling bool) []uint64 {
	const signBit = 1 << 63
	var keys []uint64
	switch {
	case dense.IsFloat(x.DType()):
		keys = make([]uint64, x.Len())
		for i, f := range dense.Float64s(x) {
			switch {
			case math.IsNaN(f):
				keys[i] = math.MaxUint64
			case f < 0:
				keys[i] = ^math.Float64bits(f)
			default:
				keys[i] = math.Float64bits(f) | signBit
			}
		}
	case dense.Signed.Has(x.DType()):
		keys = dense.Read[uint64](x)
		for i := range keys {
			keys[i] ^= signBit
		}
	default:
		keys = dense.Read[uint64](x)
	}
	if falling {
		for i := range keys {
			keys[i] = ^keys[i]
		}
	}
	return keys
}
