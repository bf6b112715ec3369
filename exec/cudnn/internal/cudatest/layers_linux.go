package cudatest

import (
	"math"
	"slices"

	"github.com/onnxrun/onnxrun/exec/cudnn/internal/cuda"
	"github.com/onnxrun/onnxrun/exec/cudnn/internal/dnn"
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/tensor"
)

type pooling struct {
	mode                  dnn.PoolingMode
	kernel, pads, strides []int
}

type lrn struct {
	size           int
	alpha, beta, k float64
}

// compute queues a call that replaces its result, as the back end's all do.
func (r *Rig) compute(call string, h dnn.Handle, alpha, beta *float32, yDesc dnn.Descriptor, y cuda.Pointer, result func() []float64) dnn.Status {
	insist(*alpha == 1 && *beta == 0 && y != 0, call+" blends or discards its result")
	l := recall[layout](r, yDesc)
	r.enqueue(call, recall[cuda.Stream](r, h), func() { r.write(l, y, result()) })
	return 0
}

// operand returns a descriptor's shape, and a function that reads the tensor later.
func (r *Rig) operand(d dnn.Descriptor, p cuda.Pointer) ([]int, func() []float64) {
	insist(p != 0, "an operand is null")
	l := recall[layout](r, d)
	return l.dims, func() []float64 { return r.read(l, p) }
}

func (r *Rig) simulateLayers() {
	l := r.DNN
	real := l.API
	track(r, &l.CreateTensorDescriptor, &l.DestroyTensorDescriptor)
	track(r, &l.CreatePoolingDescriptor, &l.DestroyPoolingDescriptor)
	track(r, &l.CreateLRNDescriptor, &l.DestroyLRNDescriptor)
	track(r, &l.CreateCTCLossDescriptor, &l.DestroyCTCLossDescriptor)
	l.SetTensorNdDescriptor = func(d dnn.Descriptor, t dnn.DataType, rank int32, dims, strides *int32) dnn.Status {
		remember(r, d, layout{elementTypes[t], ints(dims, rank), ints(strides, rank)})
		return real.SetTensorNdDescriptor(d, t, rank, dims, strides)
	}
	l.SetPoolingNdDescriptor = func(d dnn.Descriptor, mode dnn.PoolingMode, nan, rank int32, kernel, pads, strides *int32) dnn.Status {
		remember(r, d, pooling{mode, ints(kernel, rank), ints(pads, rank), ints(strides, rank)})
		return real.SetPoolingNdDescriptor(d, mode, nan, rank, kernel, pads, strides)
	}
	l.SetLRNDescriptor = func(d dnn.Descriptor, size uint32, alpha, beta, k float64) dnn.Status {
		remember(r, d, lrn{int(size), alpha, beta, k})
		return real.SetLRNDescriptor(d, size, alpha, beta, k)
	}
	l.TransformTensor = func(h dnn.Handle, alpha *float32, xDesc dnn.Descriptor, x cuda.Pointer, beta *float32, yDesc dnn.Descriptor, y cuda.Pointer) dnn.Status {
		dims, read := r.operand(xDesc, x)
		insist(slices.Equal(dims, recall[layout](r, yDesc).dims) && x != y, "a transform changes shape, or works in place")
		return r.compute("cudnnTransformTensor", h, alpha, beta, yDesc, y, read)
	}
	l.PoolingForward, l.PoolingBackward = r.poolForward, r.poolBackward
	l.SoftmaxForward, l.SoftmaxBackward, l.LRNCrossChannelForward = r.softmaxForward, r.softmaxBackward, r.lrnForward
	l.BatchNormalizationForwardInference, l.BatchNormalizationBackward = r.normForward, r.normBackward
	l.GetCTCLossWorkspaceSize = func(_ dnn.Handle, _, _ dnn.Descriptor, _, counts, _ *int32, _ int32, _ dnn.Descriptor, bytes *int) dnn.Status {
		*bytes = 1000 * int(1+*counts)
		return 0
	}
	l.CTCLoss = r.ctc
}

// each visits the inputs that make up each output, with their weights.
func (p pooling) each(xDims, yDims []int, x []float64, visit func(output, input int, weight float64)) {
	for output, position := range dense.Indexes(yDims) {
		var field []int
		for _, tap := range dense.Indexes(p.kernel) {
			input, inside := position[0]*xDims[1]+position[1], true
			for axis, size := range xDims[2:] {
				at := position[2+axis]*p.strides[axis] + tap[axis] - p.pads[axis]
				input, inside = input*size+at, inside && at >= 0 && at < size
			}
			if inside {
				field = append(field, input)
			}
		}
		divisor := len(field)
		switch p.mode {
		case dnn.PoolAverageWithPadding:
			divisor = dense.Count(p.kernel)
		case dnn.PoolMax:
			for _, input := range field {
				if x[input] > x[field[0]] || math.IsNaN(x[input]) {
					field[0] = input
				}
			}
			field, divisor = field[:1], 1
		}
		for _, input := range field {
			visit(output, input, 1/float64(divisor))
		}
	}
}

