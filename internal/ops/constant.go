package ops

import "github.com/onnxrun/onnxrun/internal/dense"

// Constant describes the one operator that is not in the registry, for listings
// of what is supported. The importer turns its nodes into constant values.
var Constant = Definition{Name: "Constant", Since: 1, Signature: "-> T", T: dense.All}
