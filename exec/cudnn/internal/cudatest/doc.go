// Package cudatest lets the cudnn back end run in tests with no GPU.
//
// The driver is a mock, which the test builds. cuDNN and cuBLASLt are the real
// libraries wherever they work without a card: they check every descriptor, and
// cuDNN proposes and finalises plans for the H100 that testdata describes. Their
// calls that need a card are simulated here, from what was put in the descriptors
// and from NVIDIA's documentation. Our own kernels run on the emulator.
//
// So a right answer shows that the back end says what it means, in the terms that
// are documented. It does not show what NVIDIA's kernels compute, or how fast.
package cudatest
