"""Rewrite the cases in this folder, whose expected values come from torchvision and ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
rng = np.random.default_rng(0)


def normal(*shape: int) -> Array:
    return rng.standard_normal(shape).astype(np.float32)


def describe(name: str, x: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)


def write(name: str, node: onnx.NodeProto, inputs: list[Array], outputs: list[Array] | None = None) -> None:
    """Write a case of one node. Outputs that are not given are ONNX Runtime's."""
    feed = dict(zip(node.input, inputs, strict=True))
    results = [helper.make_empty_tensor_value_info(output) for output in node.output]
    graph = helper.make_graph([node], name, [describe(*item) for item in feed.items()], results)
    opsets = [helper.make_opsetid("", 19)] + ([helper.make_opsetid(node.domain, 1)] if node.domain else [])
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    if outputs is None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more would quantise parts of a batch apart
        outputs = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    for result, y in zip(model.graph.output, outputs, strict=True):
        result.CopyFrom(describe(result.name, y))
    data = Path(__file__).parent / name / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(model, data.parent / "model.onnx")
    for role, arrays in ("input", inputs), ("output", outputs):
        for i, x in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(x), data / f"{role}_{i}.pb")


def deform_conv(name: str, group: int, offset_group: int, masked: bool) -> None:
    strides, pads, dilations = [2, 1], [1, 2], [1, 2]
    taps = offset_group * 3 * 2
    x, w, bias = normal(2, 6, 5, 3), normal(6, 6 // group, 3, 2), normal(6)
    offset, mask = 1.5 * normal(2, 2 * taps, 3, 5), [normal(2, taps, 3, 5)] if masked else []
    y = torchvision.ops.deform_conv2d(
        *map(torch.from_numpy, (x, offset, w, bias)), strides, pads, dilations, *map(torch.from_numpy, mask)
    )
    node = helper.make_node(
        "DeformConv",
        ["x", "w", "offset", "bias"] + ["mask"] * masked,
        ["y"],
        strides=strides,
        pads=pads * 2,
        dilations=dilations,
        group=group,
        offset_group=offset_group,
    )
    write(name, node, [x, w, offset, bias, *mask], [y.numpy()])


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


def recurrent(name: str, op: str, inputs: dict[str, Array], attributes: dict[str, Any]) -> None:
    outputs = ["y", "y_h"] + ["y_c"] * ("c" in inputs)
    node = helper.make_node(op, list(inputs), outputs, direction="bidirectional", hidden_size=2, **attributes)
    write(name, node, list(inputs.values()))


def quantized_lstm(name: str, dtype: type[np.integer[Any]], zero: int, scales: tuple[int, ...]) -> None:
    inputs = recurrent_inputs(4)
    for key, depth in ("w", 4), ("r", 2):
        # Seven bits keep ONNX Runtime's AVX2 kernels from saturating.
        inputs[key] = (rng.integers(-63, 64, (2, depth, 8)) + zero).astype(dtype)
        inputs[f"{key}_scale"] = np.abs(normal(*scales)) / 64
        inputs[f"{key}_zero"] = np.full(scales, zero, dtype)
    recurrent(name, "DynamicQuantizeLSTM", inputs, {"domain": "com.microsoft"})


def main() -> None:
    deform_conv("deform_conv_offset_groups", group=1, offset_group=2, masked=False)
    deform_conv("deform_conv_masked_unequal_groups", group=2, offset_group=3, masked=True)
    activations = {
        "activations": ["HardSigmoid", "Elu", "Sigmoid", "ScaledTanh"],
        "activation_alpha": [0.3, 0.7, 1.5],
        "activation_beta": [0.4, 0.6],
    }
    recurrent("gru_activations", "GRU", recurrent_inputs(3), activations)
    recurrent("gru_linear_before_reset", "GRU", recurrent_inputs(3), {"linear_before_reset": 1, "clip": 0.8})
    recurrent("lstm_input_forget", "LSTM", recurrent_inputs(4), {"input_forget": 1, "clip": 0.8})
    quantized_lstm("quantized_lstm_per_channel", np.int8, 0, (2, 8))
    quantized_lstm("quantized_lstm_per_tensor", np.uint8, 64, (2,))


if __name__ == "__main__":
    main()
