// Embedded carries its model inside the binary, which is then all that there is
// to ship. It reads a digit that is drawn below.
//
//	CGO_ENABLED=0 go build -o digit ./embedded && ./digit
package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"slices"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor"
)

//go:embed digits.onnx
var files embed.FS

const drawing = `
..####..
.##..##.
.....##.
...###..
....###.
.....##.
.##..##.
..####..`

func main() {
	digit, err := read(drawing)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\nis a %d\n", drawing[1:], digit)
}

func read(drawing string) (int, error) {
	model, err := onnxrun.OpenFS(files, "digits.onnx")
	if err != nil {
		return 0, err
	}
	defer model.Close()
	var pixels []float32
	for _, mark := range drawing {
		switch mark {
		case '#':
			pixels = append(pixels, 1)
		case '.':
			pixels = append(pixels, 0)
		}
	}
	x, err := tensor.New(pixels, 1, 1, 8, 8)
	if err != nil {
		return 0, err
	}
	out, err := model.Run(context.Background(), onnxrun.Values{"image": x})
	if err != nil {
		return 0, err
	}
	probabilities, err := tensor.Data[float32](out["probabilities"])
	if err != nil {
		return 0, err
	}
	return slices.Index(probabilities, slices.Max(probabilities)), nil
}
