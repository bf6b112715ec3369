"""Quantised cases, whose expected values come from ONNX Runtime.

They cover the quantised operators of com.microsoft, and forms of the standard ones that ONNX's suite lacks.
"""

import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike
from onnx import TensorProto, helper

from .case import Array, Case, Fed, Input, expect, node_model

MICROSOFT = "com.microsoft"
INT4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
UINT4 = helper.tensor_dtype_to_np_dtype(TensorProto.UINT4)


class Draw:
    """Random data for one node, of which one input is fed and the others are weights."""

    def __init__(self, name: str, domain: str = MICROSOFT) -> None:
        self.name = name
        self.domain = domain
        self.random = np.random.default_rng(zlib.crc32(name.encode()))

    def ints(self, dtype: DTypeLike, *shape: int, bounds: tuple[int, int] | None = None) -> Array:
        low, high = bounds or ((-128, 128) if dtype == np.int8 else (0, 256))
        return np.asarray(self.random.integers(low, high, shape)).astype(dtype)

    def weights(self, dtype: DTypeLike, *shape: int) -> Array:
        """Signed weights have seven bits, because ONNX Runtime's AVX2 products saturate on eight."""
        return self.ints(dtype, *shape, bounds=(-64, 64) if dtype == np.int8 else None)

    def floats(self, *shape: int) -> Array:
        return np.asarray(self.random.normal(size=shape), np.float32)

    def scale(self, *shape: int, near: float = 0.02) -> Array:
        return np.asarray(near * self.random.uniform(0.7, 1.4, shape), np.float32)

    def zero(self, dtype: DTypeLike, *shape: int) -> Array:
        return self.ints(dtype, *shape, bounds=(-20, 20) if dtype == np.int8 else (108, 148))

    def tensor(self, dtype: DTypeLike, *shape: int) -> list[Array | None]:
        """A quantised tensor, its scale and its zero point."""
        return [self.ints(dtype, *shape), *self.parameters(dtype)]

    def parameters(self, dtype: DTypeLike, near: float = 0.02) -> list[Array | None]:
        return [self.scale(near=near), self.zero(dtype)]

    def case(self, operator: str, inputs: list[Array | None], fed: int = 0, **attributes: object) -> Case:
        given: list[Input] = [Fed(x, "") if i == fed and x is not None else x for i, x in enumerate(inputs)]
        return expect(*node_model(self.name, f"{self.domain}:{operator}", given, "y", {"": 21}, attributes))


def both_signs(name: str) -> Iterator[tuple[Draw, DTypeLike]]:
    yield Draw(f"{name}_uint8"), np.uint8
    yield Draw(f"{name}_int8"), np.int8


def standard() -> Iterator[Case]:
    c = Draw("matmul_per_column", "")
    weights = [c.weights(np.int8, 9, 5), c.scale(5), c.zero(np.int8, 5)]
    yield c.case("QLinearMatMul", [*c.tensor(np.uint8, 2, 3, 9), *weights, *c.parameters(np.uint8, 0.1)])

    c = Draw("conv_per_filter", "")
    filters = [c.weights(np.int8, 6, 2, 3, 3), c.scale(6), np.zeros(6, np.int8)]
    bias = c.ints(np.int32, 6, bounds=(-9000, 9000))
    inputs = [*c.tensor(np.uint8, 1, 4, 6, 5), *filters, *c.parameters(np.uint8, 0.1), bias]
    yield c.case("QLinearConv", inputs, group=2, pads=[1, 0, 2, 1], strides=[2, 1])

    c = Draw("dequantize_ragged_blocks", "")
    inputs = [c.ints(np.int8, 2, 7, 3), c.scale(2, 3, 3), c.zero(np.int8, 2, 3, 3)]
    yield c.case("DequantizeLinear", inputs, axis=1, block_size=3)


def elementwise() -> Iterator[Case]:
    c = Draw("quantize_per_axis")
    yield c.case("QuantizeLinear", [c.floats(2, 3, 4), c.scale(4, near=1e-4), c.zero(np.int16, 4)], axis=-1)
    c = Draw("dequantize_per_axis")
    yield c.case("DequantizeLinear", [c.ints(np.uint8, 2, 3, 4), c.scale(3), c.zero(np.uint8, 3)], axis=1)
    for c, t in both_signs("add"):
        yield c.case("QLinearAdd", [*c.tensor(t, 2, 3, 4), *c.tensor(t, 3, 1), *c.parameters(t)])
    c = Draw("mul")
    yield c.case("QLinearMul", [*c.tensor(np.int8, 2, 3, 4), *c.tensor(np.int8, 4), *c.parameters(np.int8)])
    c = Draw("sigmoid")
    yield c.case("QLinearSigmoid", [*c.tensor(np.uint8, 4, 8), *c.parameters(np.uint8, 0.008)])
    c = Draw("leaky_relu")
    yield c.case("QLinearLeakyRelu", [*c.tensor(np.int8, 4, 8), *c.parameters(np.int8)], alpha=0.2)
    c = Draw("where")
    branches = [*c.tensor(np.uint8, 3, 4), *c.tensor(np.uint8, 4)]
    yield c.case("QLinearWhere", [c.floats(3, 4) > 0, *branches, *c.parameters(np.uint8)])
    c = Draw("concat")
    parts = [*c.tensor(np.uint8, 2, 3), *c.tensor(np.uint8, 2, 5)]
    yield c.case("QLinearConcat", [*c.parameters(np.uint8), *parts], fed=2, axis=-1)
    for opset in (11, 13):
        c = Draw(f"softmax_opset_{opset}")
        result: list[Array] = [np.array(1 / 256, np.float32), np.array(0, np.uint8)]
        yield c.case("QLinearSoftmax", [*c.tensor(np.uint8, 2, 3, 4), *result], axis=1, opset=opset)


