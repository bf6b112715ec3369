// Package reduce defines the operators that combine or rank the elements along
// axes: reductions, running sums and products, and the search for extremes.
package reduce
