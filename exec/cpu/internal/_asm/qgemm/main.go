// Command qgemm generates the kernels of package qgemm. They work on bytes, which the portable
// machine does not, so they are written for x86 alone, and AVX-512 stands for AVX-512 VNNI.
package main

import "github.com/onnxrun/onnxrun/exec/cpu/internal/asm/vm"

func main() {
	vm.Generate("../qgemm",
		vm.Kernel{Name: "sumTiles", Args: "tileArgs", Variants: onX86(tileVariants)},
		vm.Kernel{Name: "convertRows", Args: "rowArgs", Variants: onX86(rowVariants)},
	)
}

func onX86(variants func(vm.ISA) []vm.Variant) func(vm.ISA) []vm.Variant {
	return func(s vm.ISA) []vm.Variant {
		if s != vm.AVX2 && s != vm.AVX512 {
			return nil
		}
		return variants(s)
	}
}
