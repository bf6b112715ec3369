// Sklearn names an iris from its sepal's and petal's length and width in
// centimetres, with the scikit-learn pipeline that train.py exports. The
// pipeline fills in a measurement that is given as nan.
//
//	go run ./sklearn 6.1 nan 4.9 1.6
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor"
)

func main() {
	path := flag.String("model", "sklearn/iris.onnx", "the exported pipeline")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() != 4 {
		log.Fatal("usage: sklearn SEPAL_LENGTH SEPAL_WIDTH PETAL_LENGTH PETAL_WIDTH")
	}
	if err := predict(os.Stdout, *path, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func predict(w io.Writer, path string, measurements []string) error {
	model, err := onnxrun.Open(path)
	if err != nil {
		return err
	}
	defer model.Close()
	features := make([]float32, len(measurements))
	for i, text := range measurements {
		number, err := strconv.ParseFloat(text, 32)
		if features[i] = float32(number); err != nil {
			return err
		}
	}
	x, err := tensor.New(features, 1, len(features))
	if err != nil {
		return err
	}

	out, err := model.Run(context.Background(), onnxrun.Values{"X": x})
	if err != nil {
		return err
	}
	// For each row, skl2onnx gives a label, and a map from class to probability.
	row := out["output_probability"].(tensor.Sequence)[0].(*tensor.Map)
	labels, labelsErr := tensor.Data[string](out["output_label"])
	classes, classesErr := tensor.Data[string](row.Keys())
	probabilities, err := tensor.Data[float32](row.Values())
	if err = errors.Join(labelsErr, classesErr, err); err != nil {
		return err
	}
	fmt.Fprintln(w, labels[0])
	for i, class := range classes {
		fmt.Fprintf(w, "  %.4f  %s\n", probabilities[i], class)
	}
	return nil
}
