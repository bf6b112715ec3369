// Package shape defines the operators that read a tensor's shape, give its
// elements another, or make a tensor from a shape alone.
//
// Exporters compute sizes with chains of these, so their rules follow the
// contents of small integer tensors as well as shapes.
package shape
