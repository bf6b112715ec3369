"""Lets ONNX's own test runner judge the onnxrun command."""
