package host

import (
	"github.com/onnxrun/onnxrun/exec/cpu/internal/vector"
	"github.com/onnxrun/onnxrun/internal/backend"
	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/ops/pool"
	"github.com/onnxrun/onnxrun/internal/ops/reduce"
)

func init() {
	binds(bindReduce)
	binds(func(s site, _ *pool.GlobalAveragePool) *backend.Launch {
		return bindRange(s, vector.Mean, 2, s.in[0].Rank())
	})
	binds(func(s site, _ *pool.GlobalMaxPool) *backend.Launch {
		return bindRange(s, vector.Maximum, 2, s.in[0].Rank())
	})
}

var reducers = map[string]vector.Reducer{
	"ReduceSum": vector.Sum, "ReduceSumSquare": vector.SumSquares, "ReduceMean": vector.Mean,
	"ReduceMax": vector.Maximum, "ReduceMin": vector.Minimum,
}

func bindReduce(s site, op *reduce.Reduce) *backend.Launch {
	reducer, ok := reducers[s.operator]
	axes, known := op.Axes(s.in)
	if !ok || !known || len(axes) == 0 || axes[len(axes)-1]-axes[0] != len(axes)-1 {
		return nil
	}
	return bindRange(s, reducer, axes[0], axes[0]+len(axes))
}

// bindRange binds a reduction over the axes from first up to end.
func bindRange(s site, reducer vector.Reducer, first, end int) *backend.Launch {
	x := s.in[0].Dims()
	if !s.isFloat32(0) || dense.Count(x) == 0 {
		return nil
	}
	plan := vector.PlanReduce(s.level, reducer, dense.Count(x[:first]), dense.Count(x[first:end]), dense.Count(x[end:]))
	return launch("reduce", plan.Scratch(s.team.Size()), func(a *backend.Args) {
		plan.Run(s.team, output(a, 0), input(a, 0), scratch(a))
	})
}
