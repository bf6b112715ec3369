// Workload times the work that takes more than one fixed input, and prints the
// mean milliseconds for each run as JSON. bench/workloads.py does the same work
// with the peers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor"
)

const (
	shortest, longest = 8, 256
	// lengthStep is prime to the number of lengths, so that none repeats.
	lengthStep, sentences = 37, 64
	tokens                = 256
	someToken             = 1000
)

func main() {
	threads := flag.Int("threads", 1, "the most threads for a run")
	flag.Parse()
	workload := map[string]func(string, int) (time.Duration, error){"stream": stream, "decode": decode}[flag.Arg(0)]
	if workload == nil || flag.NArg() != 2 {
		log.Fatal("usage: workload [-threads N] stream|decode MODEL")
	}
	mean, err := workload(flag.Arg(1), *threads)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("{\"mean_ms\": %g}\n", mean.Seconds()*1000)
}

// row returns an int64[1,n] tensor that repeats one value.
func row(value int64, n int) *tensor.Tensor {
	t, _ := tensor.New(slices.Repeat([]int64{value}, n), 1, n) // the shape fits
	return t
}

// stream encodes sentences, each of a length that the session has not met.
func stream(path string, threads int) (time.Duration, error) {
	model, err := onnxrun.Open(path, onnxrun.WithThreads(threads))
	if err != nil {
		return 0, err
	}
	defer model.Close()
	return timeRuns(model, sentences, func(i int, _ onnxrun.Values) (onnxrun.Values, error) {
		n := shortest + i*lengthStep%(longest-shortest+1)
		return onnxrun.Values{"input_ids": row(someToken, n), "attention_mask": row(1, n), "token_type_ids": row(0, n)}, nil
	})
}

// decode generates tokens greedily, with the cache kept in the session.
func decode(path string, threads int) (time.Duration, error) {
	plain, err := onnxrun.Open(path)
	if err != nil {
		return 0, err
	}
	options := []onnxrun.Option{onnxrun.WithThreads(threads)}
	for _, in := range plain.Inputs() {
		if layer, ok := strings.CutPrefix(in.Name, "past_key_values"); ok {
			options = append(options, onnxrun.WithState(in.Name, "present"+layer))
		}
	}
	model, err := onnxrun.Open(path, options...)
	if err := errors.Join(err, plain.Close()); err != nil {
		return 0, err
	}
	defer model.Close()
	return timeRuns(model, tokens, func(i int, last onnxrun.Values) (onnxrun.Values, error) {
		token := someToken
		if last != nil {
			logits, err := tensor.Data[float32](last["logits"])
			if err != nil {
				return nil, err
			}
			token = slices.Index(logits, slices.Max(logits))
		}
		return onnxrun.Values{"input_ids": row(int64(token), 1), "attention_mask": row(1, i+1)}, nil
	})
}

// timeRuns returns the mean time of so many runs on one session. next makes each
// run's inputs from the last one's outputs, and is not timed.
func timeRuns(model *onnxrun.Model, runs int, next func(i int, last onnxrun.Values) (onnxrun.Values, error)) (time.Duration, error) {
	session, err := model.NewSession()
	if err != nil {
		return 0, err
	}
	var out onnxrun.Values
	var total time.Duration
	for i := range runs {
		in, err := next(i, out)
		if err != nil {
			return 0, err
		}
		start := time.Now()
		if out, err = session.Run(context.Background(), in); err != nil {
			return 0, err
		}
		total += time.Since(start)
	}
	return total / time.Duration(runs), nil
}
