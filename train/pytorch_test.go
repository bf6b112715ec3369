package train_test

import (
	"bytes"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/tensor"
	"github.com/onnxrun/onnxrun/tensor/npy"
	"github.com/onnxrun/onnxrun/train"
)

// networks.py exports these, and records what PyTorch makes of them.
var networks = map[string]train.Loss{
	"cnn": train.CrossEntropy, "lstm": train.CTC, "gru": train.MeanSquaredError, "transformer": train.MeanSquaredError,
}

type arrays map[string]*tensor.Tensor

func recorded(t *testing.T, network string) arrays {
	t.Helper()
	data, err := os.ReadFile("testdata/" + network + ".npz")
	require.NoError(t, err)
	all, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)), npy.DefaultExpansion)
	require.NoError(t, err)
	return all
}

// under returns the arrays whose names have a prefix, without it.
func (a arrays) under(prefix string) arrays {
	found := arrays{}
	for name, array := range a {
		if name, ok := strings.CutPrefix(name, prefix+"/"); ok {
			found[name] = array
		}
	}
	return found
}

func (a arrays) step(t *testing.T, trainer *train.Trainer) float64 {
	t.Helper()
	loss, err := trainer.Step(t.Context(), onnxrun.Values{"x": a["x"]}, a["target"])
	require.NoError(t, err)
	return loss
}

func open(t *testing.T, path string, config train.Config) *train.Trainer {
	t.Helper()
	trainer, err := train.Open(path, config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, trainer.Close()) })
	return trainer
}

func weights(t *testing.T, trainer *train.Trainer) arrays {
	t.Helper()
	all, err := trainer.Weights()
	require.NoError(t, err)
	return all
}

func difference(a, b *tensor.Tensor) []float64 {
	d := dense.Float64s(a)
	for i, x := range dense.Float64s(b) {
		d[i] -= x
	}
	return d
}

// assertNear checks that the relative L2 error is within 1e-3.
func assertNear(t *testing.T, want, got []float64, name string) {
	t.Helper()
	require.Len(t, got, len(want), name)
	var distance, length float64
	for i, w := range want {
		distance, length = math.Hypot(distance, got[i]-w), math.Hypot(length, w)
	}
	assert.Less(t, distance/length, 1e-3, name)
}

func TestWeightGradientsMatchPyTorch(t *testing.T) {
	for network, loss := range networks {
		t.Run(network, func(t *testing.T) {
			want := recorded(t, network)
			// Plain descent at a rate of one subtracts the gradient.
			trainer := open(t, "testdata/"+network+".onnx", train.Config{Loss: loss, Optimizer: train.Momentum(1, 0)})
			before := weights(t, trainer)
			assert.InEpsilon(t, dense.Float64s(want["loss"])[0], want.step(t, trainer), 1e-5)
			after, gradients, means := weights(t, trainer), want.under("descent"), want.under("statistic")
			require.Len(t, after, len(gradients)+2*len(means))
			for name, gradient := range gradients {
				assertNear(t, dense.Float64s(gradient), difference(before[name], after[name]), name)
			}
			for name, mean := range means {
				assertNear(t, difference(mean, before[name]), difference(after[name], before[name]), name)
			}
		})
	}
}

func TestInputGradientsMatchPyTorch(t *testing.T) {
	for network := range networks {
		t.Run(network, func(t *testing.T) {
			want := recorded(t, network)
			model, err := onnxrun.Open("testdata/"+network+".onnx", onnxrun.WithGradients("y", "x"))
			require.NoError(t, err)
			defer model.Close()
			out, err := model.Run(t.Context(), onnxrun.Values{"x": want["x"], "gradient:y": want["gradient:y"]})
			require.NoError(t, err)
			assertNear(t, dense.Float64s(want["gradient:x"]), dense.Float64s(out["gradient:x"].(*tensor.Tensor)), "x")
		})
	}
}

func TestOptimizersFollowPyTorchForThreeSteps(t *testing.T) {
	want := recorded(t, "gru")
	for label, optimizer := range map[string]train.Optimizer{"momentum": train.Momentum(0.1, 0.9), "adagrad": train.Adagrad(0.1), "adam": train.Adam(0.01)} {
		t.Run(label, func(t *testing.T) {
			trainer := open(t, "testdata/gru.onnx", train.Config{Loss: train.MeanSquaredError, Optimizer: optimizer, WeightDecay: 0.01})
			before := weights(t, trainer)
			for range 3 {
				want.step(t, trainer)
			}
			for name, after := range weights(t, trainer) {
				assertNear(t, difference(want.under(label)[name], before[name]), difference(after, before[name]), name)
			}
		})
	}
}
