package gpu

import (
	"github.com/onnxrun/onnxrun/internal/backend"
	"github.com/onnxrun/onnxrun/internal/fuse"
	"github.com/onnxrun/onnxrun/internal/gpu/kernel"
	"github.com/onnxrun/onnxrun/internal/graph"
	"github.com/onnxrun/onnxrun/internal/rewrite"
)

func ownClaims(*graph.Node) bool { return false }

func (a *Accelerator) compileOwn(*graph.Node) backend.Kernel { return nil }

// ReadsOnHost implements backend.Accelerator.
func (a *Accelerator) ReadsOnHost(*graph.Node, int) bool { return false }

// Rewrite implements backend.Device.
func (a *Accelerator) Rewrite(g *graph.Graph) error {
	return rewrite.Apply(g, a.config.Logger, fuse.Convolutions(ownClaims, false), fuse.Products(ownClaims))
}

// Sources returns every variant of our own kernels, for checks that compile
// them all. Of the elementwise chains, which are endless, it returns enough to
// cover each operator and type.
func Sources(kernel.Dialect) []kernel.Source { return nil }
