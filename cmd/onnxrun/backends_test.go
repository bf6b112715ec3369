package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onnxrun/onnxrun/exec"
	"github.com/onnxrun/onnxrun/exec/cpu"
)

// pretend gives the command one accelerator, and counts the models opened on it.
func pretend(t *testing.T, problem error) (opened *int) {
	real, opened := accelerators, new(int)
	t.Cleanup(func() { accelerators = real })
	accelerators = []accelerator{{
		name: "cudnn",
		new: func(*settings) exec.Backend {
			*opened++
			return cpu.New()
		},
		probe: func() (inventory, error) {
			return inventory{Devices: []deviceInfo{{"Card", "fast", 1 << 30}}, Libraries: []libraryInfo{{"driver", "13.0", "/lib/d"}}}, problem
		},
	}}
	return opened
}

func TestAutoSaysWhatItChose(t *testing.T) {
	opened := pretend(t, errors.New("no library"))
	assert.Contains(t, succeed(t, "plan", "--backend", "auto", affine).stderr, "auto chose cpu (cudnn: no library)")
	assert.Zero(t, *opened)

	opened = pretend(t, nil)
	assert.Contains(t, succeed(t, "bench", "--backend", "auto", "--on-device", "--runs", "1", affine).stderr, "auto chose cudnn")
	assert.Equal(t, 1, *opened)
	fail(t, exitFailure, "this build has no metal back end", "plan", "--backend", "metal", affine)
}

func TestDevicesListsWhatWasFoundAndWhatIsLacking(t *testing.T) {
	pretend(t, errors.New("no library"))
	assert.Regexp(t, `(?s)cpu: usable\ncudnn: not usable: no library\n.*Card +fast, 1 GiB\n.*13\.0 +/lib/d`, succeed(t, "devices").stdout)
	assert.Equal(t, "no library", decodeJSON[devicesResult](t, "devices").Backends[1].Problem)
}
