package conv

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onnxrun/onnxrun/exec/cpu/internal/act"
	"github.com/onnxrun/onnxrun/exec/cpu/internal/gemm"
	"github.com/onnxrun/onnxrun/exec/cpu/internal/isa"
	"github.com/onnxrun/onnxrun/exec/cpu/internal/kerneltest"
	"github.com/onnxrun/onnxrun/exec/cpu/internal/workers"
)

// BenchmarkLayers reports the fastest run, in the FLOPs of the direct algorithm.
func BenchmarkLayers(b *testing.B) {
	for _, l := range []struct {
		name                                  string
		side, in, out, groups, kernel, stride int
	}{
		{"resnet", 224, 3, 64, 1, 7, 2}, {"resnet", 56, 64, 64, 1, 3, 1}, {"resnet", 28, 128, 128, 1, 3, 1},
		{"resnet", 14, 256, 256, 1, 3, 1}, {"resnet", 7, 512, 512, 1, 3, 1}, {"resnet", 56, 128, 128, 1, 3, 2},
		{"resnet", 14, 512, 512, 1, 3, 2}, {"resnet", 28, 512, 1024, 1, 1, 2},
		{"mobilenet", 224, 3, 32, 1, 3, 2}, {"mobilenet", 112, 32, 32, 32, 3, 1}, {"mobilenet", 112, 96, 96, 96, 3, 2},
		{"mobilenet", 56, 144, 144, 144, 3, 1}, {"mobilenet", 14, 384, 384, 384, 3, 1}, {"mobilenet", 7, 1152, 1152, 1152, 5, 1},
		{"convnext", 56, 96, 96, 96, 7, 1}, {"resnext", 56, 128, 128, 32, 3, 1}, {"resnext", 28, 256, 256, 32, 3, 1},
		{"resnext", 14, 512, 512, 32, 3, 1}, {"unet", 128, 32, 32, 1, 3, 1}, {"unet", 128, 16, 16, 1, 3, 1},
	} {
		b.Run(fmt.Sprintf("%s/%dx%d-%d/g%dk%ds%d", l.name, l.side, l.in, l.out, l.groups, l.kernel, l.stride), func(b *testing.B) {
			p := newProblem(b,
				Params{In: l.in, Out: l.out, Groups: l.groups, Kernel: ints{l.kernel, l.kernel}, Stride: ints{l.stride, l.stride}},
				Shape{Size: ints{l.side, l.side}, Pads: slices.Repeat(ints{l.kernel / 2}, 4)})
			p.SizeHint = p.outSize()
			team, pixels := workers.NewTeam(0), product(p.outSize())
			plan, err := p.pack(b, isa.Best()).Plan(p.shape, team.Size())
			require.NoError(b, err)
			out := gemm.Output{Data: kerneltest.Floats(b, pixels*l.out), Stride: l.out, Bias: kerneltest.Random(b, 3, l.out), Act: act.Relu()}
			scratch, best := kerneltest.Floats(b, plan.Scratch()), time.Hour
			for b.Loop() {
				start := time.Now()
				plan.Run(team, &out, p.x, scratch)
				best = min(best, time.Since(start))
			}
			b.ReportMetric(2*float64(pixels*len(p.weights))/float64(best), "GFLOP/s")
		})
	}
}

func BenchmarkPack(b *testing.B) {
	for name, stride := range map[string]int{"winograd": 1, "direct": 2} {
		b.Run(name, func(b *testing.B) {
			p := newProblem(b, Params{In: 256, Out: 256, Kernel: k3, Stride: ints{stride, stride}}, Shape{Size: k3})
			buf := kerneltest.Floats(b, 4*len(p.weights))
			b.SetBytes(int64(4 * len(p.weights)))
			for b.Loop() {
				_, err := Pack(isa.Best(), p.Params, p.weights, func(n int) []float32 { return buf[:n] })
				require.NoError(b, err)
			}
		})
	}
}
