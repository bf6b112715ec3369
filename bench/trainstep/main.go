// Trainstep times steps of training a classifier, for bench/training.py. It
// prints the first two steps' losses and the later steps' median time, as JSON.
//
//	trainstep -threads N -steps N MODEL BATCH.npz
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"slices"
	"time"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor/npy"
	"github.com/onnxrun/onnxrun/train"
)

func main() {
	threads, steps := flag.Int("threads", 1, "threads"), flag.Int("steps", 3, "steps to time, after two that are not")
	if flag.Parse(); flag.NArg() != 2 || *steps < 1 {
		log.Fatal("usage: trainstep -threads N -steps N MODEL BATCH.npz")
	}
	if err := run(flag.Arg(0), flag.Arg(1), *threads, *steps); err != nil {
		log.Fatal(err)
	}
}

func run(model, batchFile string, threads, steps int) error {
	data, err := os.ReadFile(batchFile)
	if err != nil {
		return err
	}
	batch, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)), npy.DefaultExpansion)
	if err != nil {
		return err
	}
	trainer, err := train.Open(model, train.Config{Loss: train.CrossEntropy, Optimizer: train.Momentum(0.001, 0.9), Threads: threads})
	if err != nil {
		return err
	}
	defer trainer.Close()
	const warmUp = 2
	var losses, times []float64
	for range warmUp + steps {
		start := time.Now()
		loss, err := trainer.Step(context.Background(), onnxrun.Values{"images": batch["images"]}, batch["labels"])
		if err != nil {
			return err
		}
		losses, times = append(losses, loss), append(times, 1000*time.Since(start).Seconds())
	}
	slices.Sort(times[warmUp:])
	return json.NewEncoder(os.Stdout).Encode(map[string]any{"losses": losses[:warmUp], "median_ms": times[warmUp+steps/2]})
}
