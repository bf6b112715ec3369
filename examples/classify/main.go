// Classify names what a photograph shows, with ResNet-50.
//
//	go run ./classify photo.jpg
package main

import (
	"context"
	"flag"
	"fmt"
	"image"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/examples/internal/photo"
	"github.com/onnxrun/onnxrun/tensor"
)

func main() {
	folder := flag.String("model", "../.cache/models/resnet50", "the folder with model.onnx and labels.txt")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() != 1 {
		log.Fatal("usage: classify PHOTO")
	}
	if err := classify(os.Stdout, *folder, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func classify(w io.Writer, folder, path string) error {
	model, err := onnxrun.Open(filepath.Join(folder, "model.onnx"))
	if err != nil {
		return err
	}
	defer model.Close()
	labels, err := photo.Labels(filepath.Join(folder, "labels.txt"))
	if err != nil {
		return err
	}
	picture, err := photo.Read(path)
	if err != nil {
		return err
	}
	x, err := photo.Tensor(picture, middleSquare(picture.Bounds()), 224, 224)
	if err != nil {
		return err
	}

	out, err := model.Run(context.Background(), onnxrun.Values{"input": x})
	if err != nil {
		return err
	}
	logits, err := tensor.Data[float32](out["logits"])
	if err != nil {
		return err
	}
	probabilities := photo.Softmax(logits)
	for range 5 {
		best := slices.Index(probabilities, slices.Max(probabilities))
		fmt.Fprintf(w, "%5.1f%%  %s\n", 100*probabilities[best], labels[best])
		probabilities[best] = -1
	}
	return nil
}

func middleSquare(r image.Rectangle) image.Rectangle {
	side := min(r.Dx(), r.Dy())
	return image.Rect(0, 0, side, side).Add(r.Min).Add(r.Size().Sub(image.Pt(side, side)).Div(2))
}
