//go:build !linux || !(amd64 || arm64)

package dl

import "errors"

var errPlatform = errors.New("the cudnn back end needs Linux on amd64 or arm64")

// Open fails on this platform.
func Open(string) (*Library, error) { return nil, errPlatform }

func lookUp(uintptr, string) (uintptr, error) { return 0, errPlatform }

func register(any, uintptr) { panic(errPlatform) }

func call(uintptr, []uintptr) uintptr { panic(errPlatform) }
