// Package nvrtc binds NVIDIA's run-time compiler, which needs no GPU.
package nvrtc

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/onnxrun/onnxrun/exec/cudnn/internal/dl"
)

type (
	// Program is an nvrtcProgram.
	Program uintptr
	// Result is an nvrtcResult.
	Result int32
)

// API is the part of NVRTC that is used.
type API struct {
	Version              func(major, minor *int32) Result                                                 `c:"nvrtcVersion"`
	GetErrorString       func(r Result) string                                                            `c:"nvrtcGetErrorString"`
	GetNumSupportedArchs func(count *int32) Result                                                        `c:"nvrtcGetNumSupportedArchs"`
	GetSupportedArchs    func(archs *int32) Result                                                        `c:"nvrtcGetSupportedArchs"`
	CreateProgram        func(p *Program, source, name string, headers int32, texts, names **byte) Result `c:"nvrtcCreateProgram"`
	DestroyProgram       func(p *Program) Result                                                          `c:"nvrtcDestroyProgram"`
	CompileProgram       func(p Program, count int32, options **byte) Result                              `c:"nvrtcCompileProgram"`
	GetProgramLogSize    func(p Program, size *int) Result                                                `c:"nvrtcGetProgramLogSize"`
	GetProgramLog        func(p Program, log *byte) Result                                                `c:"nvrtcGetProgramLog"`
	GetCUBINSize         func(p Program, size *int) Result                                                `c:"nvrtcGetCUBINSize"`
	GetCUBIN             func(p Program, cubin *byte) Result                                              `c:"nvrtcGetCUBIN"`
	GetPTXSize           func(p Program, size *int) Result                                                `c:"nvrtcGetPTXSize"`
	GetPTX               func(p Program, ptx *byte) Result                                                `c:"nvrtcGetPTX"`
}

// Compiler is a loaded NVRTC. It is safe for concurrent use.
type Compiler struct {
	API
	Path, Release string
	capabilities  []int32 // ascending
}

// Load finds the NVRTC of a major version of CUDA.
func Load(cuda int) (*Compiler, error) {
	library, err := dl.Find(fmt.Sprint("libnvrtc.so.", cuda))
	if err != nil {
		return nil, err
	}
	c := &Compiler{Path: library.Path}
	if err := library.Bind(&c.API); err != nil {
		return nil, err
	}
	var major, minor, count int32
	if err := c.check(cmp.Or(c.Version(&major, &minor), c.GetNumSupportedArchs(&count))); err != nil {
		return nil, err
	}
	c.Release, c.capabilities = fmt.Sprintf("%d.%d", major, minor), make([]int32, max(count, 1))
	// NVRTC asks the loader for this file by name, and not every build looks
	// beside itself. If it is elsewhere, the loader may yet find it.
	_, _ = dl.Open(filepath.Join(filepath.Dir(c.Path), "libnvrtc-builtins.so."+c.Release))
	return c, c.check(c.GetSupportedArchs(&c.capabilities[0]))
}

func (c *Compiler) check(r Result) error {
	if r == 0 {
		return nil
	}
	return fmt.Errorf("NVRTC: %s", c.GetErrorString(r))
}

// Target returns the architecture to compile for: the card's own, or for a card
// that is newer than the compiler, the newest PTX, which the driver finishes.
func (c *Compiler) Target(capability int) (string, error) {
	switch i, known := slices.BinarySearch(c.capabilities, int32(capability)); {
	case known:
		return fmt.Sprint("sm_", capability), nil
	case i > 0:
		return fmt.Sprint("compute_", c.capabilities[i-1]), nil
	default:
		return "", fmt.Errorf("NVRTC %s does not support compute capability %d.%d; use the libraries of an earlier CUDA", c.Release, capability/10, capability%10)
	}
}

// Options returns the options with which Compile compiles.
func Options(target string) []string { return []string{"--gpu-architecture=" + target, "--std=c++17"} }

// Compile returns an image for cuModuleLoadData.
func (c *Compiler) Compile(source, target string) ([]byte, error) {
	var p Program
	if err := c.check(c.CreateProgram(&p, source, "kernel.cu", 0, nil, nil)); err != nil {
		return nil, err
	}
	defer c.DestroyProgram(&p)

	var pinner runtime.Pinner
	defer pinner.Unpin()
	var options []*byte
	for _, option := range Options(target) {
		text := &append([]byte(option), 0)[0]
		pinner.Pin(text)
		options = append(options, text)
	}
	if err := c.check(c.CompileProgram(p, int32(len(options)), &options[0])); err != nil {
		log, _ := c.read(p, c.GetProgramLogSize, c.GetProgramLog)
		return nil, fmt.Errorf("%w: %s", err, strings.TrimSpace(dl.Text(log)))
	}
	if strings.HasPrefix(target, "sm_") {
		return c.read(p, c.GetCUBINSize, c.GetCUBIN)
	}
	return c.read(p, c.GetPTXSize, c.GetPTX)
}

func (c *Compiler) read(p Program, measure func(Program, *int) Result, get func(Program, *byte) Result) ([]byte, error) {
	var size int
	if err := c.check(measure(p, &size)); err != nil {
		return nil, err
	}
	data := make([]byte, max(size, 1))
	return data, c.check(get(p, &data[0]))
}
