// Package move defines the operators that rearrange elements without computing
// on them, and so work alike on every element type.
package move
