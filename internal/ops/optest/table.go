package optest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onnxrun/onnxrun/tensor"
)

// Case is one evaluation in a table: it gives Want, or an error that contains
// Error.
type Case struct {
	Op    Op
	In    []tensor.Value
	Want  []*tensor.Tensor
	Error string
}

// On starts a case.
func (op Op) On(in ...tensor.Value) Case { return Case{Op: op, In: in} }

// Gives completes a case with its outputs.
func (c Case) Gives(want ...*tensor.Tensor) Case {
	c.Op.Outputs, c.Want = len(want), want
	return c
}

// Fails completes a case with part of its error.
func (c Case) Fails(cause string) Case {
	c.Error = cause
	return c
}

// Table runs each case as a subtest.
func Table(t *testing.T, cases map[string]Case) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			out, err := c.Op.Try(t, c.In...)
			if c.Want == nil {
				require.ErrorContains(t, err, c.Error)
				return
			}
			require.NoError(t, err)
			for i, want := range c.Want {
				require.IsType(t, want, out[i])
				got, _ := out[i].(*tensor.Tensor)
				Equal(t, want, got)
			}
		})
	}
}
