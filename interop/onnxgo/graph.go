package onnxgo

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/owulveryck/onnx-go"
	"github.com/owulveryck/onnx-go/backend"
	"gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/simple"
	gorgonia "gorgonia.org/tensor"

	"github.com/onnxrun/onnxrun"
)

// DefaultOpset is the opset of most models of onnx-go's time.
const DefaultOpset = 9

// Option is a choice for NewGraph.
type Option func(*Graph)

// WithOpset gives the model's opset, which onnx-go's decoder does not pass on.
// Some operators, such as Softmax, mean different things at different opsets.
// [Opset] reads it from a file.
func WithOpset(opset int) Option { return func(g *Graph) { g.opset = opset } }

// WithOptions passes options to [onnxrun.OpenBytes].
func WithOptions(options ...onnxrun.Option) Option {
	return func(g *Graph) { g.options = append(g.options, options...) }
}

// Graph is a back end for one model. It is not safe for concurrent use.
type Graph struct {
	topology
	opset   int
	options []onnxrun.Option

	nodes      []*node // by ID
	values     map[string]*value
	operands   []*value // of the operation that is being decoded
	operations []operation
	compiled   *compiled
}

// topology answers gonum's questions about a Graph. It holds one edge between
// two nodes, so it cannot describe Mul(x, x).
type topology = graph.DirectedWeightedBuilder

var _ backend.ComputationBackend = (*Graph)(nil)

type operation struct {
	onnx.Operation
	inputs, outputs []*value
}

// A value is what the nodes of one name share. The decoder makes a node for each
// mention among a file's inputs, value_info and outputs.
type value struct {
	name     string // empty for every omitted operand
	tensor   gorgonia.Tensor
	dtype    gorgonia.Dtype // as the file declares it, if it does
	computed bool
	read     bool // by an operation
	asked    bool // the program has read it, or set it after decoding
}

// NewGraph returns an empty back end.
func NewGraph(options ...Option) *Graph {
	g := &Graph{topology: simple.NewWeightedDirectedGraph(0, math.Inf(1)), opset: DefaultOpset, values: map[string]*value{}}
	for _, option := range options {
		option(g)
	}
	return g
}

// NewNode implements onnx.Backend. IDs count from zero, as Model.SetInput assumes.
func (g *Graph) NewNode() graph.Node {
	n := &node{graph: g, id: int64(len(g.nodes)), value: new(value)}
	g.nodes = append(g.nodes, n)
	return n
}

// SetWeightedEdge implements onnx.Backend. An edge goes from a result to an
// operand, and its weight is the operand's position.
func (g *Graph) SetWeightedEdge(e graph.WeightedEdge) {
	if to, ok := e.To().(*node); ok && int(e.Weight()) == len(g.operands) { // later outputs repeat the edges
		g.operands = append(g.operands, to.value)
	}
	if e.From().ID() != e.To().ID() { // an omitted output may meet an omitted input
		g.topology.SetWeightedEdge(e)
	}
}

// ApplyOperation implements onnx.Backend.
func (g *Graph) ApplyOperation(op onnx.Operation, results ...graph.Node) error {
	o := operation{Operation: op, inputs: g.operands}
	g.operands = nil
	// The decoder invents an operand for an operation that has none.
	if len(o.inputs) == 1 && strings.HasSuffix(o.inputs[0].name, "/input") && o.inputs[0].tensor == nil && !o.inputs[0].computed {
		o.inputs = nil
	}
	for _, v := range o.inputs {
		v.read = true
	}
	for _, result := range results {
		n, ok := result.(*node)
		if !ok {
			return errors.New("onnxgo: the node is from another back end")
		}
		n.value.computed, o.outputs = true, append(o.outputs, n.value)
	}
	g.operations = append(g.operations, o)
	return g.Close()
}

// roles sorts the named values. The decoder never says which are the model's
// inputs, weights and outputs, but its order does. It gives zeros to the inputs,
// the value_info and the outputs in turn, and only then sets the weights.
func (g *Graph) roles() (inputs, weights, outputs []*value) {
	firstResult := slices.IndexFunc(g.nodes, func(n *node) bool { return n.value.computed })
	isWeight := map[*value]bool{}
	for i, n := range g.nodes {
		isWeight[n.value] = isWeight[n.value] || n.sets > 1 || n.sets == 1 && i > firstResult
	}
	for _, n := range g.nodes {
		v := n.value
		weight, unsorted := isWeight[v]
		switch delete(isWeight, v); {
		case !unsorted || v.name == "":
		case v.computed && (v.asked || !v.read):
			outputs = append(outputs, v)
		case v.computed || !v.read:
		case weight && !v.asked:
			weights = append(weights, v)
		default:
			inputs = append(inputs, v)
		}
	}
	return inputs, weights, outputs
}

// A node implements onnx.Namer and onnx.DataCarrier.
type node struct {
	graph *Graph
	id    int64
	value *value
	sets  int // by the decoder
}

func (n *node) ID() int64       { return n.id }
func (n *node) GetName() string { return n.value.name }

func (n *node) SetName(name string) {
	if n.graph.values[name] == nil {
		n.value.name, n.graph.values[name] = name, n.value
	}
	n.value = n.graph.values[name]
}

func (n *node) SetTensor(t gorgonia.Tensor) error {
	n.value.tensor = t
	if len(n.graph.operations) == 0 {
		if n.sets++; t != nil {
			n.value.dtype = t.Dtype()
		}
		return nil
	}
	if n.value.asked {
		return nil
	}
	n.value.asked = true
	return n.graph.Close() // it may have been compiled in as a weight
}

// GetTensor runs the model again the first time that it is asked for a result
// which an operation also reads, as nothing had said to keep that. It returns
// nil if that run fails.
func (n *node) GetTensor() gorgonia.Tensor {
	g, v := n.graph, n.value
	if v.computed && v.read && !v.asked && g.compiled != nil {
		if v.asked = true; errors.Join(g.Close(), g.Run()) != nil {
			return nil
		}
	}
	return v.tensor
}
