package dnn

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/onnxrun/onnxrun/internal/dense"
)

// Objects builds descriptors and owns them. After a failure, which stays in Err,
// its methods do nothing.
type Objects struct {
	*Library
	Err   error
	owned []func()
}

// Close destroys the descriptors, the newest first.
func (o *Objects) Close() {
	for _, destroy := range slices.Backward(o.owned) {
		destroy()
	}
	o.owned = nil
}

// Try makes a call unless an earlier one has failed.
func (o *Objects) Try(what string, call func() Status) {
	if o.Err == nil {
		o.Err = o.Check(what, call())
	}
}

func (o *Objects) own(what string, create func(*Descriptor) Status, destroy func(Descriptor) Status, set func(Descriptor) Status) (d Descriptor) {
	if o.Try(what, func() Status { return create(&d) }); o.Err == nil {
		o.owned = append(o.owned, func() { destroy(d) })
	}
	o.Try(what, func() Status { return set(d) })
	return d
}

// ints converts sizes to C ints, and refuses those that do not fit.
func (o *Objects) ints(sizes ...int) []int32 {
	narrow := make([]int32, len(sizes))
	for i, size := range sizes {
		if narrow[i] = int32(size); size > math.MaxInt32 && o.Err == nil {
			o.Err = &Error{NotSupported, fmt.Sprintf("cuDNN takes sizes of 32 bits, and %d has more", size)}
		}
	}
	return narrow
}

// Tensor describes a row-major tensor.
func (o *Objects) Tensor(t DataType, dims ...int) Descriptor {
	return o.Strided(t, dims, dense.Strides(dims))
}

// Strided describes a tensor whose strides, in elements, are given.
func (o *Objects) Strided(t DataType, dims, strides []int) Descriptor {
	o.ints(dense.Count(dims))
	cDims, cStrides := o.ints(dims...), o.ints(strides...)
	return o.own("describing a tensor", o.CreateTensorDescriptor, o.DestroyTensorDescriptor, func(d Descriptor) Status {
		return o.SetTensorNdDescriptor(d, t, int32(len(dims)), &cDims[0], &cStrides[0])
	})
}

// Pooling describes a window that has the same padding at both ends of an axis.
func (o *Objects) Pooling(mode PoolingMode, kernel, pads, strides []int) Descriptor {
	cKernel, cPads, cStrides := o.ints(kernel...), o.ints(pads...), o.ints(strides...)
	return o.own("describing a pool", o.CreatePoolingDescriptor, o.DestroyPoolingDescriptor, func(d Descriptor) Status {
		return o.SetPoolingNdDescriptor(d, mode, PropagateNaN, int32(len(kernel)), &cKernel[0], &cPads[0], &cStrides[0])
	})
}

// PooledDims returns the shape that cuDNN gives a pool's result.
func (o *Objects) PooledDims(pooling, x Descriptor, rank int) []int {
	narrow := make([]int32, rank)
	o.Try("sizing a pool", func() Status { return o.GetPoolingNdForwardOutputDim(pooling, x, int32(rank), &narrow[0]) })
	dims := make([]int, rank)
	for i, size := range narrow {
		dims[i] = int(size)
	}
	return dims
}

// LRN describes a local response normalisation. As in ONNX, alpha is divided by size.
func (o *Objects) LRN(size int, alpha, beta, bias float64) Descriptor {
	cSize := o.ints(size)[0]
	return o.own("describing LRN", o.CreateLRNDescriptor, o.DestroyLRNDescriptor, func(d Descriptor) Status {
		return o.SetLRNDescriptor(d, uint32(cSize), alpha, beta, bias)
	})
}

// MostLabels is the longest row of labels that CTC takes.
const MostLabels = 255

// CTC describes a loss that takes logits, and whose blank is class 0.
func (o *Objects) CTC() Descriptor {
	return o.own("describing a CTC loss", o.CreateCTCLossDescriptor, o.DestroyCTCLossDescriptor, func(d Descriptor) Status {
		return o.SetCTCLossDescriptor(d, Float, CTCOfLogits, zeroOutOfBounds, MostLabels)
	})
}

// setting is an attribute of one of the graph API's descriptors.
type setting struct {
	name   Attribute
	t      ValueType
	count  int
	values unsafe.Pointer
}

func with[T any](name Attribute, t ValueType, values ...T) setting {
	return setting{name, t, len(values), unsafe.Pointer(unsafe.SliceData(values))}
}

// blank returns a descriptor of the graph API for cuDNN to fill in.
func (o *Objects) blank(kind Kind) Descriptor {
	create := func(d *Descriptor) Status { return o.BackendCreateDescriptor(kind, d) }
	return o.own("creating a descriptor", create, o.BackendDestroyDescriptor, func(Descriptor) Status { return 0 })
}

// build returns a finalised descriptor. A setting with no values is left out.
func (o *Objects) build(what string, kind Kind, settings ...setting) Descriptor {
	d := o.blank(kind)
	for _, s := range settings {
		if s.count > 0 {
			o.Try(what, func() Status { return o.BackendSetAttribute(d, s.name, s.t, s.count, s.values) })
		}
	}
	o.Try(what, func() Status { return o.BackendFinalize(d) })
	return d
}

// get reads an attribute into room, and returns the part that was filled.
func get[T any](o *Objects, d Descriptor, name Attribute, t ValueType, room ...T) []T {
	var count int
	o.Try("reading an attribute", func() Status {
		return o.BackendGetAttribute(d, name, t, len(room), &count, unsafe.Pointer(unsafe.SliceData(room)))
	})
	return room[:min(count, len(room))]
}

func getInt(o *Objects, d Descriptor, name Attribute) int {
	value := []int{0}
	get(o, d, name, typeInt64, value...)
	return value[0]
}
