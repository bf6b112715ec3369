//go:build linux && !nogpu

package main

import (
	"github.com/onnxrun/onnxrun/exec"
	"github.com/onnxrun/onnxrun/exec/cudnn"
)

func init() { accelerators = append(accelerators, accelerator{"cudnn", newCuDNN, probeCuDNN}) }

func newCuDNN(s *settings) exec.Backend {
	options := []cudnn.Option{cudnn.WithDevice(s.device)}
	if s.tf32 {
		options = append(options, cudnn.WithTF32())
	}
	if s.noFallback {
		options = append(options, cudnn.WithoutFallback())
	}
	return cudnn.New(options...)
}

func probeCuDNN() (found inventory, err error) {
	system, err := cudnn.Probe()
	for _, gpu := range system.GPUs {
		found.Devices = append(found.Devices, deviceInfo{gpu.Name, "compute capability " + gpu.Capability, gpu.Memory})
	}
	for _, library := range system.Libraries {
		found.Libraries = append(found.Libraries, libraryInfo(library))
	}
	return found, err
}
