// Package control defines the operators that run subgraphs.
//
// Their rules run only at Open, where they also annotate the bodies, with facts
// that hold every time a body runs. So Eval checks its own inputs, and provides
// all its outputs.
package control