def pools() -> Iterator[Case]:
    for last, layout in enumerate(("channels_first", "channels_last")):
        c = Draw(f"average_pool_{layout}")
        inputs = [*c.tensor(np.uint8, 1, 4, 5, 6), *c.parameters(np.uint8)]
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1], "count_include_pad": last}
        yield c.case("QLinearAveragePool", inputs, 0, channels_last=last, **window)
        c = Draw(f"global_average_pool_{layout}")
        inputs = [*c.tensor(np.int8, 2, 3, 4, 5), *c.parameters(np.int8, 0.005)]
        yield c.case("QLinearGlobalAveragePool", inputs, channels_last=last)


def products() -> Iterator[Case]:
    for c, t in both_signs("dynamic_matmul"):
        inputs: list[Array | None] = [c.floats(2, 3, 9), c.weights(t, 9, 5), c.scale(5), c.zero(t, 5)]
        yield c.case("DynamicQuantizeMatMul", [*inputs, c.floats(5)])
    c = Draw("integer_to_float")
    inputs = [c.ints(np.uint8, 3, 9), c.ints(np.uint8, 9, 5), c.scale(1), c.scale(5)]
    yield c.case("MatMulIntegerToFloat", [*inputs, c.zero(np.uint8), c.zero(np.uint8, 5), c.floats(5)])
    c = Draw("gemm_quantized")
    inputs = [*c.tensor(np.uint8, 3, 9), c.ints(np.uint8, 5, 9), c.scale(5), c.zero(np.uint8, 5)]
    bias = c.ints(np.int32, 5, bounds=(-9000, 9000))
    yield c.case("QGemm", [*inputs, bias, *c.parameters(np.uint8, 0.1)], transB=1, alpha=0.75)
    c = Draw("gemm_to_float")
    yield c.case("QGemm", [*c.tensor(np.uint8, 9, 3), *c.tensor(np.uint8, 9, 5)], transA=1)


def nbits() -> Iterator[Case]:
    k, n, blocks = 40, 18, 3  # the last block is half full
    for bits, variant in [
        (2, "packed"),
        (4, "packed"),
        (8, "packed"),
        (4, "bare"),
        (4, "float"),
        (4, "g_idx"),
    ]:
        c = Draw(f"nbits_{bits}_{variant}")
        inputs: list[Array | None] = [c.floats(2, 2, k), c.ints(np.uint8, n, blocks, 2 * bits)]
        inputs.append(c.scale(n, blocks))
        packed = c.ints(np.uint8, n, -(-blocks * bits // 8))
        if variant == "packed":
            inputs += [packed, None, c.floats(n)]
        elif variant == "float":
            inputs += [8 + c.floats(n, blocks)]
        elif variant == "g_idx":
            # Given g_idx, ONNX Runtime 1.32 ignores packed zero points.
            inputs += [None, c.ints(np.int32, k, bounds=(0, blocks))]
        yield c.case("MatMulNBits", inputs, K=k, N=n, bits=bits, block_size=16)


def gathers() -> Iterator[Case]:
    indices = np.array([[4, 0], [-2, 4]], np.int64)
    for bits in (2, 4, 8):
        c = Draw(f"gather_packed_{bits}")
        zeros = None if bits == 8 else c.ints(np.uint8, 5, -(-3 * bits // 8))
        inputs = [c.ints(np.uint8, 5, 6 * bits), indices, c.scale(5, 3), zeros]
        yield c.case("GatherBlockQuantized", inputs, fed=1, bits=bits, block_size=16)
    c = Draw("gather_int4_along_blocks")
    inputs = [c.ints(INT4, 2, 20, bounds=(-8, 8)), indices, c.scale(2, 2), c.ints(INT4, 2, 2, bounds=(-8, 8))]
    yield c.case("GatherBlockQuantized", inputs, fed=1, gather_axis=1, block_size=16)
    c = Draw("gather_uint4")
    inputs = [c.ints(UINT4, 5, 20, 2, bounds=(0, 16)), indices, c.scale(5, 2, 2)]
    yield c.case("GatherBlockQuantized", inputs, fed=1, block_size=16)


def cases() -> Iterator[Case]:
    for family in standard, elementwise, pools, products, nbits, gathers:
        yield from family()
