package onnxrun_test

import (
	"context"
	"fmt"
	"log"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor"
)

// bindScale implements com.example.Scale, which multiplies by its attribute.
func bindScale(node onnxrun.Node) (onnxrun.Operator, error) {
	factor, err := onnxrun.Attribute[float32](node, "factor", 1)
	return onnxrun.Operator{
		Infer: func(in []onnxrun.ValueInfo) ([]onnxrun.ValueInfo, error) { return in[:1], nil },
		Run: func(_ context.Context, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
			xs, err := tensor.Data[float32](in[0])
			if err != nil {
				return nil, err
			}
			ys := make([]float32, len(xs))
			for i, x := range xs {
				ys[i] = factor * x
			}
			y, err := tensor.New(ys, in[0].Shape()...)
			return []*tensor.Tensor{y}, err
		},
	}, err
}

func ExampleWithOperator() {
	// The model computes Relu(Scale(x)), with a factor of 3.
	model, err := onnxrun.OpenBytes(scaleModel(), onnxrun.WithOperator("com.example", "Scale", bindScale))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	x, _ := tensor.New([]float32{1, -2, 3}, 3)
	out, err := model.Run(context.Background(), onnxrun.Values{"x": x})
	if err != nil {
		log.Fatal(err)
	}
	y, _ := tensor.Data[float32](out["y"])
	fmt.Println(model.Outputs()[0].Type, y)
	// Output: float32[n] [3 0 9]
}
