// Package onnxgo is a back end for github.com/owulveryck/onnx-go that runs models
// on onnxrun. A program changes the line that makes its back end:
//
//	backend := onnxgo.NewGraph(onnxgo.WithOpset(13)) // was gorgonnx.NewGraph()
//	model := onnx.NewModel(backend)
//
// The back end records the nodes that onnx-go's decoder hands it. The first Run
// encodes them as a model again, and opens that.
package onnxgo
