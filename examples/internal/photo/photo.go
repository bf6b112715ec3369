// Package photo prepares photographs for networks that were trained on ImageNet.
package photo

import (
	"fmt"
	"image"
	_ "image/jpeg" // for Read
	_ "image/png"  // for Read
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/image/draw"

	"github.com/onnxrun/onnxrun/tensor"
)

// Read decodes a PNG or JPEG file.
func Read(path string) (image.Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	picture, _, err := image.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return picture, nil
}

// Tensor scales a part of a picture to a normalised float32[1,3,height,width].
func Tensor(picture image.Image, part image.Rectangle, width, height int) (*tensor.Tensor, error) {
	scaled := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.BiLinear.Scale(scaled, scaled.Rect, picture, part, draw.Src, nil)
	mean, deviation := [3]float32{0.485, 0.456, 0.406}, [3]float32{0.229, 0.224, 0.225}
	planes := make([]float32, 0, 3*width*height)
	for channel := range 3 {
		for i := channel; i < len(scaled.Pix); i += 4 {
			planes = append(planes, (float32(scaled.Pix[i])/255-mean[channel])/deviation[channel])
		}
	}
	return tensor.New(planes, 1, 3, height, width)
}

// Labels reads a file that has a label on each line.
func Labels(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	return strings.Split(strings.TrimSpace(string(text)), "\n"), err
}

// Softmax turns logits into probabilities.
func Softmax(logits []float32) []float64 {
	shares, largest, total := make([]float64, len(logits)), slices.Max(logits), 0.0
	for i, logit := range logits {
		shares[i] = math.Exp(float64(logit - largest))
		total += shares[i]
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}
