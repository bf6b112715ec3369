package serve

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/engine"
	"github.com/onnxrun/onnxrun/tensor"
)

type response struct {
	text []byte
	raw  [][]byte
}

type output struct {
	tensorMetadata
	Parameters tensorParameters `json:"parameters,omitzero"`
	Data       any              `json:"data,omitzero"`
}

func encodeResponse(q *request, values engine.Values, m *model) (_ *response, err error) {
	r := new(response)
	outputs := make([]output, len(q.wanted))
	for i, want := range q.wanted {
		t, ok := values[want.name].(*tensor.Tensor)
		if !ok || datatypeOf(t.DType()) == "" {
			return nil, fmt.Errorf("output %q is %v, which the protocol cannot carry", want.name, values[want.name])
		}
		outputs[i].tensorMetadata = tensorMetadata{want.name, datatypeOf(t.DType()), append([]int{}, t.Shape()...)}
		if want.binary {
			data := encodeBinary(t)
			outputs[i].Parameters.Size, r.raw = new(len(data)), append(r.raw, data)
		} else if outputs[i].Data, ok = elements(t); !ok {
			return nil, refuse(http.StatusUnprocessableEntity,
				"output %q holds NaN, infinity or text that is not UTF-8, which JSON cannot: ask for it with binary_data", want.name)
		}
	}
	r.text, err = json.Marshal(struct {
		Name    string   `json:"model_name"`
		Version string   `json:"model_version"`
		ID      string   `json:"id,omitzero"`
		Outputs []output `json:"outputs"`
	}{m.Name, onlyVersion, q.ID, outputs})
	return r, err
}

// elements returns a flat list for package json, and whether JSON can hold it.
func elements(t *tensor.Tensor) (any, bool) {
	isOdd := func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }
	switch dtype := t.DType(); {
	case t.Len() == 0:
		return []int{}, true
	case dtype == tensor.String:
		return dense.Strings(t), !slices.ContainsFunc(dense.Strings(t), func(s string) bool { return !utf8.ValidString(s) })
	case dtype == tensor.Bool:
		return dense.Slice[bool](t), true
	case dtype == tensor.Uint64:
		return dense.Slice[uint64](t), true
	case dtype == tensor.Float64:
		return dense.Slice[float64](t), !slices.ContainsFunc(dense.Slice[float64](t), isOdd)
	case dense.IsFloat(dtype):
		xs := dense.Float32s(t)
		return xs, !slices.ContainsFunc(xs, func(x float32) bool { return isOdd(float64(x)) })
	default:
		return dense.Read[int64](t), true
	}
}

func encodeBinary(t *tensor.Tensor) []byte {
	data := dense.Bytes(t) // nil for strings
	for _, text := range dense.Strings(t) {
		data = append(binary.LittleEndian.AppendUint32(data, uint32(len(text))), text...)
	}
	return data
}

func (r *response) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	if r.raw != nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set(lengthHeader, strconv.Itoa(len(r.text)))
	}
	parts, length := append([][]byte{r.text}, r.raw...), 0
	for _, part := range parts {
		length += len(part)
	}
	w.Header().Set("Content-Length", strconv.Itoa(length))
	for _, part := range parts {
		_, _ = w.Write(part) // fails only if the client has gone
	}
}
