// Package elementwise defines the operators that compute each element of their
// result from the inputs' elements at the same position, after broadcasting.
//
// Most share one of two Go types, Unary and Binary, and are told apart by the
// node's Type.
package elementwise
