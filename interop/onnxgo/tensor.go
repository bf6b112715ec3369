package onnxgo

import (
	"errors"
	"fmt"
	"reflect"

	gorgonia "gorgonia.org/tensor"

	"github.com/onnxrun/onnxrun/tensor"
)

// A bridge carries tensors of one element type across, without a copy.
type bridge struct {
	ours   tensor.DType
	theirs gorgonia.Dtype
	wrap   func(data any, shape []int) (*tensor.Tensor, error)
	unwrap func(tensor.Value) (any, error)
}

func bridgeOf[T tensor.Element](ours tensor.DType, theirs gorgonia.Dtype) bridge {
	return bridge{ours, theirs,
		func(data any, shape []int) (*tensor.Tensor, error) { return tensor.New(data.([]T), shape...) },
		func(v tensor.Value) (any, error) { return tensor.Data[T](v) },
	}
}

var bridges = []bridge{
	bridgeOf[float32](tensor.Float32, gorgonia.Float32), bridgeOf[float64](tensor.Float64, gorgonia.Float64),
	bridgeOf[int8](tensor.Int8, gorgonia.Int8), bridgeOf[uint8](tensor.Uint8, gorgonia.Uint8),
	bridgeOf[int16](tensor.Int16, gorgonia.Int16), bridgeOf[uint16](tensor.Uint16, gorgonia.Uint16),
	bridgeOf[int32](tensor.Int32, gorgonia.Int32), bridgeOf[uint32](tensor.Uint32, gorgonia.Uint32),
	bridgeOf[int64](tensor.Int64, gorgonia.Int64), bridgeOf[uint64](tensor.Uint64, gorgonia.Uint64),
	bridgeOf[complex64](tensor.Complex64, gorgonia.Complex64), bridgeOf[complex128](tensor.Complex128, gorgonia.Complex128),
	bridgeOf[bool](tensor.Bool, gorgonia.Bool), bridgeOf[string](tensor.String, gorgonia.String),
}

// fromGorgonia converts the elements to the wanted type, if one is given.
func fromGorgonia(t gorgonia.Tensor, want gorgonia.Dtype) (_ *tensor.Tensor, err error) {
	if t == nil {
		return nil, errors.New("it has no tensor")
	}
	if t.DataOrder().IsColMajor() {
		return nil, errors.New("the tensor is column-major, want row-major")
	}
	t = gorgonia.Materialize(t) // slices and transposes are views
	data := t.Data()
	if reflect.TypeOf(data).Kind() != reflect.Slice { // Gorgonia gives a lone element bare
		data = reflect.Append(reflect.Zero(reflect.SliceOf(t.Dtype().Type)), reflect.ValueOf(data)).Interface()
	}
	if want.Type == nil {
		want = t.Dtype()
	} else if want != t.Dtype() {
		if data, err = convert(reflect.ValueOf(data), want.Type); err != nil {
			return nil, err
		}
	}
	for _, b := range bridges {
		if b.theirs == want {
			return b.wrap(data, t.Shape())
		}
	}
	return nil, fmt.Errorf("ONNX has no element type %v", want)
}

// convert changes the type of a slice of numbers, if that changes none of them.
func convert(list reflect.Value, to reflect.Type) (any, error) {
	from, float := list.Type().Elem(), reflect.TypeFor[float64]()
	if !from.ConvertibleTo(float) || !to.ConvertibleTo(float) {
		return nil, fmt.Errorf("wrong type: got %v, want %v", from, to)
	}
	converted := reflect.MakeSlice(reflect.SliceOf(to), list.Len(), list.Len())
	for i := range list.Len() {
		x := list.Index(i)
		y := x.Convert(to)
		if !y.Convert(from).Equal(x) || !y.Convert(float).Equal(x.Convert(float)) { // the way back hides a change of sign
			return nil, fmt.Errorf("wrong type: got %v, want %v, which cannot hold element %d (%v)", from, to, i, x)
		}
		converted.Index(i).Set(y)
	}
	return converted.Interface(), nil
}

func toGorgonia(v tensor.Value) (gorgonia.Tensor, error) {
	t, ok := v.(*tensor.Tensor)
	for _, b := range bridges {
		if !ok || b.ours != t.DType() {
			continue
		}
		data, err := b.unwrap(t)
		switch {
		case err != nil:
			return nil, err
		case len(t.Shape()) == 0:
			return gorgonia.New(gorgonia.FromScalar(reflect.ValueOf(data).Index(0).Interface())), nil
		case t.Len() == 0:
			return gorgonia.New(gorgonia.WithShape(t.Shape()...), gorgonia.Of(b.theirs)), nil
		}
		return gorgonia.New(gorgonia.WithShape(t.Shape()...), gorgonia.WithBacking(data)), nil
	}
	return nil, fmt.Errorf("a Gorgonia tensor cannot hold %v", v)
}
