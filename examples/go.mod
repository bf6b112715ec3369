module github.com/onnxrun/onnxrun/examples

go 1.26.0

require (
	github.com/gomlx/go-huggingface v0.4.0
	github.com/onnxrun/onnxrun v0.0.0
)

replace github.com/onnxrun/onnxrun => ..
