"""Cases in ONNX's backend-test layout, and a way to make them from one node."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

TESTDATA = Path(__file__).parent.parent / "testdata"

Array = NDArray[Any]
Value = Array | dict[Any, Any] | list[dict[Any, Any]]


@dataclass
class Case:
    """A model, its inputs in order, and its expected outputs. None is not compared."""

    name: str
    model: onnx.ModelProto
    inputs: Sequence[Value]
    outputs: Sequence[Value | None]


@dataclass
class Fed:
    """An input of a node that is fed at run time. Its leading axes may have names."""

    data: Array
    axes: str = "batch"


Input = Fed | Array | None


def encode_map(pairs: dict[Any, Any]) -> onnx.MapProto:
    """Unlike numpy_helper.from_dict, takes string keys."""
    values = numpy_helper.from_list([np.array(value) for value in pairs.values()])
    if all(isinstance(key, str) for key in pairs):
        return helper.make_map("", onnx.TensorProto.STRING, [key.encode() for key in pairs], values)
    return helper.make_map("", onnx.TensorProto.INT64, list(pairs), values)


def encode(value: Value) -> onnx.MapProto | onnx.SequenceProto | onnx.TensorProto:
    if isinstance(value, dict):
        return encode_map(value)
    if isinstance(value, list):
        maps = [encode_map(pairs) for pairs in value]
        return onnx.SequenceProto(elem_type=onnx.SequenceProto.MAP, map_values=maps)
    return numpy_helper.from_array(value)


def write_suite(name: str, cases: Iterable[Case]) -> None:
    shutil.rmtree(TESTDATA / name, ignore_errors=True)
    for case in cases:
        data = TESTDATA / name / case.name / "test_data_set_0"
        data.mkdir(parents=True)
        onnx.save(case.model, data.parent / "model.onnx")
        for role, values in (("input", case.inputs), ("output", case.outputs)):
            for i, value in enumerate(values):
                if value is not None:
                    (data / f"{role}_{i}.pb").write_bytes(encode(value).SerializeToString())


def declare(name: str, fed: Fed) -> onnx.ValueInfoProto:
    shape: list[str | int] = list(fed.data.shape)
    for axis, label in enumerate(fed.axes.split()):
        if label != "_":
            shape[axis] = label
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(fed.data.dtype), shape)


def node_model(
    name: str,
    operator: str,
    inputs: Sequence[Input],
    outputs: str,
    opsets: dict[str, int],
    attributes: Mapping[str, object],
) -> tuple[onnx.ModelProto, dict[str, Fed]]:
    """Returns a model of one node, and the inputs that are not its weights."""
    domain, _, op_type = operator.rpartition(":")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    results = [y.strip("_") for y in outputs.split()]
    node = helper.make_node(op_type, names, results, domain=domain)
    node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
    fed = {n: x for n, x in zip(names, inputs, strict=True) if isinstance(x, Fed)}
    graph = helper.make_graph(
        [node],
        name,
        [declare(n, x) for n, x in fed.items()],
        [onnx.ValueInfoProto(name=y) for y in results if y],
        [
            numpy_helper.from_array(x, n)
            for n, x in zip(names, inputs, strict=True)
            if isinstance(x, np.ndarray)
        ],
    )
    model = helper.make_model(
        graph,
        ir_version=10,
        opset_imports=[helper.make_opsetid(d, opsets.get(d, 1)) for d in sorted({"", domain})],
    )
    if domain == "com.microsoft" and results[-1] == "logits":  # a type that the schema leaves open
        model.graph.output[-1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model, fed


def node_case(
    name: str,
    operator: str,
    inputs: Sequence[Input],
    outputs: str = "y",
    opset: int = 17,
    ml_opset: int = 3,
    **attributes: object,
) -> Case:
    """Runs one node, named as domain:type, in ONNX Runtime. An output named _ is omitted."""
    model, fed = node_model(name, operator, inputs, outputs, {"": opset, "ai.onnx.ml": ml_opset}, attributes)
    return expect(model, fed)


def expect(model: onnx.ModelProto, fed: dict[str, Fed]) -> Case:
    """Runs a model in ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1  # more would quantise parts of a batch apart
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    expected = session.run(None, {n: x.data for n, x in fed.items()})
    for info, y in zip(model.graph.output, expected, strict=True):
        info.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(y.dtype)
    return Case(model.graph.name, model, [x.data for x in fed.values()], expected)


class Noise:
    """Repeatable float32 arrays."""

    def __init__(self) -> None:
        self.generator = np.random.default_rng(0)

    def __call__(self, *shape: int) -> Array:
        return self.generator.normal(size=shape).astype(np.float32)

    def attribute(self, count: int) -> list[float]:
        return [float(x) for x in self(count)]


def int32(values: object) -> Array:
    return np.array(values, np.int32)


def int64(values: object) -> Array:
    return np.array(values, np.int64)
