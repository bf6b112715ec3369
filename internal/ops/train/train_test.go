package train_test

import (
	"testing"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/ops"
	"github.com/onnxrun/onnxrun/internal/ops/optest"
	_ "github.com/onnxrun/onnxrun/internal/ops/train"
	"github.com/onnxrun/onnxrun/tensor"
)

func TestLossRefusesATargetThatIsNoClass(t *testing.T) {
	for _, name := range []string{"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"} {
		optest.Op{Name: name}.Refuses(t, "target -1 is out of range", optest.Ramp(tensor.Float32, 1, 2), dense.IntVector(-1))
		optest.Op{Name: name}.Refuses(t, "out of range for 0 classes", dense.New(tensor.Float32, 1, 0), dense.IntVector(0))
		optest.Op{Name: name}.Refuses(t, "target has shape", optest.Ramp(tensor.Float32, 1, 2), dense.IntVector(0, 0))
	}
}

func TestCrossEntropySurvivesLargeLogits(t *testing.T) {
	got := optest.Op{Name: "SoftmaxCrossEntropyLoss"}.Run(t, dense.Of([]float32{2000, 0}, 1, 2), dense.IntVector(1))
	optest.Equal(t, dense.Scalar[float32](2000), got)
}

// With its bias corrected, the first step has the length of the rate.
func TestAdamCorrectsItsBiasAndBroadcasts(t *testing.T) {
	adam := optest.Op{Domain: ops.Training, Name: "Adam", Attrs: ops.Attrs{"epsilon": float32(0), "norm_coefficient_post": float32(0.5)}, Outputs: 3}
	zero := dense.Scalar(0.0)
	got := adam.Run(t, dense.Scalar(0.25), dense.Scalar[int64](1), dense.Vector(1.0, 1.0), dense.Vector(3.0, -7.0), zero, zero)
	optest.Equal(t, dense.Vector(0.375, 0.625), got)
	adam.Refuses(t, "want 2+4n and 3n", zero, dense.Scalar[int64](1), zero, zero, zero)
}
