package dnn

import (
	"slices"

	"github.com/onnxrun/onnxrun/internal/dense"
)

// Alignment is what each operand's address must be a multiple of.
const Alignment = 16

// Pass says which of a convolution's three tensors is computed from the others.
type Pass int

// The passes. BackwardData is also ConvTranspose.
const (
	Forward Pass = iota
	BackwardData
	BackwardFilter
)

// Convolution relates X[N,C,...], W[M,C/groups,...] and Y[N,M,...], which are
// row-major and have two or three spatial axes.
type Convolution struct {
	Pass               Pass
	Type               DataType
	X, W, Y            []int
	Strides, Dilations []int
	PadsBegin, PadsEnd []int
	// The steps that follow, in this order.
	Residual, Bias, Relu bool
}

// Operands are identified by their position: the pass's two inputs, with the
// weights second if they are one, the epilogue's, and the result.
const (
	firstID = 1 + iota
	secondID
	biasID
	residualID
	resultID
	firstVirtualID
)

// Dims returns the shapes of the pass's two inputs and of its result.
func (c *Convolution) Dims() (first, second, result []int) {
	switch c.Pass {
	case BackwardData:
		return c.Y, c.W, c.X
	case BackwardFilter:
		return c.X, c.Y, c.W
	default:
		return c.X, c.W, c.Y
	}
}

var passes = [...]struct {
	kind                                            Kind
	alpha, beta, convolution, first, second, result Attribute
}{
	Forward:        {KindForward, ForwardAlpha, ForwardBeta, ForwardConvolution, ForwardX, ForwardW, ForwardY},
	BackwardData:   {KindBackwardData, BackwardDataAlpha, BackwardDataBeta, BackwardDataConvolution, BackwardDataY, BackwardDataW, BackwardDataX},
	BackwardFilter: {KindBackwardFilter, BackwardFilterAlpha, BackwardFilterBeta, BackwardFilterConvolution, BackwardFilterX, BackwardFilterY, BackwardFilterW},
}

func (o *Objects) operand(id int, t DataType, dims []int) Descriptor {
	return o.build("describing a tensor", KindTensor,
		with(TensorType, typeDataType, t),
		with(TensorDims, typeInt64, dims...),
		with(TensorStrides, typeInt64, dense.Strides(dims)...),
		with(TensorID, typeInt64, id),
		with(TensorAlignment, typeInt64, Alignment),
		with(TensorVirtual, typeBoolean, id >= firstVirtualID))
}

// steps returns the operations of c, and the operands that they need. Their
// order is the one that cuDNN's precompiled fused engines match.
func (o *Objects) steps(c *Convolution) (steps []Descriptor, ids []int) {
	first, second, result := c.Dims()
	type pointwise struct {
		mode Pointwise
		id   int // of the addend
		dims []int
	}
	var epilogue []pointwise
	if c.Residual {
		epilogue = append(epilogue, pointwise{Add, residualID, result})
	}
	if c.Bias {
		dims := slices.Repeat([]int{1}, len(result))
		dims[1] = result[1]
		epilogue = append(epilogue, pointwise{Add, biasID, dims})
	}
	if c.Relu {
		epilogue = append(epilogue, pointwise{mode: Relu})
	}
	// Values between steps are float32, whatever the operands are.
	output := func() Descriptor {
		if len(steps) == len(epilogue) {
			return o.operand(resultID, c.Type, result)
		}
		return o.operand(firstVirtualID+len(steps), Float, result)
	}

	window := o.build("describing a convolution", KindConvolution,
		with(ConvolutionPrecision, typeDataType, Float),
		with[int32](ConvolutionMode, typeConvolutionMode, CrossCorrelation),
		with(ConvolutionRank, typeInt64, len(c.Strides)),
		with(ConvolutionPadsBegin, typeInt64, c.PadsBegin...),
		with(ConvolutionPadsEnd, typeInt64, c.PadsEnd...),
		with(ConvolutionDilations, typeInt64, c.Dilations...),
		with(ConvolutionStrides, typeInt64, c.Strides...))
	pass, y := passes[c.Pass], output()
	steps = append(steps, o.build("describing a convolution's operands", pass.kind,
		with[float32](pass.alpha, typeFloat, 1),
		with[float32](pass.beta, typeFloat, 0),
		with(pass.convolution, typeDescriptor, window),
		with(pass.first, typeDescriptor, o.operand(firstID, c.Type, first)),
		with(pass.second, typeDescriptor, o.operand(secondID, c.Type, second)),
		with(pass.result, typeDescriptor, y)))
	ids = []int{firstID, secondID, resultID}

	for _, p := range epilogue {
		var addend []Descriptor
		nan := []int32{PropagateNaN}
		if p.mode == Add {
			addend, nan, ids = []Descriptor{o.operand(p.id, c.Type, p.dims)}, nil, append(ids, p.id)
		}
		function := o.build("describing an epilogue", KindPointwise,
			with(PointwiseMode, typePointwiseMode, p.mode),
			with(PointwisePrecision, typeDataType, Float),
			with(PointwiseNaN, typeNaNPropagation, nan...))
		x := y
		y = output()
		steps = append(steps, o.build("describing an epilogue's operands", KindPointwiseStep,
			with(StepPointwise, typeDescriptor, function),
			with(StepX, typeDescriptor, x),
			with(StepB, typeDescriptor, addend...),
			with(StepY, typeDescriptor, y)))
	}
	return steps, ids
}
