package onnxgo

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	gorgonia "gorgonia.org/tensor"
)

// A message is protobuf's wire format. The field numbers are those of onnx.proto.
type message []byte

func (m message) int(field protowire.Number, x int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(x))
}

func (m message) float(field protowire.Number, x float32) message {
	return protowire.AppendFixed32(protowire.AppendTag(m, field, protowire.Fixed32Type), math.Float32bits(x))
}

func (m message) bytes(field protowire.Number, b []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), b)
}

func (m message) text(field protowire.Number, s string) message { return m.bytes(field, []byte(s)) }

func repeated[T any](m message, field protowire.Number, xs []T, add func(message, protowire.Number, T) message) message {
	for _, x := range xs {
		m = add(m, field, x)
	}
	return m
}

const (
	irVersion   = 8
	opsetImport = 8 // the field of a ModelProto
	mlDomain    = "ai.onnx.ml"
	mlOpset     = 3
)

// mlOperators restores the domain, which the decoder drops.
var mlOperators = strings.Fields(`ArrayFeatureExtractor Binarizer CastMap CategoryMapper DictVectorizer
	FeatureVectorizer Imputer LabelEncoder LinearClassifier LinearRegressor Normalizer OneHotEncoder
	SVMClassifier SVMRegressor Scaler TreeEnsembleClassifier TreeEnsembleRegressor ZipMap`)

// encode returns a ModelProto.
func (g *Graph) encode(c *compiled) ([]byte, error) {
	var graph message
	for _, o := range g.operations {
		node, err := o.encode()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o.Name, err)
		}
		graph = graph.bytes(1, node)
	}
	_, weights, _ := g.roles()
	for _, v := range weights {
		initializer, err := encodeTensor(v.name, v.tensor)
		if err != nil {
			return nil, fmt.Errorf("initializer %q: %w", v.name, err)
		}
		graph = graph.bytes(5, initializer)
	}
	for i, v := range c.inputs {
		graph = graph.bytes(11, message{}.text(1, v.name).bytes(2, c.declared[i].encode()))
	}
	for _, v := range c.outputs {
		graph = graph.bytes(12, message{}.text(1, v.name))
	}
	return message{}.int(1, irVersion).bytes(7, graph).
		bytes(opsetImport, message{}.int(2, int64(g.opset))).
		bytes(opsetImport, message{}.text(1, mlDomain).int(2, mlOpset)), nil
}

// encode returns a NodeProto.
func (o operation) encode() (message, error) {
	name := func(m message, field protowire.Number, v *value) message { return m.text(field, v.name) }
	node := repeated(repeated(nil, 1, o.inputs, name), 2, o.outputs, name).text(4, o.Name)
	if slices.Contains(mlOperators, o.Name) {
		node = node.text(7, mlDomain)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Attributes)) {
		attribute, err := encodeAttribute(name, o.Attributes[name])
		if err != nil {
			return nil, fmt.Errorf("attribute %q: %w", name, err)
		}
		node = node.bytes(5, attribute)
	}
	return node, nil
}

func encodeAttribute(name string, value any) (message, error) {
	typed := func(code int64) message { return message{}.text(1, name).int(20, code) }
	switch v := value.(type) {
	case float32:
		return typed(1).float(2, v), nil
	case int64:
		return typed(2).int(3, v), nil
	case string:
		return typed(3).text(4, v), nil
	case gorgonia.Tensor:
		t, err := encodeTensor("", v)
		return typed(4).bytes(5, t), err
	case []float32:
		return repeated(typed(6), 7, v, message.float), nil
	case []int64:
		return repeated(typed(7), 8, v, message.int), nil
	case []string:
		return repeated(typed(8), 9, v, message.text), nil
	default:
		return nil, errors.New("the file does not give its type")
	}
}

// encodeTensor returns a TensorProto. The decoder makes none of strings.
func encodeTensor(name string, theirs gorgonia.Tensor) (message, error) {
	t, err := fromGorgonia(theirs, gorgonia.Dtype{})
	if err != nil {
		return nil, err
	}
	var m message
	for _, size := range t.Shape() {
		m = m.int(1, int64(size))
	}
	raw, err := t.Bytes()
	return m.int(2, int64(t.DType())).text(8, name).bytes(9, raw), err
}

// encode returns a TypeProto.
func (d declaration) encode() message {
	var shape message
	for _, size := range d.shape {
		var dimension message
		if size >= 0 {
			dimension = dimension.int(1, int64(size))
		}
		shape = shape.bytes(1, dimension)
	}
	return message{}.bytes(1, message{}.int(1, int64(d.dtype)).bytes(2, shape))
}

// Opset returns the version of the standard operators that a model's file imports.
func Opset(file []byte) (int, error) {
	for _, entry := range fields(file, opsetImport) {
		entry, _ = protowire.ConsumeBytes(entry)
		var domain string
		for _, field := range fields(entry, 1) {
			domain, _ = protowire.ConsumeString(field)
		}
		if versions := fields(entry, 2); len(versions) > 0 && (domain == "" || domain == "ai.onnx") {
			version, _ := protowire.ConsumeVarint(versions[0])
			return int(version), nil
		}
	}
	return 0, errors.New("onnxgo: the file is not a model that imports the standard operators")
}

// fields returns the encoded values of a field, up to any damage.
func fields(m message, wanted protowire.Number) (found [][]byte) {
	for len(m) > 0 {
		field, _, size := protowire.ConsumeField(m)
		if size < 0 {
			break
		}
		if _, _, tag := protowire.ConsumeTag(m); field == wanted {
			found = append(found, m[tag:size])
		}
		m = m[size:]
	}
	return found
}
