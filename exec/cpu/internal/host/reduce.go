package host

import (
	"math"
	"slices"

	"github.com/onnxrun/onnxrun/exec/cpu/internal/lines"
	"github.com/onnxrun/onnxrun/exec/cpu/internal/strided"
	"github.com/onnxrun/onnxrun/exec/cpu/internal/vector"
	"github.com/onnxrun/onnxrun/internal/backend"
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/ops/pool"
	"github.com/onnxrun/onnxrun/internal/ops/reduce"
	"github.com/onnxrun/onnxrun/tensor"
)

func init() {
	binds(bindReduce)
	binds(func(s site, _ *pool.GlobalAveragePool) *backend.Launch { return bindGlobalPool(s, vector.Mean) })
	binds(func(s site, _ *pool.GlobalMaxPool) *backend.Launch { return bindGlobalPool(s, vector.Maximum) })
}

// reducer is a reduction that package vector does, but for a last step.
type reducer struct {
	vector.Reducer
	finish func(float64) float64 // may be nil
}

var reducers = map[string]reducer{
	"ReduceSum": {vector.Sum, nil}, "ReduceSumSquare": {vector.SumSquares, nil}, "ReduceMean": {vector.Mean, nil},
	"ReduceMax": {vector.Maximum, nil}, "ReduceMin": {vector.Minimum, nil},
	"ReduceL2": {vector.SumSquares, math.Sqrt}, "ReduceLogSum": {vector.Sum, math.Log},
}

func bindGlobalPool(s site, kind vector.Reducer) *backend.Launch {
	if !s.isFloat32(0) || s.in[0].Shape.Count().Is(0) {
		return nil
	}
	return bindVectorReduce(s, reducer{Reducer: kind}, dense.Iota(s.in[0].Rank())[2:])
}

func bindReduce(s site, op *reduce.Reduce) *backend.Launch {
	axes, known := op.Axes(s.in)
	if x := s.in[0]; !known || x.Shape.Count().Is(0) || x.DType == tensor.Uint64 {
		return nil
	}
	if r, ok := reducers[s.operator]; ok && s.isFloat32(0) {
		return bindVectorReduce(s, r, axes)
	}
	return bindLineReduce(s, op, axes)
}

func bindVectorReduce(s site, r reducer, axes []int) *backend.Launch {
	plan := vector.PlanReduceAxes(s.level, r.Reducer, s.in[0].Dims(), axes)
	return launch("reduce", plan.Scratch(s.team.Size()), func(a *backend.Args) {
		y := output(a, 0)
		plan.Run(s.team, y, input(a, 0), scratch(a))
		for i := 0; r.finish != nil && i < len(y); i++ {
			y[i] = float32(r.finish(float64(y[i])))
		}
	})
}

// bindLineReduce moves the reduced axes to the end, and takes a row at a time.
func bindLineReduce(s site, op *reduce.Reduce, axes []int) *backend.Launch {
	x, dtype, rows := s.in[0].Dims(), s.in[0].DType, dense.Count(s.out[0].Dims())
	var plan *lines.Plan
	if f := op.OnFloats(dtype); f != nil {
		plan = lines.PlanReduce(dtype, rows, dense.Count(x)/rows, f)
	} else {
		plan = lines.PlanReduce(dtype, rows, dense.Count(x)/rows, op.OnInts())
	}
	l := bindLines(s, "typed reduce", plan, 0, none)
	perm := append(slices.DeleteFunc(dense.Iota(len(x)), func(axis int) bool { return slices.Contains(axes, axis) }), axes...)
	if slices.IsSorted(perm) {
		return l
	}
	transpose := strided.PlanCopy(s.level, dtype.Size(), dense.Permute(x, perm), strided.View{}, strided.View{Strides: dense.Permute(dense.Strides(x), perm)})
	own := l.Scratch
	l.Scratch += dense.ByteSize(dtype, x)
	l.Run = func(a *backend.Args) error {
		transpose.Run(s.team, a.Scratch.Bytes[own:], dense.Bytes(a.In[0]))
		plan.Run(s.team, dense.Bytes(a.Out[0]), nil, a.Scratch.Bytes[own:], a.Scratch.Bytes)
		return nil
	}
	return l
}
