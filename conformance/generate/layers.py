"""DeformConv against torchvision, and recurrent layers against ONNX Runtime."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx

from .case import Array, Case, Fed, node_case, node_model

rng = np.random.default_rng(0)


def normal(*shape: int) -> Array:
    return rng.standard_normal(shape).astype(np.float32)


def deform_conv(name: str, group: int, offset_group: int, masked: bool) -> Case:
    import torch
    import torchvision

    strides, pads, dilations = [2, 1], [1, 2], [1, 2]
    taps = offset_group * 3 * 2
    x, w, bias = normal(2, 6, 5, 3), normal(6, 6 // group, 3, 2), normal(6)
    offset, mask = 1.5 * normal(2, 2 * taps, 3, 5), [normal(2, taps, 3, 5)] if masked else []
    y = torchvision.ops.deform_conv2d(
        *map(torch.from_numpy, (x, offset, w, bias)), strides, pads, dilations, *map(torch.from_numpy, mask)
    )
    window = {"strides": strides, "pads": pads * 2, "dilations": dilations}
    inputs = [x, w, offset, bias, *mask]
    attributes = {**window, "group": group, "offset_group": offset_group}
    model, _ = node_model(name, "DeformConv", [Fed(x, "") for x in inputs], "y", {"": 19}, attributes)
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return Case(name, model, inputs, [y.numpy()])


def recurrent_inputs(gates: int) -> dict[str, Array]:
    """Return the inputs of a bidirectional layer whose rows have 3, 1 and 0 steps."""
    inputs = {
        "x": normal(3, 3, 4),
        "w": normal(2, gates * 2, 4),
        "r": normal(2, gates * 2, 2),
        "b": normal(2, gates * 4),
        "lengths": np.array([3, 1, 0], np.int32),
        "h": normal(2, 3, 2),
    }
    return inputs | ({"c": normal(2, 3, 2), "p": normal(2, 6)} if gates == 4 else {})


def recurrent(name: str, op: str, inputs: dict[str, Array], attributes: dict[str, Any]) -> Case:
    outputs = "y y_h y_c" if "c" in inputs else "y y_h"
    fed = [Fed(x, "") for x in inputs.values()]
    return node_case(name, op, fed, outputs, opset=19, direction="bidirectional", hidden_size=2, **attributes)


def quantized_lstm(name: str, dtype: type[np.integer[Any]], zero: int, scales: tuple[int, ...]) -> Case:
    inputs = recurrent_inputs(4)
    for key, depth in ("w", 4), ("r", 2):
        # Seven bits keep ONNX Runtime's AVX2 kernels from saturating.
        inputs[key] = (rng.integers(-63, 64, (2, depth, 8)) + zero).astype(dtype)
        inputs[f"{key}_scale"] = np.abs(normal(*scales)) / 64
        inputs[f"{key}_zero"] = np.full(scales, zero, dtype)
    return recurrent(name, "com.microsoft:DynamicQuantizeLSTM", inputs, {})


def cases() -> Iterator[Case]:
    yield deform_conv("deform_conv_offset_groups", group=1, offset_group=2, masked=False)
    yield deform_conv("deform_conv_masked_unequal_groups", group=2, offset_group=3, masked=True)
    activations = {
        "activations": ["HardSigmoid", "Elu", "Sigmoid", "ScaledTanh"],
        "activation_alpha": [0.3, 0.7, 1.5],
        "activation_beta": [0.4, 0.6],
    }
    yield recurrent("gru_activations", "GRU", recurrent_inputs(3), activations)
    yield recurrent(
        "gru_linear_before_reset", "GRU", recurrent_inputs(3), {"linear_before_reset": 1, "clip": 0.8}
    )
    yield recurrent("lstm_input_forget", "LSTM", recurrent_inputs(4), {"input_forget": 1, "clip": 0.8})
    yield quantized_lstm("quantized_lstm_per_channel", np.int8, 0, (2, 8))
    yield quantized_lstm("quantized_lstm_per_tensor", np.uint8, 64, (2,))
