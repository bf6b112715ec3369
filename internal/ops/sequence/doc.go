// Package sequence defines the operators on sequences and optionals.
//
// These containers are immutable and own their tensors, so a tensor is copied
// once as it enters one, and is shared from then on.
package sequence
