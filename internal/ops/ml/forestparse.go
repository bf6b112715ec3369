package ml

import (
	"math"
	"slices"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/ops"
)

// columns reads attributes that hold one value for each node, or for each vote.
// Each comes back at the table's length, whatever the file says.
type columns struct {
	a    *ops.Attributes
	rows int
}

func fit[T any](t columns, name string, values []T) []T {
	if len(values) != t.rows {
		t.a.Errorf("attribute %q has %d values, want %d", name, len(values), t.rows)
		return make([]T, t.rows)
	}
	return values
}

func (t columns) ints(name string) []int { return fit(t, name, t.a.Ints(name)) }

// indexes reads a column whose values must be below limit.
func (t columns) indexes(name string, limit int) []int {
	values := t.ints(name)
	if i := slices.IndexFunc(values, func(v int) bool { return v < 0 || v >= limit }); i >= 0 {
		t.a.Errorf("attribute %q has %d, want a value from 0 to %d", name, values[i], limit-1)
	}
	return values
}

// missingTrue returns whether each node sends NaN to its true side.
func (t columns) missingTrue() func(node int) bool {
	const name = "nodes_missing_value_tracks_true"
	flags := t.a.Ints(name)
	if len(flags) != 0 {
		flags = fit(t, name, flags)
	}
	return func(node int) bool { return node < len(flags) && flags[node] != 0 }
}

// readNumbers returns the elements of a tensor attribute, or nil if it is absent.
func readNumbers(a *ops.Attributes, name string) []float64 {
	t := a.Tensor(name)
	if t != nil && !dense.Numbers.Has(t.DType()) {
		a.Errorf("attribute %q is %v, want numbers", name, t)
		return nil
	}
	return dense.Float64s(t)
}

// readReals returns a list of floats, which from opset 3 may come as a tensor so
// as to have double precision.
func readReals(a *ops.Attributes, name string) []float64 {
	list := dense.Float64s(dense.Vector(a.Floats(name)...))
	if a.Opset() < 3 {
		return list
	}
	precise := readNumbers(a, name+"_as_tensor")
	if len(precise) == 0 {
		return list
	}
	if len(list) != 0 {
		a.Errorf("attribute %q is given both as a list and as a tensor", name)
	}
	return precise
}

func (f *Forest) addBranch(a *ops.Attributes, b Branch, feature int) {
	if feature < 0 || feature >= math.MaxInt32 {
		a.Errorf("a node tests feature %d", feature)
	}
	b.Feature, f.Features = int32(feature), max(f.Features, feature+1)
	f.Branches = append(f.Branches, b)
}

func newForest(a *ops.Attributes, targets int) *Forest {
	if targets < 1 || targets > math.MaxInt32 {
		a.Errorf("the forest has %d targets", targets)
	}
	a.Ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
	return &Forest{Targets: targets, Aggregate: Sum}
}

// readIndexedForest parses TreeEnsemble, whose nodes refer to each other by position.
func readIndexedForest(a *ops.Attributes) *Forest {
	a.Require("tree_roots", "nodes_modes", "nodes_splits", "leaf_weights")
	f := newForest(a, a.Int("n_targets", 1))
	aggregate, transform := a.Int("aggregate_function", int(Sum)), a.Int("post_transform", int(NoTransform))
	if aggregate < 0 || aggregate > int(Max) || transform < 0 || transform > int(Probit) {
		a.Errorf("unknown aggregate_function %d or post_transform %d", aggregate, transform)
	}
	f.Aggregate, f.Transform = Aggregate(aggregate), Transform(transform)

	weights := readNumbers(a, "leaf_weights")
	f.Leaves = []int32{0}
	for i, target := range (columns{a, len(weights)}).indexes("leaf_targetids", f.Targets) {
		f.Leaves, f.Votes = append(f.Leaves, int32(i+1)), append(f.Votes, Vote{weights[i], int32(target)})
	}

	modes := readNumbers(a, "nodes_modes")
	nodes := columns{a, len(modes)}
	ref := func(index int, isLeaf bool) Ref {
		switch {
		case isLeaf && index >= 0 && index < len(weights):
			return ^Ref(index)
		case !isLeaf && index >= 0 && index < nodes.rows:
			return Ref(index)
		}
		a.Errorf("a tree refers to node or leaf %d, which does not exist", index)
		return ^0
	}
	for _, root := range a.Ints("tree_roots") {
		f.Roots = append(f.Roots, ref(root, false))
	}
	splits, tested, missingTrue := fit(nodes, "nodes_splits", readNumbers(a, "nodes_splits")), nodes.ints("nodes_featureids"), nodes.missingTrue()
	trues, trueLeaves := nodes.ints("nodes_truenodeids"), nodes.ints("nodes_trueleafs")
	falses, falseLeaves := nodes.ints("nodes_falsenodeids"), nodes.ints("nodes_falseleafs")
	members := readNumbers(a, "membership_values")
	for i, mode := range modes {
		b := Branch{
			Threshold: splits[i], Test: Test(mode), MissingTrue: missingTrue(i),
			True: ref(trues[i], trueLeaves[i] != 0), False: ref(falses[i], falseLeaves[i] != 0),
		}
		switch {
		case float64(b.Test) != mode || b.Test > Member:
			a.Errorf("node %d has unknown mode %v", i, mode)
		case b.Test == Member && len(members) == 0:
			a.Errorf("membership_values has no set for node %d", i)
		case b.Test == Member:
			end := slices.IndexFunc(members, math.IsNaN)
			if end < 0 {
				end = len(members)
			}
			b.Threshold = float64(len(f.Sets))
			f.Sets, members = append(f.Sets, members[:end]), members[min(end+1, len(members)):]
		}
		f.addBranch(a, b, tested[i])
	}
	if err := f.checkAcyclic(); err != nil {
		a.Errorf("%w", err)
	}
	return f
}

