// Package planner decides where each node runs, how long each value lives, and
// where in the arena it lies. It runs nothing.
//
// It is a stage of onnxrun.Open, and offers nothing to other programs.
package planner
