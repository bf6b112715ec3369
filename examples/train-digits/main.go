// Train-digits trains the sample digit model from random weights, saves it, and
// counts the held-out images that the saved model reads correctly.
//
//	go run ./train-digits ../models/digits trained.onnx
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor"
	"github.com/onnxrun/onnxrun/tensor/npy"
	"github.com/onnxrun/onnxrun/train"
)

const (
	epochs    = 8
	batchSize = 32
	rate      = 0.005
	side      = 8  // of an image
	levels    = 16 // of a pixel
	classes   = 10
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: train-digits DIGITS_FOLDER OUTPUT.onnx")
	}
	if _, err := run(context.Background(), os.Stdout, os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

// run returns the share of the held-out images that the trained model gets right.
func run(ctx context.Context, w io.Writer, folder, output string) (float64, error) {
	seen, heldOut, err := load(filepath.Join(folder, "digits.npz"))
	if err != nil {
		return 0, err
	}
	trainer, err := train.Open(filepath.Join(folder, "model.onnx"), train.Config{Loss: train.CrossEntropy, Optimizer: train.Adam(rate)})
	if err != nil {
		return 0, err
	}
	defer trainer.Close()

	random := rand.New(rand.NewPCG(1, 1))
	if err := forget(trainer, random); err != nil {
		return 0, err
	}
	for epoch := range epochs {
		trainer.SetRate(rate * float64(epochs-epoch) / epochs)
		random.Shuffle(len(seen), func(i, j int) { seen[i], seen[j] = seen[j], seen[i] })
		total := 0.0
		for batch := range slices.Chunk(seen, batchSize) {
			in, labels, err := stack(batch)
			if err != nil {
				return 0, err
			}
			loss, err := trainer.Step(ctx, in, labels)
			if err != nil {
				return 0, err
			}
			total += loss * float64(len(batch))
		}
		fmt.Fprintf(w, "epoch %d: loss %.4f\n", epoch+1, total/float64(len(seen)))
	}
	if err := trainer.Save(output); err != nil {
		return 0, err
	}
	right, err := countRight(ctx, output, heldOut)
	if err != nil {
		return 0, err
	}
	fmt.Fprintf(w, "%d of %d held-out images are right\n", right, len(heldOut))
	return float64(right) / float64(len(heldOut)), nil
}

// forget replaces all that the model has learned: matrices and filters by random
// ones, and the normalisations' vectors and the biases by those that do nothing.
func forget(trainer *train.Trainer, random *rand.Rand) error {
	weights, err := trainer.Weights()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		values, err := tensor.Data[float32](weights[name])
		if err != nil {
			return err
		}
		shape := weights[name].Shape()
		for i := range values {
			switch {
			case len(shape) > 1:
				values[i] = float32(random.NormFloat64() / math.Sqrt(float64(len(values)/shape[0])))
			case strings.HasSuffix(name, "weight"), strings.HasSuffix(name, "running_var"):
				values[i] = 1
			default:
				values[i] = 0
			}
		}
		if err := trainer.SetWeight(name, weights[name]); err != nil {
			return err
		}
	}
	return nil
}

func countRight(ctx context.Context, path string, digits []digit) (right int, err error) {
	model, err := onnxrun.Open(path)
	if err != nil {
		return 0, err
	}
	defer model.Close()
	in, _, err := stack(digits)
	if err != nil {
		return 0, err
	}
	out, err := model.Run(ctx, in)
	if err != nil {
		return 0, err
	}
	probabilities, err := tensor.Data[float32](out["probabilities"])
	if err != nil {
		return 0, err
	}
	for i, d := range digits {
		if row := probabilities[i*classes:][:classes]; slices.Index(row, slices.Max(row)) == int(d.label) {
			right++
		}
	}
	return right, nil
}

type digit struct {
	pixels []uint8
	label  int64
}

// stack makes one batch of some digits.
func stack(digits []digit) (onnxrun.Values, *tensor.Tensor, error) {
	var pixels []float32
	var labels []int64
	for _, d := range digits {
		for _, pixel := range d.pixels {
			pixels = append(pixels, float32(pixel)/levels)
		}
		labels = append(labels, d.label)
	}
	images, err := tensor.New(pixels, len(digits), 1, side, side)
	if err != nil {
		return nil, nil, err
	}
	target, err := tensor.New(labels, len(digits))
	return onnxrun.Values{"image": images}, target, err
}

func load(path string) (seen, heldOut []digit, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	arrays, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)), npy.DefaultExpansion)
	if err != nil {
		return nil, nil, err
	}
	if seen, err = pair(arrays["images"], arrays["labels"]); err != nil {
		return nil, nil, err
	}
	heldOut, err = pair(arrays["held_out_images"], arrays["held_out_labels"])
	return seen, heldOut, err
}

func pair(images, labels *tensor.Tensor) (digits []digit, err error) {
	pixels, err := tensor.Data[uint8](images)
	if err != nil {
		return nil, err
	}
	answers, err := tensor.Data[int64](labels)
	for i, label := range answers {
		digits = append(digits, digit{pixels[i*side*side:][:side*side], label})
	}
	return digits, err
}
