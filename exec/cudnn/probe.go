package cudnn

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/onnxrun/onnxrun/exec/cudnn/internal/card"
)

// System is what the back end finds on a machine.
type System struct {
	GPUs      []GPU // in the driver's order
	Libraries []Library
}

// GPU describes a card.
type GPU struct {
	Name       string
	Capability string // such as "9.0"
	Memory     int    // in bytes
}

// Library is one of NVIDIA's. The driver's version is the newest CUDA it supports.
type Library struct{ Name, Version, Path string }

// Probe loads the libraries and lists the GPUs. If the back end cannot run, it
// returns what it did find, and an error that says what to do.
func Probe() (System, error) {
	var s System
	l, err := card.Load()
	if l.Driver == nil {
		return s, err
	}
	s.Libraries = []Library{{"driver", fmt.Sprintf("%d.%d", l.Driver.Major, l.Driver.Minor), l.Driver.Path}}
	if l.DNN != nil {
		s.Libraries = append(s.Libraries, Library{"cuDNN", l.DNN.Release, l.DNN.Path})
	}
	if l.BLAS != nil {
		s.Libraries = append(s.Libraries, Library{"cuBLASLt", l.BLAS.Release, l.BLAS.Path})
	}
	if l.Compiler != nil {
		s.Libraries = append(s.Libraries, Library{"NVRTC", l.Compiler.Release, l.Compiler.Path})
	}
	cards, unlisted := l.Driver.Cards()
	for _, c := range cards {
		s.GPUs = append(s.GPUs, GPU{c.Name, fmt.Sprintf("%d.%d", c.Capability/10, c.Capability%10), c.Memory})
	}
	if unlisted == nil && len(cards) == 0 {
		unlisted = errors.New("the driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES")
	}
	return s, cmp.Or(err, unlisted)
}
