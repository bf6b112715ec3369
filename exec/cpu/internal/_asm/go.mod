module github.com/onnxrun/onnxrun/exec/cpu/internal/asm

go 1.26.0
