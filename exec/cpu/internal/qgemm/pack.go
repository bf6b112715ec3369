package qgemm

import "github.com/onnxrun/onnxrun/exec/cpu/internal/isa"

// A packer makes panels.
type packer struct {
	*Filter
	Weights
	lanes int
	// places says where each weight of a column goes in its row of columns.
	places []int
	// columns holds a panel's weights less their zero points, a column after another.
	columns []int16
	stride  int
}

func newPacker(f *Filter, w Weights) *packer {
	channels, taps := f.in/f.groups, f.taps()
	k := &packer{Filter: f, Weights: w, lanes: f.level.Lanes(), places: make([]int, channels*taps), stride: quad * f.depth()}
	for i := range k.places {
		channel, tap := i/taps, i%taps
		k.places[i] = tap/f.run*roundUp(f.runBytes(), quad) + tap%f.run*channels + channel
	}
	_, vectors := tileShape(f.level)
	k.columns = make([]int16, vectors*k.lanes*k.stride)
	return k
}

// load fills columns, and notes their totals.
func (k *packer) load(first, width int) {
	clear(k.columns)
	columnStep, step := len(k.places), 1
	if k.InputMajor {
		columnStep, step = 1, k.out
	}
	for j := range width {
		flip, zero := byte(0), perChannel(k.Zero, first+j, 0)
		if k.Signed {
			flip, zero = 0x80, zero+0x80
		}
		var total int32
		from, to := k.Data[(first+j)*columnStep:], k.columns[j*k.stride:]
		for i, place := range k.places {
			w := int32(from[i*step]^flip) - zero
			to[place], total = int16(w), total+w
		}
		k.totals[first+j] = total
	}
}

func (k *packer) panel(first, width int) panel {
	vectors := ceilDiv(width, k.lanes)
	k.load(first, width)
	if k.channelwise {
		width = vectors * k.lanes
		weights := make([]int32, k.taps()*width)
		for i := range weights {
			weights[i] = int32(k.columns[i%width*k.stride+k.places[i/width]])
		}
		return panel{method: depthwise, vectors: vectors, weights: bytesOf(weights)}
	}
	if k.level == isa.AVX2 {
		// Pairing saves a fifth of the work, unless its tighter limit leaves as much in remainders.
		if p := k.split(paired, vectors); len(p.remainders)-vectors <= vectors*k.depth()/5 {
			return p
		}
		k.load(first, width)
	}
	return k.split(dot, vectors)
}

// split empties columns into a panel.
func (k *packer) split(method, vectors int) panel {
	depth, width, together := k.depth(), vectors*k.lanes, 1
	if method == paired {
		together = 2
	}
	p := panel{method: method, vectors: vectors, weights: make([]byte, depth*width*quad)}
	left := make([]bool, depth) // whether a quad has a remainder in the current vector
	for v := range vectors {
		for j := v * k.lanes; j < (v+1)*k.lanes; j++ {
			column := k.columns[j*k.stride:]
			for i := 0; i < depth; i += together {
				k.take(p.weights[(i*width+j)*quad:], width*quad, column[i*quad:], left[i:i+together])
			}
		}
		count := len(p.remainders)
		p.remainders = append(p.remainders, 0)
		for i := range left {
			for left[i] {
				left[i], p.remainders = false, append(p.remainders, i)
				p.remainders[count]++
				for j := v * k.lanes; j < (v+1)*k.lanes; j++ {
					var part [quad]byte
					k.take(part[:], 0, k.columns[j*k.stride+i*quad:], left[i:i+1])
					p.weights = append(p.weights, part[:]...)
				}
			}
		}
	}
	return p
}

// take moves as much of len(left) quads as the level can multiply exactly, and sets left for those
// that still hold something. The quads are stride bytes apart in to.
func (k *packer) take(to []byte, stride int, from []int16, left []bool) {
	const limit = 128 // 255 × 128 is the most that fits in an int16
	for half := 0; half < quad; half += 2 {
		below, above := int16(-limit), int16(limit)
		for i := range left {
			ws, parts := from[i*quad+half:][:2], to[i*stride+half:][:2]
			for j, w := range ws {
				part := max(below, min(w, above, limit-1))
				if k.level == isa.AVX2 {
					below, above = below-min(part, 0), above-max(part, 0)
				}
				if parts[j], ws[j] = byte(part), w-part; w != part {
					left[i] = true
				}
			}
		}
	}
}
