// Package ml defines the operators of the ai.onnx.ml domain: the linear models,
// support vector machines, forests and feature preparation of classical machine
// learning.
//
// The spec is silent on much, above all on classifiers that give one score for
// two classes. There this package follows ONNX Runtime, against which the
// converters are tested. It parts from it in two ways: post_transform is never
// ignored, and PROBIT is exact.
package ml