func (r *Rig) poolForward(h dnn.Handle, d dnn.Descriptor, alpha *float32, xDesc dnn.Descriptor, xAt cuda.Pointer, beta *float32, yDesc dnn.Descriptor, yAt cuda.Pointer) dnn.Status {
	xDims, read := r.operand(xDesc, xAt)
	p, yDims := recall[pooling](r, d), recall[layout](r, yDesc).dims
	return r.compute("cudnnPoolingForward", h, alpha, beta, yDesc, yAt, func() []float64 {
		x, y := read(), make([]float64, dense.Count(yDims))
		p.each(xDims, yDims, x, func(output, input int, weight float64) { y[output] += weight * x[input] })
		return y
	})
}

func (r *Rig) poolBackward(h dnn.Handle, d dnn.Descriptor, alpha *float32, yDesc dnn.Descriptor, yAt cuda.Pointer, dyDesc dnn.Descriptor, dyAt cuda.Pointer,
	xDesc dnn.Descriptor, xAt cuda.Pointer, beta *float32, dxDesc dnn.Descriptor, dxAt cuda.Pointer,
) dnn.Status {
	xDims, readX := r.operand(xDesc, xAt)
	yDims, readY := r.operand(yDesc, yAt)
	_, readDY := r.operand(dyDesc, dyAt)
	p := recall[pooling](r, d)
	return r.compute("cudnnPoolingBackward", h, alpha, beta, dxDesc, dxAt, func() []float64 {
		x, y, dy, dx := readX(), readY(), readDY(), make([]float64, dense.Count(xDims))
		p.each(xDims, yDims, x, func(output, input int, weight float64) {
			insist(p.mode != dnn.PoolMax || x[input] == y[output], "Y is not the pool of X")
			dx[input] += weight * dy[output]
		})
		return dx
	})
}

// acrossChannels replaces each line along axis 1 of the first array.
func acrossChannels(dims []int, f func(lines ...[]float64), arrays ...[]float64) []float64 {
	outer, channels, inner := dense.Split(dims, 1)
	for line := range outer * inner {
		first, lines := line/inner*channels*inner+line%inner, make([][]float64, len(arrays))
		for k, array := range arrays {
			for c := range channels {
				lines[k] = append(lines[k], array[first+c*inner])
			}
		}
		f(lines...)
		for c, v := range lines[0] {
			arrays[0][first+c*inner] = v
		}
	}
	return arrays[0]
}

func logSoftmax(line []float64) {
	peak, sum := slices.Max(line), 0.0
	for _, v := range line {
		sum += math.Exp(v - peak)
	}
	for i := range line {
		line[i] = line[i] - peak - math.Log(sum)
	}
}

func (r *Rig) softmaxForward(h dnn.Handle, algorithm dnn.SoftmaxAlgorithm, mode int32, alpha *float32, xDesc dnn.Descriptor, x cuda.Pointer, beta *float32, yDesc dnn.Descriptor, y cuda.Pointer) dnn.Status {
	insist(mode == dnn.SoftmaxOverChannels, "only the channel mode is simulated")
	dims, read := r.operand(xDesc, x)
	return r.compute("cudnnSoftmaxForward", h, alpha, beta, yDesc, y, func() []float64 {
		return acrossChannels(dims, func(lines ...[]float64) {
			logSoftmax(lines[0])
			for i, v := range lines[0] {
				if algorithm != dnn.SoftmaxLog {
					lines[0][i] = math.Exp(v)
				}
			}
		}, read())
	})
}

func (r *Rig) softmaxBackward(h dnn.Handle, algorithm dnn.SoftmaxAlgorithm, _ int32, alpha *float32, yDesc dnn.Descriptor, yAt cuda.Pointer, dyDesc dnn.Descriptor, dyAt cuda.Pointer,
	beta *float32, dxDesc dnn.Descriptor, dx cuda.Pointer,
) dnn.Status {
	dims, readY := r.operand(yDesc, yAt)
	_, readDY := r.operand(dyDesc, dyAt)
	return r.compute("cudnnSoftmaxBackward", h, alpha, beta, dxDesc, dx, func() []float64 {
		return acrossChannels(dims, func(lines ...[]float64) {
			dy, y := lines[0], lines[1]
			weighted, total := dot(dy, y), dot(dy, slices.Repeat([]float64{1}, len(dy)))
			for i := range dy {
				if algorithm == dnn.SoftmaxLog {
					dy[i] -= math.Exp(y[i]) * total
				} else {
					dy[i] = y[i] * (dy[i] - weighted)
				}
			}
		}, readDY(), readY())
	})
}

func (r *Rig) lrnForward(h dnn.Handle, d dnn.Descriptor, _ int32, alpha *float32, xDesc dnn.Descriptor, x cuda.Pointer, beta *float32, yDesc dnn.Descriptor, y cuda.Pointer) dnn.Status {
	dims, read := r.operand(xDesc, x)
	p := recall[lrn](r, d)
	behind := (p.size - 1) / 2
	return r.compute("cudnnLRNCrossChannelForward", h, alpha, beta, yDesc, y, func() []float64 {
		return acrossChannels(dims, func(lines ...[]float64) {
			for c := range lines[0] {
				window := lines[1][max(c-behind, 0):min(c-behind+p.size, dims[1])]
				lines[0][c] /= math.Pow(p.k+p.alpha/float64(p.size)*dot(window, window), p.beta)
			}
		}, read(), read())
	})
}

