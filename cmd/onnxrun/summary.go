package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/tensor"
)

// How much of a value its summary shows.
const (
	shownElements = 10
	shownLargest  = 5
	shownItems    = 3
)

// summary describes a value. Which fields it has depends on the kind.
type summary struct {
	Name  string `json:"name,omitzero"`
	Type  string `json:"type"`
	DType string `json:"dtype,omitzero"`
	Shape []int  `json:"shape,omitzero"`
	*statistics
	Data []any `json:"data,omitzero"` // row-major

	Items  []summary `json:"items,omitzero"` // of a sequence or an optional
	Keys   *summary  `json:"keys,omitzero"`
	Values *summary  `json:"values,omitzero"`

	tensor *tensor.Tensor
}

// statistics are of a real tensor's finite elements, and zero if there are none.
type statistics struct {
	Min      float64 `json:"min"`
	Max      float64 `json:"max"`
	Mean     float64 `json:"mean"`
	NaN      int     `json:"nan"`
	Infinite int     `json:"infinite"`

	finite int
}

func summarize(v tensor.Value, withData bool) summary {
	s := summary{Type: v.String()}
	switch v := v.(type) {
	case *tensor.Tensor:
		s.tensor, s.DType, s.Shape = v, v.DType().String(), append([]int{}, v.Shape()...)
		if v.Len() > 0 && !(dense.Text | dense.Complex | dense.Bool).Has(v.DType()) {
			s.statistics = measure(v)
		}
		if withData {
			s.Data = jsonElements(v)
		}
	case tensor.Sequence:
		s.Items = make([]summary, len(v))
		for i, item := range v {
			s.Items[i] = summarize(item, withData)
		}
	case tensor.Optional:
		if s.Items = []summary{}; v.Value != nil {
			s.Items = append(s.Items, summarize(v.Value, withData))
		}
	case *tensor.Map:
		s.Keys, s.Values = new(summarize(v.Keys(), withData)), new(summarize(v.Values(), withData))
	}
	return s
}

// measure converts a piece at a time, so that a large output is never copied.
func measure(t *tensor.Tensor) *statistics {
	s := &statistics{Min: math.Inf(1), Max: math.Inf(-1)}
	size, share := t.DType().Size(), 1/float64(t.Len()) // a sum of shares cannot overflow
	for bytes := range slices.Chunk(dense.Bytes(t), 4096*size) {
		piece, _ := tensor.FromBytes(t.DType(), bytes, len(bytes)/size) // whole elements cannot fail
		for _, x := range dense.Float64s(piece) {
			switch {
			case math.IsNaN(x):
				s.NaN++
			case math.IsInf(x, 0):
				s.Infinite++
			default:
				s.Min, s.Max, s.Mean = min(s.Min, x), max(s.Max, x), s.Mean+x*share
			}
		}
	}
	if s.finite = t.Len() - s.NaN - s.Infinite; s.finite == 0 {
		s.Min, s.Max = 0, 0
	} else {
		s.Mean = max(s.Min, min(s.Max, s.Mean/(share*float64(s.finite))))
	}
	return s
}

// jsonElements gives as strings the elements that JSON has no number for.
func jsonElements(t *tensor.Tensor) []any {
	elements := make([]any, t.Len())
	for i := range elements {
		if t.DType() == tensor.String {
			elements[i] = dense.Strings(t)[i]
		} else if text := dense.Sprint(t, i); json.Valid([]byte(text)) {
			elements[i] = json.RawMessage(text)
		} else {
			elements[i] = text
		}
	}
	return elements
}

func (s summary) print(p page, label, indent string) {
	p.row(indent + label + ": " + s.Type)
	indent += "  "
	switch {
	case s.Keys != nil:
		p.row(indent + listed(s.Keys.tensor.Len(), func(i int) string { return brief(s.Keys.tensor, i) + ": " + brief(s.Values.tensor, i) }))
	case s.tensor != nil && s.tensor.Len() > 0:
		s.printElements(p, indent)
	}
	for i, item := range s.Items[:min(len(s.Items), shownItems)] {
		item.print(p, fmt.Sprintf("[%d]", i), indent)
	}
	if rest := len(s.Items) - shownItems; rest > 0 {
		p.row(fmt.Sprintf("%sand %d more", indent, rest))
	}
}

func (s summary) printElements(p page, indent string) {
	t := s.tensor
	p.row(indent+"values", listed(t.Len(), func(i int) string { return brief(t, i) }))
	if s.statistics == nil || t.Len() == 1 {
		return
	}
	if s.finite > 0 {
		p.row(indent+"range", fmt.Sprintf("%.5g to %.5g, mean %.5g", s.Min, s.Max, s.Mean))
	}
	if s.finite < t.Len() {
		p.row(indent+"not finite", fmt.Sprintf("%d NaN, %d infinite", s.NaN, s.Infinite))
	}
	// One row of floats is likely to be a classifier's scores.
	if dense.IsFloat(t.DType()) && t.Len() > shownLargest && slices.Max(t.Shape()) == t.Len() {
		top := largest(dense.Float64s(t))
		p.row(indent+"largest", listed(len(top), func(i int) string { return fmt.Sprintf("[%d] %s", top[i], brief(t, top[i])) }))
	}
}

// largest returns the positions of the few greatest values, in falling order.
func largest(xs []float64) []int {
	var top []int
	for i, x := range xs {
		at := len(top)
		for at > 0 && cmp.Less(xs[top[at-1]], x) {
			at--
		}
		if at < shownLargest {
			top = slices.Insert(top, at, i)[:min(len(top)+1, shownLargest)]
		}
	}
	return top
}

// listed joins the first few of n items.
func listed(n int, item func(i int) string) string {
	var items []string
	for i := range min(n, shownElements) {
		items = append(items, item(i))
	}
	if n > shownElements {
		items = append(items, "...")
	}
	return strings.Join(items, ", ")
}

// brief returns an element, rounded if it is a float.
func brief(t *tensor.Tensor, i int) string {
	if !dense.IsFloat(t.DType()) {
		return dense.Sprint(t, i)
	}
	one := dense.New(t.DType())
	dense.Copy(one, 0, t, i, 1)
	return fmt.Sprintf("%.5g", dense.Float64s(one)[0])
}
