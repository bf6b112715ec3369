package cudatest

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/onnxrun/onnxrun/exec/cudnn/internal/cuda"
	"github.com/onnxrun/onnxrun/exec/cudnn/internal/dl"
	"github.com/onnxrun/onnxrun/exec/cudnn/internal/nvrtc"
	"github.com/onnxrun/onnxrun/internal/gpu"
	"github.com/onnxrun/onnxrun/internal/gpu/kernel"
)

// simulateCompiler makes a kernel's image its source, for the emulator to run.
func (r *Rig) simulateCompiler() {
	c := r.Compiler
	c.CreateProgram = func(p *nvrtc.Program, source, _ string, _ int32, _, _ **byte) nvrtc.Result {
		*p = nvrtc.Program(2*r.ticket(nil) + 1)
		remember(r, *p, source+"\x00")
		return 0
	}
	destroy := func(nvrtc.Program) nvrtc.Result { return 0 }
	track(r, nil, &destroy)
	c.DestroyProgram = func(p *nvrtc.Program) nvrtc.Result { return destroy(*p) }
	c.CompileProgram = func(nvrtc.Program, int32, **byte) nvrtc.Result {
		r.count("nvrtcCompileProgram")
		return 0
	}
	c.GetCUBINSize = func(p nvrtc.Program, size *int) nvrtc.Result {
		*size = len(recall[string](r, p))
		return 0
	}
	c.GetCUBIN = func(p nvrtc.Program, image *byte) nvrtc.Result {
		text := recall[string](r, p)
		copy(unsafe.Slice(image, len(text)), text)
		return 0
	}
}

var (
	entryPoint = regexp.MustCompile(`__launch_bounds__\(\w+\) (\w+)\(([^)]*)\)`)
	member     = regexp.MustCompile(`(\w+) \w+(?:\[(\d+)\])?;`)
)

// sizeOf returns the size of a struct in a kernel's source, or of a scalar.
func sizeOf(source, name string) (bytes int) {
	_, body, isStruct := strings.Cut(source, "\nstruct "+name+" {")
	if !isStruct {
		return 4
	}
	body, _, _ = strings.Cut(body, "}")
	for _, m := range member.FindAllStringSubmatch(body, -1) {
		count, _ := strconv.Atoi(cmp.Or(m[2], "1"))
		bytes += count * sizeOf(source, m[1])
	}
	return bytes
}

// prepareLaunch copies the parameters as the driver does: by the kernel's signature.
func (r *Rig) prepareLaunch(image *byte, groups, threads uint32, parameters *unsafe.Pointer) int {
	if r.Dry {
		return r.ticket(func() {})
	}
	source := dl.TextAt(image)
	signature := entryPoint.FindStringSubmatch(source)
	pointers := make([]cuda.Pointer, strings.Count(signature[2], ","))
	list := unsafe.Slice(parameters, len(pointers)+1)
	for i := range pointers {
		pointers[i] = *(*cuda.Pointer)(list[i])
	}
	scalars := slices.Clone(unsafe.Slice((*byte)(list[len(pointers)]), sizeOf(source, "Arguments")))
	return r.ticket(func() {
		function, err := r.emulator.Compile(kernel.Source{Name: signature[1], Entry: signature[1], Text: source})
		must(err)
		r.emulate(&gpu.Dispatch{Function: function, Groups: int(groups), Threads: int(threads), Scalars: scalars}, pointers)
	})
}

// emulate lends the emulator each allocation that a kernel can reach.
func (r *Rig) emulate(d *gpu.Dispatch, pointers []cuda.Pointer) {
	lent := map[*allocation]gpu.Buffer{}
	operands := make([]gpu.Span, len(pointers))
	for i, p := range pointers {
		if p == 0 {
			continue
		}
		a := r.mock.Find(p, 1)
		if lent[a] == nil {
			buffer, err := r.emulator.Alloc(a.bytes)
			must(err)
			lent[a] = buffer
			defer r.emulator.Free(buffer)
			host, before := unsafe.Slice(a.start, a.bytes), r.emulator.Contents(buffer)
			copy(before, host)
			defer func() {
				if !slices.Equal(host, before) { // other sessions may be reading weights
					copy(host, before)
				}
			}()
		}
		offset := int(uintptr(p) - uintptr(unsafe.Pointer(a.start)))
		operands[i] = gpu.Span{Buffer: lent[a], Offset: offset, Size: a.bytes - offset}
	}
	stream, err := r.emulator.NewStream()
	must(err)
	must(stream.Submit([]gpu.Command{{Task: d, Operands: operands}}))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func insist(condition bool, complaint string) {
	if !condition {
		panic(complaint)
	}
}
