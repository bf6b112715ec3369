package train_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor"
	"github.com/onnxrun/onnxrun/tensor/npy"
	"github.com/onnxrun/onnxrun/train"
)

// This teaches the sample model's last layer that one picture of a 7 is a 1.
func Example() {
	trainer, err := train.Open("../models/digits/model.onnx", train.Config{
		Loss:      train.CrossEntropy,
		Optimizer: train.Adam(0.01),
		Weights:   []string{"9.weight", "9.bias"},
	})
	check(err)
	defer trainer.Close()

	file, err := os.Open("../models/digits/seven.npy")
	check(err)
	defer file.Close()
	image, err := npy.Read(file)
	check(err)
	label, err := tensor.New([]int64{1}, 1)
	check(err)

	for step := range 10 {
		loss, err := trainer.Step(context.Background(), onnxrun.Values{"image": image}, label)
		check(err)
		if step%9 == 0 {
			fmt.Printf("step %d: learned: %v\n", step, loss < 0.1)
		}
	}

	folder, err := os.MkdirTemp("", "digits")
	check(err)
	defer os.RemoveAll(folder)
	check(trainer.Save(filepath.Join(folder, "tuned.onnx")))
	// Output:
	// step 0: learned: false
	// step 9: learned: true
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
