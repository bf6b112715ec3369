// Package index defines the operators that read or write elements at positions
// held in tensors, and those that find such positions.
//
// An index counts from the end if it is negative. One that is out of range is an
// error, and never reaches memory.
package index
