package tensor

import (
	"errors"
	"fmt"
)

// Value is a [*Tensor], a [Sequence], a [*Map] or an [Optional].
type Value interface {
	// String describes the value's type and shape, but not its contents.
	String() string
	sealed()
}

func (*Tensor) sealed()  {}
func (Sequence) sealed() {}
func (*Map) sealed()     {}
func (Optional) sealed() {}

// Sequence is an ordered list of values of one type, whose shapes may differ.
type Sequence []Value

func (s Sequence) String() string { return fmt.Sprintf("sequence of %d", len(s)) }

// Optional is a value that may be absent.
type Optional struct {
	Value Value // nil when absent
}

func (o Optional) String() string {
	if o.Value == nil {
		return "empty optional"
	}
	return fmt.Sprintf("optional %v", o.Value)
}

// Map pairs integer or string keys with scalars.
type Map struct{ keys, values *Tensor }

// NewMap pairs the elements of two vectors of one length, without copying them.
func NewMap(keys, values *Tensor) (*Map, error) {
	if keys == nil || values == nil {
		return nil, errors.New("a map needs keys and values")
	}
	if len(keys.Shape()) != 1 || len(values.Shape()) != 1 || keys.Len() != values.Len() {
		return nil, fmt.Errorf("a map needs two vectors of one length, got %v and %v", keys, values)
	}
	switch keys.DType() {
	case String, Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64:
		return &Map{keys, values}, nil
	default:
		return nil, fmt.Errorf("a map's keys are integers or strings, got %v", keys.DType())
	}
}

// Keys returns the vector of keys.
func (m *Map) Keys() *Tensor { return m.keys }

// Values returns the vector of values, in the order of the keys.
func (m *Map) Values() *Tensor { return m.values }

func (m *Map) String() string {
	return fmt.Sprintf("map of %d from %v to %v", m.keys.Len(), m.keys.DType(), m.values.DType())
}
