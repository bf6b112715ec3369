package train

import (
	"github.com/onnxrun/onnxrun/exec"
	"github.com/onnxrun/onnxrun/internal/ops"
)

// Config says what to train, and how. Loss and Optimizer are required.
type Config struct {
	Loss      Loss
	Optimizer Optimizer
	// Output names the value that the loss judges, which may be any of the main
	// graph. The default is the model's first output.
	Output string
	// Weights names the initializers to train. The default is each float one that
	// has an axis and a gradient, other than BatchNormalization's statistics.
	//
	// A BatchNormalization whose scale is trained uses each batch's statistics,
	// and updates its running ones. Any other stays as the file has it.
	Weights []string
	// WeightDecay times each weight is added to its gradient.
	WeightDecay float64

	Backend exec.Backend // the zero value is the CPU
	Threads int          // zero means GOMAXPROCS
}

// Loss is a measure of how far an output is from its target.
type Loss int

const (
	// CrossEntropy is the mean cross entropy of scores [N,classes,...] against
	// int64 labels [N,...]. If a Softmax or LogSoftmax over the classes makes the
	// output, the scores are its input.
	CrossEntropy Loss = iota + 1
	// MeanSquaredError takes a target of the output's own type and shape.
	MeanSquaredError
	// CTC is the mean over the batch of the connectionist temporal classification
	// loss of scores [steps,N,classes], found as for CrossEntropy, against int64
	// labels [N,longest]. Class 0 is the blank, which pads the shorter rows.
	CTC
	// Computed means that the output is itself the loss, or has elements whose mean
	// is. It takes no target.
	Computed
)

// Optimizer is a way to update weights from their gradients: one of ONNX's three.
type Optimizer struct {
	op     string
	attrs  ops.Attrs
	states int   // for each weight
	first  int64 // the number that the operator gives the first step
	rate   float64
}

// Momentum returns stochastic gradient descent along a velocity, of which each
// step keeps the given share. A share of zero is plain descent.
func Momentum(rate, share float64) Optimizer {
	return Optimizer{"Momentum", ops.Attrs{"alpha": float32(share), "beta": float32(1), "mode": "standard"}, 1, 0, rate}
}

// Adagrad returns the optimiser that divides each gradient by the root of the sum
// of its squares so far.
func Adagrad(rate float64) Optimizer { return Optimizer{"Adagrad", ops.Attrs{}, 1, 0, rate} }

// Adam returns the optimiser of that name, whose moments decay by 0.9 and 0.999.
func Adam(rate float64) Optimizer {
	return Optimizer{"Adam", ops.Attrs{"epsilon": float32(1e-8)}, 2, 1, rate}
}
