// Package onnxrun runs ONNX models, in pure Go and without cgo.
//
// [Open] a model once, then run it from any number of goroutines:
//
//	model, err := onnxrun.Open("resnet50.onnx")
//	defer model.Close()
//	x, err := tensor.New(pixels, 1, 3, 224, 224)
//	out, err := model.Run(ctx, onnxrun.Values{"input": x})
//	logits, err := tensor.Data[float32](out["logits"])
//
// Open does the slow work: it infers shapes, optimises the graph and packs the
// weights. A new input shape only has sizes and offsets worked out.
//
// A [Session] is for one goroutine that runs the model again and again. It
// reuses its outputs' memory, so a repeated run allocates nothing, and it can
// carry state from one run to the next.
//
// This package runs models on the CPU, and a program that imports no other back
// end is a static binary.
package onnxrun
