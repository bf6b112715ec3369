// Package quant defines the operators on quantised tensors, whose elements
// stand for (element - zero point) × scale: those of the standard, and those of
// com.microsoft that ONNX Runtime's quantiser emits.
package quant
