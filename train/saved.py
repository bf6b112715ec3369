"""The Python half of the test that ONNX's own tools accept a saved model."""

import sys

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def prepare(source: str, destination: str) -> None:
    """Copy a model, with fields that a writer might drop, typed data, and external data."""
    model = onnx.shape_inference.infer_shapes(onnx.load(source))
    onnx.helper.set_model_props(model, {"licence": "any"})
    model.graph.doc_string = model.graph.node[0].doc_string = model.graph.initializer[0].doc_string = "kept"
    bias = next(t for t in model.graph.initializer if t.name == "head.3.bias")
    bias.float_data.extend(numpy_helper.to_array(bias))
    bias.ClearField("raw_data")
    onnx.save(model, destination, save_as_external_data=True, size_threshold=100)


def check(original: str, saved: str, inputs: str, output: str, *trained: str) -> None:
    """Check that a model is valid and differs from its original in the trained weights alone, and run it."""
    onnx.checker.check_model(saved, full_check=True)
    before, after = onnx.load(original), onnx.load(saved, load_external_data=False)
    for old, new in zip(before.graph.initializer, after.graph.initializer, strict=True):
        changed = not np.array_equal(numpy_helper.to_array(old), numpy_helper.to_array(new))
        assert changed == (old.name in trained), old.name
        for field in ("raw_data", "float_data", "data_location"):
            old.ClearField(field)
            new.ClearField(field)
    assert before == after
    session = onnxruntime.InferenceSession(saved, providers=["CPUExecutionProvider"])
    np.save(output, session.run(None, {"x": np.load(inputs)["x"]})[0])


if __name__ == "__main__":
    if sys.argv[1] == "prepare":
        prepare(*sys.argv[2:])
    else:
        check(*sys.argv[2:])
