// Command recurrent generates the kernels of package recurrent.
package main

import (
	"strconv"

	"github.com/onnxrun/onnxrun/exec/cpu/internal/asm/vm"
)

func main() {
	vm.Generate("../recurrent",
		vm.Kernel{Name: "rowProduct", Args: "rowArgs", Variants: panelWidths},
		vm.Kernel{Name: "gates", Args: "gateArgs", Variants: stages},
	)
}

func panelWidths(vm.ISA) []vm.Variant {
	var variants []vm.Variant
	for vectors := 1; vectors <= 4; vectors++ {
		key := strconv.Itoa(vectors)
		variants = append(variants, vm.Variant{Name: key, Key: key, Body: func(m *vm.Machine) { rowProduct(m, vectors) }})
	}
	return variants
}

// rowProduct deals a panel's rows to several sets of sums, since one set would wait on its own latency.
func rowProduct(m *vm.Machine, vectors int) {
	const totalSums = 8
	sets := make([][]vm.Vec, totalSums/vectors)
	for i := range sets {
		sets[i] = m.Vecs(vectors)
	}
	dst, panel, x := m.Arg("dst"), m.Arg("panels"), m.Vec()
	m.Inc(dst, m.Field("dstStart"))
	m.Inc(panel, m.Field("panelStart"))
	m.Loop(m.Field("count"), func() {
		for _, set := range sets {
			for _, sum := range set {
				m.Zero(sum)
			}
		}
		weights, row, n := m.Copy(panel), m.Arg("row"), m.Copy(m.Len("row"))
		for _, rows := range []int{len(sets), 1} {
			m.While(n, vm.GE, vm.Imm(rows), func() {
				for i, set := range sets[:rows] {
					m.Move(x, row.At(4*i).Splat())
					for v, sum := range set {
						m.MulAdd(sum, x, weights.At((i*vectors+v)*m.Bytes()), sum)
					}
				}
				m.Inc(weights, vm.Imm(rows*vectors*m.Bytes()))
				m.Inc(row, vm.Imm(4*rows))
				m.Dec(n, vm.Imm(rows))
			})
		}
		for v, sum := range sets[0] {
			for _, set := range sets[1:] {
				m.Add(sum, sum, set[v])
			}
			m.Store(dst.At(v*m.Bytes()), sum, vm.All)
		}
		m.Inc(dst, m.Field("dstStep"))
		m.Inc(panel, m.Field("panelStep"))
	})
}
