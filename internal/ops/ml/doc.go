// Package ml defines the operators of the ai.onnx.ml domain: the linear models,
// support vector machines, forests and feature preparation of classical machine
// learning.
//
// The spec is silent on much, above all on classifiers that give one score for
// two classes. There this package follows ONNX Runtime, against which the
// converters are tested. It parts from it where that contradicts the spec or
// itself: post_transform and base_values are never ignored, PROBIT is exact, and
// a forest's label is that of its best score.
package ml
