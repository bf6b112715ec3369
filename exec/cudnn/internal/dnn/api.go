package dnn

import (
	"unsafe"

	"github.com/onnxrun/onnxrun/exec/cudnn/internal/cuda"
)

type (
	// Handle is a cudnnHandle_t.
	Handle uintptr
	// Descriptor is any of cuDNN's descriptors.
	Descriptor uintptr
	// Status is a cudnnStatus_t.
	Status int32
)

// API is the part of cuDNN that is used. Scaling factors are float32, as they
// are for float32 and float16 tensors.
type API struct {
	GetVersion         func() int                           `c:"cudnnGetVersion"`
	GetCudartVersion   func() int                           `c:"cudnnGetCudartVersion"`
	GetErrorString     func(s Status) string                `c:"cudnnGetErrorString"`
	GetLastErrorString func(message *byte, size int)        `c:"cudnnGetLastErrorString"`
	Create             func(h *Handle) Status               `c:"cudnnCreate"`
	Destroy            func(h Handle) Status                `c:"cudnnDestroy"`
	SetStream          func(h Handle, s cuda.Stream) Status `c:"cudnnSetStream"`

	BackendCreateDescriptor  func(kind Kind, d *Descriptor) Status                                                               `c:"cudnnBackendCreateDescriptor"`
	BackendDestroyDescriptor func(d Descriptor) Status                                                                           `c:"cudnnBackendDestroyDescriptor"`
	BackendFinalize          func(d Descriptor) Status                                                                           `c:"cudnnBackendFinalize"`
	BackendSetAttribute      func(d Descriptor, name Attribute, t ValueType, count int, values unsafe.Pointer) Status            `c:"cudnnBackendSetAttribute"`
	BackendGetAttribute      func(d Descriptor, name Attribute, t ValueType, room int, count *int, values unsafe.Pointer) Status `c:"cudnnBackendGetAttribute"`
	BackendExecute           func(h Handle, plan, pack Descriptor) Status                                                        `c:"cudnnBackendExecute"`

	CreateTensorDescriptor  func(d *Descriptor) Status                                                                                               `c:"cudnnCreateTensorDescriptor"`
	DestroyTensorDescriptor func(d Descriptor) Status                                                                                                `c:"cudnnDestroyTensorDescriptor"`
	SetTensorNdDescriptor   func(d Descriptor, t DataType, rank int32, dims, strides *int32) Status                                                  `c:"cudnnSetTensorNdDescriptor"`
	TransformTensor         func(h Handle, alpha *float32, xDesc Descriptor, x cuda.Pointer, beta *float32, yDesc Descriptor, y cuda.Pointer) Status `c:"cudnnTransformTensor"`

	CreatePoolingDescriptor      func(d *Descriptor) Status                                                                                                             `c:"cudnnCreatePoolingDescriptor"`
	DestroyPoolingDescriptor     func(d Descriptor) Status                                                                                                              `c:"cudnnDestroyPoolingDescriptor"`
	SetPoolingNdDescriptor       func(d Descriptor, mode PoolingMode, nan, rank int32, window, pads, strides *int32) Status                                             `c:"cudnnSetPoolingNdDescriptor"`
	GetPoolingNdForwardOutputDim func(d, xDesc Descriptor, rank int32, dims *int32) Status                                                                              `c:"cudnnGetPoolingNdForwardOutputDim"`
	PoolingForward               func(h Handle, d Descriptor, alpha *float32, xDesc Descriptor, x cuda.Pointer, beta *float32, yDesc Descriptor, y cuda.Pointer) Status `c:"cudnnPoolingForward"`

	SoftmaxForward func(h Handle, algorithm SoftmaxAlgorithm, mode int32, alpha *float32, xDesc Descriptor, x cuda.Pointer, beta *float32, yDesc Descriptor, y cuda.Pointer) Status `c:"cudnnSoftmaxForward"`

	CreateLRNDescriptor    func(d *Descriptor) Status                                                                                                                         `c:"cudnnCreateLRNDescriptor"`
	DestroyLRNDescriptor   func(d Descriptor) Status                                                                                                                          `c:"cudnnDestroyLRNDescriptor"`
	SetLRNDescriptor       func(d Descriptor, size uint32, alpha, beta, k float64) Status                                                                                     `c:"cudnnSetLRNDescriptor"`
	LRNCrossChannelForward func(h Handle, d Descriptor, mode int32, alpha *float32, xDesc Descriptor, x cuda.Pointer, beta *float32, yDesc Descriptor, y cuda.Pointer) Status `c:"cudnnLRNCrossChannelForward"`

	BatchNormalizationForwardInference func(h Handle, mode int32, alpha, beta *float32, xDesc Descriptor, x cuda.Pointer, yDesc Descriptor, y cuda.Pointer, channelDesc Descriptor, scale, bias, mean, variance cuda.Pointer, epsilon float64) Status `c:"cudnnBatchNormalizationForwardInference"`

	CreateDropoutDescriptor  func(d *Descriptor) Status                                                                      `c:"cudnnCreateDropoutDescriptor"`
	DestroyDropoutDescriptor func(d Descriptor) Status                                                                       `c:"cudnnDestroyDropoutDescriptor"`
	SetDropoutDescriptor     func(d Descriptor, h Handle, ratio float32, states cuda.Pointer, bytes int, seed uint64) Status `c:"cudnnSetDropoutDescriptor"`

	CreateRNNDescriptor      func(d *Descriptor) Status                                                                                                                                                                                                                                                                                                               `c:"cudnnCreateRNNDescriptor"`
	DestroyRNNDescriptor     func(d Descriptor) Status                                                                                                                                                                                                                                                                                                                `c:"cudnnDestroyRNNDescriptor"`
	SetRNNDescriptor         func(d Descriptor, algorithm int32, cell Cell, biasMode, directionMode, inputMode int32, data, compute DataType, math MathType, input, hidden, projection, layers int32, dropout Descriptor, flags uint32) Status                                                                                                                        `c:"cudnnSetRNNDescriptor_v8"`
	CreateRNNDataDescriptor  func(d *Descriptor) Status                                                                                                                                                                                                                                                                                                               `c:"cudnnCreateRNNDataDescriptor"`
	DestroyRNNDataDescriptor func(d Descriptor) Status                                                                                                                                                                                                                                                                                                                `c:"cudnnDestroyRNNDataDescriptor"`
	SetRNNDataDescriptor     func(d Descriptor, t DataType, layout SequenceLayout, steps, batch, width int32, lengths *int32, fill *uint64) Status                                                                                                                                                                                                                    `c:"cudnnSetRNNDataDescriptor"`
	GetRNNWeightSpaceSize    func(h Handle, d Descriptor, bytes *int) Status                                                                                                                                                                                                                                                                                          `c:"cudnnGetRNNWeightSpaceSize"`
	GetRNNWeightParams       func(h Handle, d Descriptor, pass int32, bytes int, space cuda.Pointer, layer int32, matrixDesc Descriptor, matrix *cuda.Pointer, biasDesc Descriptor, bias *cuda.Pointer) Status                                                                                                                                                        `c:"cudnnGetRNNWeightParams"`
	GetRNNTempSpaceSizes     func(h Handle, d Descriptor, mode int32, xDesc Descriptor, work, reserve *int) Status                                                                                                                                                                                                                                                    `c:"cudnnGetRNNTempSpaceSizes"`
	RNNForward               func(h Handle, d Descriptor, mode int32, lengths cuda.Pointer, xDesc Descriptor, x cuda.Pointer, yDesc Descriptor, y cuda.Pointer, hDesc Descriptor, hx, hy cuda.Pointer, cDesc Descriptor, cx, cy cuda.Pointer, weightBytes int, weights cuda.Pointer, workBytes int, work cuda.Pointer, reserveBytes int, reserve cuda.Pointer) Status `c:"cudnnRNNForward"`

	PoolingBackward            func(h Handle, d Descriptor, alpha *float32, yDesc Descriptor, y cuda.Pointer, dyDesc Descriptor, dy cuda.Pointer, xDesc Descriptor, x cuda.Pointer, beta *float32, dxDesc Descriptor, dx cuda.Pointer) Status                                                                                                                                `c:"cudnnPoolingBackward"`
	SoftmaxBackward            func(h Handle, algorithm SoftmaxAlgorithm, mode int32, alpha *float32, yDesc Descriptor, y cuda.Pointer, dyDesc Descriptor, dy cuda.Pointer, beta *float32, dxDesc Descriptor, dx cuda.Pointer) Status                                                                                                                                        `c:"cudnnSoftmaxBackward"`
	BatchNormalizationBackward func(h Handle, mode int32, alpha, beta, channelAlpha, channelBeta *float32, xDesc Descriptor, x cuda.Pointer, dyDesc Descriptor, dy cuda.Pointer, dxDesc Descriptor, dx cuda.Pointer, channelDesc Descriptor, scale, dScale, dBias cuda.Pointer, epsilon float64, savedMean, savedVariance cuda.Pointer) Status                               `c:"cudnnBatchNormalizationBackward"`
	RNNBackwardData            func(h Handle, d Descriptor, lengths cuda.Pointer, yDesc Descriptor, y, dy cuda.Pointer, xDesc Descriptor, dx cuda.Pointer, hDesc Descriptor, hx, dhy, dhx cuda.Pointer, cDesc Descriptor, cx, dcy, dcx cuda.Pointer, weightBytes int, weights cuda.Pointer, workBytes int, work cuda.Pointer, reserveBytes int, reserve cuda.Pointer) Status `c:"cudnnRNNBackwardData_v8"`
	RNNBackwardWeights         func(h Handle, d Descriptor, mode int32, lengths cuda.Pointer, xDesc Descriptor, x cuda.Pointer, hDesc Descriptor, hx cuda.Pointer, yDesc Descriptor, y cuda.Pointer, weightBytes int, dWeights cuda.Pointer, workBytes int, work cuda.Pointer, reserveBytes int, reserve cuda.Pointer) Status                                                `c:"cudnnRNNBackwardWeights_v8"`

	CreateCTCLossDescriptor  func(d *Descriptor) Status                                                                                                                                                                                           `c:"cudnnCreateCTCLossDescriptor"`
	DestroyCTCLossDescriptor func(d Descriptor) Status                                                                                                                                                                                            `c:"cudnnDestroyCTCLossDescriptor"`
	SetCTCLossDescriptor     func(d Descriptor, compute DataType, normalization, gradientMode, mostLabels int32) Status                                                                                                                           `c:"cudnnSetCTCLossDescriptor_v9"`
	GetCTCLossWorkspaceSize  func(h Handle, xDesc, dxDesc Descriptor, labels, labelCounts, steps *int32, algorithm int32, d Descriptor, bytes *int) Status                                                                                        `c:"cudnnGetCTCLossWorkspaceSize"`
	CTCLoss                  func(h Handle, xDesc Descriptor, x cuda.Pointer, labels, labelCounts, steps *int32, losses cuda.Pointer, dxDesc Descriptor, dx cuda.Pointer, algorithm int32, d Descriptor, work cuda.Pointer, workBytes int) Status `c:"cudnnCTCLoss"`
}