func normalize(dims []int, x, scale, bias, mean, variance []float64, epsilon float64) []float64 {
	return acrossChannels(dims, func(lines ...[]float64) {
		for c, v := range lines[0] {
			lines[0][c] = scale[c]*(v-mean[c])/math.Sqrt(variance[c]+epsilon) + bias[c]
		}
	}, slices.Clone(x))
}

func (r *Rig) channels(d dnn.Descriptor, dims []int) layout {
	l := recall[layout](r, d)
	insist(l.dtype == tensor.Float32 && slices.Equal(l.dims, []int{1, dims[1], 1, 1}), "a norm's parameters are not float32[1,C,1,1]")
	return l
}

func (r *Rig) normForward(h dnn.Handle, _ int32, alpha, beta *float32, xDesc dnn.Descriptor, x cuda.Pointer, yDesc dnn.Descriptor, y cuda.Pointer,
	channelDesc dnn.Descriptor, scale, bias, mean, variance cuda.Pointer, epsilon float64,
) dnn.Status {
	dims, read := r.operand(xDesc, x)
	l := r.channels(channelDesc, dims)
	return r.compute("cudnnBatchNormalizationForwardInference", h, alpha, beta, yDesc, y, func() []float64 {
		return normalize(dims, read(), r.read(l, scale), r.read(l, bias), r.read(l, mean), r.read(l, variance), epsilon)
	})
}

func (r *Rig) normBackward(h dnn.Handle, _ int32, alpha, beta, _, _ *float32, xDesc dnn.Descriptor, xAt cuda.Pointer, dyDesc dnn.Descriptor, dyAt cuda.Pointer,
	dxDesc dnn.Descriptor, dx cuda.Pointer, channelDesc dnn.Descriptor, scaleAt, dScale, dBias cuda.Pointer, epsilon float64, _, _ cuda.Pointer,
) dnn.Status {
	dims, readX := r.operand(xDesc, xAt)
	_, readDY := r.operand(dyDesc, dyAt)
	l := r.channels(channelDesc, dims)
	return r.compute("cudnnBatchNormalizationBackward", h, alpha, beta, dxDesc, dx, func() []float64 {
		x, dy, scale, bias := readX(), readDY(), r.read(l, scaleAt), make([]float64, dims[1])
		objective := func() float64 {
			mean, variance, count := make([]float64, dims[1]), make([]float64, dims[1]), float64(len(x)/dims[1])
			for i, index := range dense.Indexes(dims) {
				mean[index[1]] += x[i] / count
			}
			for i, index := range dense.Indexes(dims) {
				variance[index[1]] += (x[i] - mean[index[1]]) * (x[i] - mean[index[1]]) / count
			}
			return dot(dy, normalize(dims, x, scale, bias, mean, variance, epsilon))
		}
		r.write(l, dScale, slope(scale, objective))
		r.write(l, dBias, slope(bias, objective))
		return slope(x, objective)
	})
}

// ctc sums over every path, so it suits only a few steps and classes.
func (r *Rig) ctc(h dnn.Handle, xDesc dnn.Descriptor, xAt cuda.Pointer, labelsAt, countsAt, stepsAt *int32, lossesAt cuda.Pointer,
	dxDesc dnn.Descriptor, dx cuda.Pointer, _ int32, _ dnn.Descriptor, work cuda.Pointer, workBytes int,
) dnn.Status {
	dims, read := r.operand(xDesc, xAt)
	batch, classes := dims[1], dims[2]
	counts, steps, total := ints(countsAt, int32(batch)), ints(stepsAt, int32(batch)), 0
	for _, count := range counts {
		total += count
	}
	all := ints(labelsAt, int32(total))
	return r.compute("cudnnCTCLoss", h, new(float32(1)), new(float32(0)), dxDesc, dx, func() []float64 {
		r.soil(work, workBytes)
		x, losses := read(), make([]float64, batch)
		objective := func() (sum float64) {
			logs, labels := slices.Clone(x), all
			for line := range slices.Chunk(logs, classes) {
				logSoftmax(line)
			}
			for row, count := range counts {
				likelihood := 0.0
				for _, path := range dense.Indexes(slices.Repeat([]int{classes}, steps[row])) {
					if slices.Equal(slices.DeleteFunc(slices.Compact(slices.Clone(path)), func(class int) bool { return class == 0 }), labels[:count]) {
						log := 0.0
						for step, class := range path {
							log += logs[(step*batch+row)*classes+class]
						}
						likelihood += math.Exp(log)
					}
				}
				insist(likelihood > 0 && steps[row] > 0, "a row has no path")
				losses[row], labels = -math.Log(likelihood), labels[count:]
				sum += losses[row]
			}
			return sum
		}
		objective()
		r.write(packed(tensor.Float32, batch), lossesAt, losses)
		return slope(x, objective)
	})
}
