package fuse_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onnxrun/onnxrun/internal/engine"
	"github.com/onnxrun/onnxrun/internal/modeltest"
)

// In a row with no key left, the weights are even only if all its scores are equal.
func TestAFillReplacesEarlierMasks(t *testing.T) {
	for _, earlier := range []float64{-1e30, -math.MaxFloat32, math.Inf(-1)} {
		b := modeltest.New()
		scores := b.Op("MatMul", b.Input("q", 8, 4), b.Input("kT", 4, 6))
		scores = b.Op("Where", b.Op("Less", b.Input("keys", 6), b.Float(0)), scores, b.Float(earlier))
		scores = b.Op("Where", b.Op("Less", b.Input("queries", 8, 1), b.Float(0)), scores, b.Float(-1e30))
		file := b.Encode(b.Op("MatMul", b.Op("Softmax", scores), b.Input("v", 6, 3)))
		assert.Contains(t, modeltest.Work(modeltest.Check(t, file, engine.Options{})), "Attention")
	}
}
