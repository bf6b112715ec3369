//go:build amd64 || arm64

package dl

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/ebitengine/purego"
)

// Open opens a file, or a bare name by the loader's search.
func Open(path string) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	if !filepath.IsAbs(path) {
		path = mapped(path)
	}
	return &Library{Path: path, handle: handle}, nil
}

// mapped returns the file that the loader chose for a name, or else the name.
func mapped(name string) string {
	stem, _, _ := strings.Cut(name, ".so")
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if i := strings.IndexByte(line, '/'); i >= 0 && strings.HasPrefix(filepath.Base(line[i:]), stem+".so") {
			return strings.TrimSpace(line[i:])
		}
	}
	return name
}

func lookUp(handle uintptr, symbol string) (uintptr, error) { return purego.Dlsym(handle, symbol) }

func register(function any, address uintptr) { purego.RegisterFunc(function, address) }

func call(function uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(function, args...)
	return result
}
