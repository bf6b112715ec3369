// This is a program written for onnx-go, in which one line has changed.
package main

import (
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/owulveryck/onnx-go"
	"gorgonia.org/tensor"

	"github.com/onnxrun/onnxrun/interop/onnxgo"
)

func main() {
	backend := onnxgo.NewGraph(onnxgo.WithOpset(17)) // was gorgonnx.NewGraph()
	model := onnx.NewModel(backend)
	file, err := os.ReadFile(os.Args[1])
	check(err)
	check(model.UnmarshalBinary(file))

	stroke := slices.Repeat([]float32{0, 0, 0, 1, 1, 0.25, 0, 0}, 8)
	check(model.SetInput(0, tensor.New(tensor.WithShape(1, 1, 8, 8), tensor.WithBacking(stroke))))
	check(backend.Run())
	outputs, err := model.GetOutputTensors()
	check(err)
	probabilities := outputs[0].Data().([]float32)
	fmt.Println("the digit is", slices.Index(probabilities, slices.Max(probabilities)))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
