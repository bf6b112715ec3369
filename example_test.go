package onnxrun_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"slices"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor"
)

const digits = "models/digits/model.onnx"

// seven returns an 8×8 drawing of that digit.
func seven() *tensor.Tensor {
	var pixels []float32
	for _, c := range "" +
		"..#####." +
		".....##." +
		".....#.." +
		"..#####." +
		"..###..." +
		"...#...." +
		"..##...." +
		"..#....." {
		pixels = append(pixels, map[rune]float32{'#': 1}[c])
	}
	image, err := tensor.New(pixels, 1, 1, 8, 8)
	check(err)
	return image
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	model, err := onnxrun.Open(digits)
	check(err)
	defer model.Close()

	out, err := model.Run(context.Background(), onnxrun.Values{"image": seven()})
	check(err)
	probabilities, err := tensor.Data[float32](out["probabilities"])
	check(err)
	fmt.Println(slices.Index(probabilities, slices.Max(probabilities)))
	// Output: 7
}

func ExampleModel_NewSession() {
	model, err := onnxrun.Open(digits)
	check(err)
	defer model.Close()
	session, err := model.NewSession(onnxrun.WithThreads(1))
	check(err)
	defer session.Close()

	in := onnxrun.Values{"image": seven()}
	for range 2 {
		out, err := session.Run(context.Background(), in) // valid until the next Run ends
		check(err)
		fmt.Println(out["probabilities"])
	}
	// Output:
	// float32[1,10]
	// float32[1,10]
}

func ExampleModel_Inputs() {
	model, err := onnxrun.Open(digits)
	check(err)
	defer model.Close()

	for _, info := range slices.Concat(model.Inputs(), model.Outputs()) {
		fmt.Printf("%s: %s, first %+v\n", info.Name, info.Type, info.Shape[0])
	}
	// Output:
	// image: float32[batch,1,8,8], first {Size:-1 Name:batch}
	// probabilities: float32[batch,10], first {Size:-1 Name:batch}
}

func ExampleModel_Metadata() {
	model, err := onnxrun.Open(digits)
	check(err)
	defer model.Close()

	metadata := model.Metadata()
	fmt.Println(metadata.Producer, metadata.Opsets[""])
	// Output: pytorch 17
}

func ExampleWithOutputs() {
	// The features before the classifier, which then does not run.
	const features = "/7/Flatten_output_0"
	model, err := onnxrun.Open(digits, onnxrun.WithOutputs(features))
	check(err)
	defer model.Close()

	out, err := model.Run(context.Background(), onnxrun.Values{"image": seven()})
	check(err)
	fmt.Println(out[features])
	// Output: float32[1,512]
}

func ExampleWithState() {
	// This model computes new_total = total + x.
	model, err := onnxrun.Open("testdata/accumulator.onnx", onnxrun.WithState("total", "new_total"))
	check(err)
	defer model.Close()
	session, err := model.NewSession()
	check(err)
	defer session.Close()

	for _, x := range []float32{1, 2, 3} {
		in, err := tensor.New([]float32{x}, 1)
		check(err)
		_, err = session.Run(context.Background(), onnxrun.Values{"x": in})
		check(err)
	}
	fmt.Println(tensor.Data[float32](session.State("total")))
	// Output: [6] <nil>
}

func ExampleWithLogger() {
	onlyMessages := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key != slog.MessageKey {
			return slog.Attr{}
		}
		return a
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: onlyMessages}))
	model, err := onnxrun.Open(digits, onnxrun.WithLogger(logger))
	check(err)
	defer model.Close()
	// Output: msg="model opened"
}