// testNames is in the order of Test.
var testNames = [...]string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"}

// readNamedForest parses the older operators, which name a node by the ids of its
// tree and of itself. The attributes of the votes start with prefix.
func readNamedForest(a *ops.Attributes, prefix string, targets int) *Forest {
	f := newForest(a, targets)
	f.Transform, f.Base = readTransform(a), readReals(a, "base_values")
	if n := len(f.Base); n != 0 && n != targets && (n != 1 || targets != 2 || prefix != "class") {
		a.Errorf("got %d base values for %d targets", n, targets)
	}

	modes := a.Strings("nodes_modes")
	nodes := columns{a, len(modes)}
	refs := make([]Ref, len(modes))
	var branches, leaves Ref
	for i, mode := range modes {
		if mode == "LEAF" {
			refs[i], leaves = ^leaves, leaves+1
		} else {
			refs[i], branches = branches, branches+1
		}
	}
	names := newDirectory(a, nodes.ints("nodes_treeids"), nodes.ints("nodes_nodeids"), refs)
	f.Roots, f.Branches = names.roots, make([]Branch, 0, branches)

	thresholds, tested, missingTrue := fit(nodes, "nodes_values", readReals(a, "nodes_values")), nodes.ints("nodes_featureids"), nodes.missingTrue()
	trues, falses := nodes.ints("nodes_truenodeids"), nodes.ints("nodes_falsenodeids")
	for i, mode := range modes {
		if refs[i] < 0 {
			continue
		}
		test, tree := slices.Index(testNames[:], mode), names.trees[i]
		if test < 0 {
			a.Errorf("node %d has unknown mode %q", i, mode)
		}
		f.addBranch(a, Branch{
			Threshold: thresholds[i], Test: Test(test), MissingTrue: missingTrue(i),
			True: names.find(tree, trues[i]), False: names.find(tree, falses[i]),
		}, tested[i])
	}
	f.readVotes(a, prefix, names, int(leaves))
	if err := f.checkAcyclic(); err != nil {
		a.Errorf("%w", err)
	}
	return f
}

// readVotes groups the votes by leaf, with a counting sort. Old converters also
// wrote votes for branches, which have no effect.
func (f *Forest) readVotes(a *ops.Attributes, prefix string, names *directory, leaves int) {
	weights := readReals(a, prefix+"_weights")
	votes := columns{a, len(weights)}
	trees, ids, targets := votes.ints(prefix+"_treeids"), votes.ints(prefix+"_nodeids"), votes.indexes(prefix+"_ids", f.Targets)
	voters := make([]Ref, len(weights))
	ends := make([]int32, max(leaves, 1)+1)
	for i := range voters {
		if voters[i] = names.find(trees[i], ids[i]); voters[i] < 0 {
			ends[^voters[i]]++
		}
	}
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	f.Votes = make([]Vote, ends[leaves])
	for i, voter := range slices.Backward(voters) {
		if voter < 0 && leaves > 0 {
			ends[^voter]--
			f.Votes[ends[^voter]] = Vote{weights[i], int32(targets[i])}
		}
	}
	f.Leaves = ends[:leaves+1] // each end has come down to its start
}

// directory finds nodes by their ids. Converters mostly number each tree's nodes
// in order from zero, and only the other nodes cost an entry in a map.
type directory struct {
	a          *ops.Attributes
	trees, ids []int
	refs       []Ref
	roots      []Ref // each tree's first node
	starts     map[int]int
	strays     map[[2]int]int
}

func newDirectory(a *ops.Attributes, trees, ids []int, refs []Ref) *directory {
	d := &directory{a: a, trees: trees, ids: ids, refs: refs, starts: map[int]int{}, strays: map[[2]int]int{}}
	for i, tree := range trees {
		if _, seen := d.starts[tree]; !seen {
			d.starts[tree], d.roots = i, append(d.roots, refs[i])
		}
		if at, ok := d.position(tree, ids[i]); !ok {
			d.strays[[2]int{tree, ids[i]}] = i
		} else if at != i {
			a.Errorf("tree %d has two nodes %d", tree, ids[i])
		}
	}
	return d
}

func (d *directory) position(tree, id int) (int, bool) {
	if i := d.starts[tree] + id; i >= 0 && i < len(d.ids) && d.ids[i] == id && d.trees[i] == tree {
		return i, true
	}
	i, ok := d.strays[[2]int{tree, id}]
	return i, ok
}

func (d *directory) find(tree, id int) Ref {
	i, ok := d.position(tree, id)
	if !ok {
		d.a.Errorf("tree %d has no node %d", tree, id)
		return ^0
	}
	return d.refs[i]
}
