// Similarity says how close in meaning sentences are to the first, with MiniLM.
//
//	go run ./similarity "A cat sits on the mat." "A kitten is on the rug." "Shares fell."
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor"
)

func main() {
	folder := flag.String("model", "../.cache/models/minilm", "the folder with model.onnx and tokenizer.json")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() < 2 {
		log.Fatal("usage: similarity SENTENCE OTHER...")
	}
	if err := compare(os.Stdout, *folder, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func compare(w io.Writer, folder string, sentences []string) error {
	model, err := onnxrun.Open(filepath.Join(folder, "model.onnx"))
	if err != nil {
		return err
	}
	defer model.Close()
	tokenizer, err := hftokenizer.NewFromFile(nil, filepath.Join(folder, "tokenizer.json"))
	if err != nil {
		return err
	}
	embeddings := make([][]float64, len(sentences))
	for i, sentence := range sentences {
		if embeddings[i], err = embed(model, tokenizer.Encode(sentence)); err != nil {
			return err
		}
	}
	first := embeddings[0]
	for i, other := range embeddings[1:] {
		fmt.Fprintf(w, "%6.3f  %s\n", dot(first, other)/math.Sqrt(dot(first, first)*dot(other, other)), sentences[i+1])
	}
	return nil
}

// embed returns the mean of the tokens' vectors. Each sentence runs at its own
// length: a new shape costs little, and so there is no padding to mask.
func embed(model *onnxrun.Model, tokens []int) ([]float64, error) {
	n := len(tokens)
	wide := make([]int64, n)
	for i, token := range tokens {
		wide[i] = int64(token)
	}
	ids, idsErr := tensor.New(wide, 1, n)
	mask, maskErr := tensor.New(slices.Repeat([]int64{1}, n), 1, n)
	types, err := tensor.New(make([]int64, n), 1, n)
	if err = errors.Join(idsErr, maskErr, err); err != nil {
		return nil, err
	}
	out, err := model.Run(context.Background(), onnxrun.Values{"input_ids": ids, "attention_mask": mask, "token_type_ids": types})
	if err != nil {
		return nil, err
	}
	vectors, err := tensor.Data[float32](out["last_hidden_state"])
	mean := make([]float64, len(vectors)/n)
	for i, x := range vectors {
		mean[i%len(mean)] += float64(x) / float64(n)
	}
	return mean, err
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}
