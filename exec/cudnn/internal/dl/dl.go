// Package dl finds NVIDIA's shared libraries, and binds Go functions to their
// symbols without cgo.
//
// A binding is a table: a struct of func fields, each tagged `c:"symbol"`. Go
// memory passed as a pointer is valid for the length of the call. Memory that C
// reaches through another pointer must be pinned, and C must keep neither.
package dl

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"unsafe"
)

// Library is an open shared library. It stays open, as NVIDIA's libraries start
// threads and register exit handlers.
type Library struct {
	// Path is the file that the loader chose.
	Path   string
	handle uintptr
}

// ErrMissing marks a library that is nowhere to be found.
var ErrMissing = errors.New("not found")

// Find opens the first file of this name that loads: from the folders that
// PathVariable lists, by the loader's own search, or from a usual place.
func Find(name string) (*Library, error) {
	var broken error
	for path := range candidates(name) {
		library, err := Open(path)
		if err == nil {
			return library, nil
		}
		// The loader's complaint about a file that is absent begins with its name.
		if broken == nil && !strings.HasPrefix(err.Error(), name+": cannot open") {
			broken = err
		}
	}
	if broken != nil {
		return nil, fmt.Errorf("%s cannot be loaded: %w", name, broken)
	}
	return nil, fmt.Errorf("%s was %w", name, ErrMissing)
}

func candidates(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		within := func(folders []string) bool {
			for _, folder := range folders {
				path := filepath.Join(folder, name)
				if _, err := os.Stat(path); err == nil && !yield(path) {
					return false
				}
			}
			return true
		}
		_ = within(chosenFolders()) && yield(name) && within(usualFolders())
	}
}

// Bind fills in a table, given by pointer.
func (l *Library) Bind(table any) error {
	for field, value := range reflect.ValueOf(table).Elem().Fields() {
		address, err := l.Address(field.Tag.Get("c"))
		if err != nil {
			return err
		}
		register(value.Addr().Interface(), address)
	}
	return nil
}

// Address returns where a function is, for Caller.
func (l *Library) Address(symbol string) (uintptr, error) {
	address, err := lookUp(l.handle, symbol)
	if err != nil {
		return 0, fmt.Errorf("%s is too old: it has no %s", l.Path, symbol)
	}
	return address, nil
}

// Caller calls functions of integers without allocating, which those of a table
// do. It serves one goroutine at a time.
type Caller struct{ args [8]uintptr }

// Call returns a function's C int. No argument may point to unpinned Go memory.
func (c *Caller) Call(function uintptr, args ...uintptr) int32 {
	return int32(call(function, c.args[:copy(c.args[:], args)]))
}

// Text returns the C string at the start of a buffer.
func Text(buffer []byte) string {
	text, _, _ := strings.Cut(string(buffer), "\x00")
	return text
}

// TextAt copies the C string at an address.
func TextAt(first *byte) string {
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(first), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(first, length))
}
