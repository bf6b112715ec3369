// Package tensor holds the values that go into and come out of a model:
// tensors of every ONNX element type, and sequences, maps and optionals.
//
// A [Tensor] wraps a Go slice without copying it:
//
//	x, err := tensor.New(pixels, 1, 3, 224, 224)
//	logits, err := tensor.Data[float32](out["logits"])
//
// The element types that have no Go type, those of eight bits and fewer, go
// through [FromBytes] and [Tensor.Bytes], one element in each byte.
package tensor
