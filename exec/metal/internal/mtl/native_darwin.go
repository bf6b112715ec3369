package mtl

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/ebitengine/purego/objc"
)

// Native loads the system's frameworks.
func Native() (Runtime, error) {
	var metal uintptr
	// Without CoreGraphics, a program that has no window gets no default device.
	for _, name := range []string{"Foundation", "CoreGraphics", "Metal"} {
		var err error
		metal, err = purego.Dlopen("/System/Library/Frameworks/"+name+".framework/"+name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
		if err != nil {
			return nil, fmt.Errorf("loading the framework %s: %w", name, err)
		}
	}
	create, err := purego.Dlsym(metal, "MTLCreateSystemDefaultDevice")
	if err != nil {
		return nil, err
	}
	return &native{createDevice: create}, nil
}

type native struct {
	createDevice uintptr
	selectors    sync.Map // from string to objc.SEL, since registering takes a global lock
}

func (*native) Class(name string) ID { return ID(objc.GetClass(name)) }

func (n *native) DefaultDevice() ID {
	device, _, _ := purego.SyscallN(n.createDevice)
	return ID(device)
}

func (n *native) Send(receiver ID, selector string, arguments ...any) uintptr {
	registered, ok := n.selectors.Load(selector)
	if !ok {
		registered, _ = n.selectors.LoadOrStore(selector, objc.RegisterName(selector))
	}
	return uintptr(objc.ID(receiver).Send(registered.(objc.SEL), arguments...))
}

func (*native) Memory(address uintptr, bytes int) []byte {
	// The address is not of Go's memory, so nothing can move it.
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), bytes)
}
