package onnxrun

import "github.com/onnxrun/onnxrun/internal/engine"

// WithNestingLimit sets how deep a model's subgraphs, function calls and types
// may go. A deeper model fails with [ErrLimit]. The default is 64.
func WithNestingLimit(depth int) Option {
	return option(func(o *engine.Options) { o.Limits.Nesting = depth })
}

// WithNodeLimit sets how many nodes a model may have once its functions are
// expanded. A larger model fails with [ErrLimit]. The default is 1,048,576.
func WithNodeLimit(nodes int) Option {
	return option(func(o *engine.Options) { o.Limits.Nodes = nodes })
}

// WithRankLimit lowers the most dimensions that a tensor may have from the
// default, 64. A run that meets more fails with [ErrLimit].
func WithRankLimit(rank int) Option {
	return option(func(o *engine.Options) { o.Limits.Rank = rank })
}
