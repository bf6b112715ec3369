//go:build !nogpu

package main

import (
	"github.com/onnxrun/onnxrun/exec"
	"github.com/onnxrun/onnxrun/exec/metal"
)

func init() {
	accelerators = append(accelerators, accelerator{
		name: "metal",
		new: func(s *settings) exec.Backend {
			if s.noFallback {
				return metal.New(metal.WithoutFallback())
			}
			return metal.New()
		},
		probe: func() (inventory, error) {
			d, err := metal.Probe()
			if err != nil {
				return inventory{}, err
			}
			return inventory{Devices: []deviceInfo{{Name: d.Name, Detail: "passes the self-check", Memory: d.Memory}}}, nil
		},
	})
}
