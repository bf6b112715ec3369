package cuda

import (
	"runtime"
	"unsafe"

	"github.com/onnxrun/onnxrun/exec/cudnn/internal/dl"
)

// frequent holds the addresses of the calls that a replayed run makes.
type frequent struct{ push, pop, upload, download, copy, launchGraph, synchronize uintptr }

func (f *frequent) bind(library *dl.Library) (err error) {
	for symbol, address := range map[string]*uintptr{
		"cuCtxPushCurrent_v2": &f.push, "cuCtxPopCurrent_v2": &f.pop,
		"cuMemcpyHtoDAsync_v2": &f.upload, "cuMemcpyDtoHAsync_v2": &f.download, "cuMemcpyDtoDAsync_v2": &f.copy,
		"cuGraphLaunch": &f.launchGraph, "cuStreamSynchronize": &f.synchronize,
	} {
		if *address, err = library.Address(symbol); err != nil {
			return err
		}
	}
	return nil
}

// Thread is one goroutine's access to a context. Its methods allocate nothing.
type Thread struct {
	*Driver
	Context Context
	caller  dl.Caller
	pinner  runtime.Pinner
	depth   int
}

// Enter makes the context current until Leave. A context is current on an OS
// thread, so the goroutine stays on its thread meanwhile, and what was current
// before is restored. Calls nest.
func (t *Thread) Enter() error {
	if t.depth == 0 {
		runtime.LockOSThread()
		if err := t.call("cuCtxPushCurrent", t.frequent.push, uintptr(t.Context)); err != nil {
			runtime.UnlockOSThread()
			return err
		}
	}
	t.depth++
	return nil
}

// Leave undoes an Enter that succeeded.
func (t *Thread) Leave() {
	if t.depth--; t.depth == 0 {
		t.caller.Call(t.frequent.pop, 0)
		runtime.UnlockOSThread()
	}
}

// Do calls f with the context current.
func (t *Thread) Do(f func() error) error {
	if err := t.Enter(); err != nil {
		return err
	}
	defer t.Leave()
	return f()
}

func (t *Thread) call(name string, function uintptr, args ...uintptr) error {
	return t.Check(name, Result(t.caller.Call(function, args...)))
}

func (t *Thread) pin(b []byte) uintptr {
	t.pinner.Pin(&b[0])
	return uintptr(unsafe.Pointer(&b[0]))
}

// Upload queues a copy to the device. The driver stages pageable memory, which
// Go's is, before it returns, so src may then change.
func (t *Thread) Upload(dst Pointer, src []byte, s Stream) error {
	if len(src) == 0 {
		return nil
	}
	defer t.pinner.Unpin()
	return t.call("cuMemcpyHtoDAsync", t.frequent.upload, uintptr(dst), t.pin(src), uintptr(len(src)), uintptr(s))
}

// Download copies to the host after the stream's earlier work, and waits.
func (t *Thread) Download(dst []byte, src Pointer, s Stream) error {
	defer t.pinner.Unpin()
	if len(dst) > 0 {
		if err := t.call("cuMemcpyDtoHAsync", t.frequent.download, t.pin(dst), uintptr(src), uintptr(len(dst)), uintptr(s)); err != nil {
			return err
		}
	}
	return t.Wait(s)
}

// Copy queues a copy within the device.
func (t *Thread) Copy(dst, src Pointer, bytes int, s Stream) error {
	return t.call("cuMemcpyDtoDAsync", t.frequent.copy, uintptr(dst), uintptr(src), uintptr(bytes), uintptr(s))
}

// Replay queues a captured graph.
func (t *Thread) Replay(g GraphExec, s Stream) error {
	return t.call("cuGraphLaunch", t.frequent.launchGraph, uintptr(g), uintptr(s))
}

// Wait returns when a stream's work is done.
func (t *Thread) Wait(s Stream) error {
	return t.call("cuStreamSynchronize", t.frequent.synchronize, uintptr(s))
}
