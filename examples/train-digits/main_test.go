package main

import (
	"path/filepath"
	"testing"
)

func TestRandomWeightsLearnToReadHeldOutDigits(t *testing.T) {
	accuracy, err := run(t.Context(), t.Output(), "../../models/digits", filepath.Join(t.TempDir(), "trained.onnx"))
	if err != nil || accuracy < 0.95 {
		t.Fatalf("got the accuracy %v and the error %v, want at least 0.95 and none", accuracy, err)
	}
}
