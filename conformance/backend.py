"""An ONNX backend that runs models through the onnxrun command.

The environment variable ONNXRUN names the command, and may add flags, as in
"./onnxrun --no-optimize". The default is the binary that `make onnxrun` builds.
"""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend import base

ROOT = Path(__file__).resolve().parent.parent
COMMAND = shlex.split(os.environ.get("ONNXRUN", "")) or [str(ROOT / "onnxrun")]


def encode(value: Any, declared: onnx.TypeProto) -> bytes:  # noqa: ANN401
    """Return the .pb file of a value."""
    if declared.HasField("sequence_type"):
        return bytes(numpy_helper.from_list(value).SerializeToString())
    if declared.HasField("optional_type"):
        return bytes(numpy_helper.from_optional(value).SerializeToString())
    return bytes(numpy_helper.from_array(np.asarray(value)).SerializeToString())


def decode(data: bytes, declared: onnx.TypeProto) -> object:
    """Return the value in a .pb file."""
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


class Prepared(base.BackendRep):
    """A model that starts the command for each run."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model

    def run(self, inputs: Sequence[object], **_: object) -> tuple[object, ...]:
        graph = self.model.graph
        initialized = {tensor.name for tensor in graph.initializer}
        declared = [value.type for value in graph.input if value.name not in initialized]
        with tempfile.TemporaryDirectory() as scratch:
            files = {"model.onnx": self.model.SerializeToString()}
            for k, (value, type_) in enumerate(zip(inputs, declared, strict=True)):
                files[f"input_{k}.pb"] = encode(value, type_)
            for name, data in files.items():
                Path(scratch, name).write_bytes(data)

            paths = [str(Path(scratch, name)) for name in files]
            arguments = [*COMMAND, *paths, "-o", scratch, "--output-format", "pb"]
            done = subprocess.run(arguments, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise RuntimeError(done.stderr)
            return tuple(
                decode(Path(scratch, f"output_{k}.pb").read_bytes(), output.type)
                for k, output in enumerate(graph.output)
            )


class Backend(base.Backend):
    """The command, as onnx.backend.test.BackendTest expects to find it."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **_: object) -> Prepared:
        return Prepared(model)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU"
