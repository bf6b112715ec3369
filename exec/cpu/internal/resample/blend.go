// Package resample makes each pixel of a float32 image a weighted sum of another's: interpolated resizing, sampling at
// a grid, and the pooling of regions.
//
// A plan holds its operands while it runs, so it serves one goroutine at a time.
package resample

//go:generate go run -C ../_asm ./resample

// blendArgs asks for dst to be a weighted sum of rows of src, which are as long as dst and must lie within src.
type blendArgs struct {
	dst, src []float32
	rows     []int
	weights  []float32
}

func blendGeneric(p *blendArgs) {
	clear(p.dst)
	for k, row := range p.rows {
		weight := p.weights[k]
		for i, x := range p.src[row*len(p.dst):][:len(p.dst)] {
			p.dst[i] += weight * x
		}
	}
}
