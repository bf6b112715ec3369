// Command act generates the kernels of package act.
package main

import (
	"github.com/onnxrun/onnxrun/exec/cpu/internal/asm/vm"
	"github.com/onnxrun/onnxrun/exec/cpu/internal/asm/vmath"
)

func main() {
	vm.Generate("../act", vm.Kernel{Name: "apply", Args: "applyArgs", Variants: variants})
}

func variants(vm.ISA) []vm.Variant {
	var vs []vm.Variant
	for _, f := range vmath.Activations {
		vs = append(vs, vm.Variant{Name: f.Name, Key: "int(" + f.Name + ")", Body: func(m *vm.Machine) { apply(m, f) }})
	}
	return vs
}

func apply(m *vm.Machine, f vmath.Activation) {
	alpha, beta := m.Hold(m.Field("alpha").Splat()), m.Hold(m.Field("beta").Splat())
	row, stride := m.Arg("x"), m.Arg("stride")
	m.Loop(m.Field("rows"), func() {
		x := m.Copy(row)
		m.Sweep(m.Arg("cols"), 1, func(_ int, tail vm.Mask) {
			v := m.Vec()
			m.Load(v, x.At(0), tail)
			f.Emit(m, v, alpha, beta)
			m.Store(x.At(0), v, tail)
		}, x)
		m.Address(row, row.Index(stride, 4))
	})
}
