package dense

import (
	"iter"

	"github.com/onnxrun/onnxrun/tensor"
)

// Count returns the number of elements in a shape.
func Count(shape []int) int {
	n := 1
	for _, d := range shape {
		n *= d
	}
	return n
}

// Split returns the element counts before, along and after an axis.
func Split(shape []int, axis int) (outer, along, inner int) {
	return Count(shape[:axis]), shape[axis], Count(shape[axis+1:])
}

// Strides returns the row-major strides of a shape, in elements.
func Strides(shape []int) []int {
	strides := make([]int, len(shape))
	step := 1
	for i := len(shape) - 1; i >= 0; i-- {
		strides[i] = step
		step *= shape[i]
	}
	return strides
}

// BroadcastStrides returns the strides that read shape as if it had been
// broadcast to the given rank: zero along every axis that is missing or 1.
func BroadcastStrides(shape []int, rank int) []int {
	strides := make([]int, rank)
	for i, stride := range Strides(shape) {
		if shape[i] != 1 {
			strides[rank-len(shape)+i] = stride
		}
	}
	return strides
}

// Offset returns the dot product of an index and strides.
func Offset(index, strides []int) int {
	offset := 0
	for i, stride := range strides {
		offset += index[i] * stride
	}
	return offset
}

// Indexes yields each position in a shape in row-major order, flat and by
// axis. The slice is reused, and must not be changed.
func Indexes(shape []int) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		index := make([]int, len(shape))
		for flat := range Count(shape) {
			if !yield(flat, index) {
				return
			}
			for axis := len(shape) - 1; axis >= 0; axis-- {
				if index[axis]++; index[axis] < shape[axis] {
					break
				}
				index[axis] = 0
			}
		}
	}
}

// Gather fills dst, of any element type, from a strided view of src: the
// element at an index of shape comes from start + Offset(index, strides).
func Gather(dst, src *tensor.Tensor, shape, strides []int, start int) {
	if Count(shape) == 0 {
		return
	}
	shape, strides = coalesce(shape, strides)
	last := len(shape) - 1
	n, step := shape[last], strides[last]
	for row, index := range Indexes(shape[:last]) {
		to, from := row*n, start+Offset(index, strides[:last])
		switch {
		case step == 1:
			Copy(dst, to, src, from, n)
		case step == 0:
			Fill(dst, to, src, from, n)
		case src.DType().Size() == 4:
			out, in := Slice[uint32](dst)[to:to+n], Slice[uint32](src)
			for i := range out {
				out[i] = in[from+i*step]
			}
		default:
			for i := range n {
				Copy(dst, to+i, src, from+i*step, 1)
			}
		}
	}
}

// coalesce returns the same view in the fewest axes, and at least one.
func coalesce(shape, strides []int) (sizes, steps []int) {
	sizes, steps = []int{1}, []int{1}
	for axis, n := range shape {
		switch last := len(sizes) - 1; {
		case n == 1:
		case sizes[last] == 1 || steps[last] == n*strides[axis]:
			sizes[last], steps[last] = sizes[last]*n, strides[axis]
		default:
			sizes, steps = append(sizes, n), append(steps, strides[axis])
		}
	}
	return sizes, steps
}

// Fill sets n elements of dst, starting at index to, to the element of src at
// index from.
func Fill(dst *tensor.Tensor, to int, src *tensor.Tensor, from, n int) {
	if n > 0 {
		Copy(dst, to, src, from, 1)
	}
	for done := 1; done < n; done *= 2 {
		Copy(dst, to+done, dst, to, min(done, n-done))
	}
}

// Broadcast returns t expanded to a shape: t itself if it has as many
// elements, and a copy otherwise. A nil tensor gives nil.
func Broadcast(t *tensor.Tensor, shape []int) *tensor.Tensor {
	if t == nil || t.Len() == Count(shape) {
		return t
	}
	out := New(t.DType(), shape...)
	Gather(out, t, shape, BroadcastStrides(t.Shape(), len(shape)), 0)
	return out
}

// Permute returns the elements of xs in the order that perm gives.
func Permute[S ~[]E, E any](xs S, perm []int) S {
	out := make(S, len(perm))
	for i, p := range perm {
		out[i] = xs[p]
	}
	return out
}

// Transpose returns a copy of t with its axes in the order that perm gives.
func Transpose(t *tensor.Tensor, perm ...int) *tensor.Tensor {
	out := New(t.DType(), Permute(t.Shape(), perm)...)
	Gather(out, t, out.Shape(), Permute(Strides(t.Shape()), perm), 0)
	return out
}

// Invert returns the order that undoes perm.
func Invert(perm []int) []int {
	inverse := make([]int, len(perm))
	for i, p := range perm {
		inverse[p] = i
	}
	return inverse
}

// Iota returns the integers from 0 up to n.
func Iota(n int) []int {
	ints := make([]int, n)
	for i := range ints {
		ints[i] = i
	}
	return ints
}
