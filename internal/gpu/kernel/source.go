package kernel

// Dialect is a language in which kernels are rendered.
type Dialect uint8

// The dialects.
const (
	CUDA Dialect = iota
	Metal
)

func (d Dialect) String() string { return [...]string{CUDA: "CUDA", Metal: "Metal"}[d] }

// Source is a whole translation unit with one kernel. CUDA text includes no
// header, and its kernel is extern "C".
type Source struct {
	Name  string // describes the variant, for messages
	Entry string // the function's name
	Text  string
	// Threads is the size of the groups in which the kernel is launched.
	Threads int
}
