"""Float32 models converted to narrower types by ONNX Runtime's tools."""

from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from models import inputs
from models.build import require
from models.inputs import Feed


class Calibration(quantization.CalibrationDataReader):
    """The images from which activations take their ranges."""

    def __init__(self) -> None:
        self._feeds = ({"input": inputs.images(1, 224, 224, seed)} for seed in range(1, 5))

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def resnet50_qdq(path: Path) -> list[Feed]:
    """Static quantisation: uint8 activations, and int8 weights with a scale per channel."""
    quantization.quantize_static(
        require("resnet50"),
        path,
        Calibration(),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        per_channel=True,
    )
    return [{"input": inputs.images(batch, 224, 224)} for batch in (1, 2)]


def resnet18_fp16(path: Path) -> list[Feed]:
    """Float16 throughout, the input and output included."""
    model = convert_float_to_float16(onnx.load(require("resnet18")))
    OnnxModel.graph_topological_sort(model.graph)
    onnx.save(model, path)
    return [{"input": inputs.images(*shape).astype("float16")} for shape in ((1, 224, 224), (2, 131, 97))]
