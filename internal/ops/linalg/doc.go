// Package linalg defines matrix products, Einstein sums and determinants.
package linalg
