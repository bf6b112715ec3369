"""Image classifiers from timm and torchvision. Each maps "input" to "logits"."""

from collections.abc import Callable
from pathlib import Path

import torchvision.models as zoo
from torch import nn

from models import export, inputs, weights
from models.inputs import Feed

BATCH = {"input": {0: "batch"}, "logits": {0: "batch"}}
BATCH_AND_SIZE = BATCH | {"input": {0: "batch", 2: "height", 3: "width"}}


def resnet18(path: Path) -> list[Feed]:
    feeds = [_feed(), _feed(2, 160, 160), _feed(1, 131, 97)]
    net = _pretrained("resnet18.a1_in1k")
    export.torchscript(net, path, feeds, ["logits"], axes=BATCH_AND_SIZE, fold=False)
    return feeds


def resnet50(path: Path) -> list[Feed]:
    feeds = [_feed(), _feed(8), _feed(2)]
    export.torchscript(_pretrained("resnet50.a1_in1k"), path, feeds, ["logits"], axes=BATCH)
    return feeds


def mobilenetv2(path: Path) -> list[Feed]:
    feeds = [_feed()]
    export.dynamo(_seeded(zoo.mobilenet_v2), path, feeds, ["logits"])
    return feeds


def efficientnet_b0(path: Path) -> list[Feed]:
    return _static(_seeded(zoo.efficientnet_b0), path)


def densenet121(path: Path) -> list[Feed]:
    return _static(_seeded(zoo.densenet121), path)


def regnet_y(path: Path) -> list[Feed]:
    return _static(_seeded(zoo.regnet_y_800mf), path)


def convnext_t(path: Path) -> list[Feed]:
    # The default layer scale, 1e-6, would switch every block off.
    return _static(_seeded(lambda: zoo.convnext_tiny(layer_scale=0.3)), path)


def swin_t(path: Path) -> list[Feed]:
    feeds = [_feed()]
    export.dynamo(_seeded(zoo.swin_t), path, feeds, ["logits"])
    return feeds


def inception_v3(path: Path) -> list[Feed]:
    net = _seeded(lambda: zoo.inception_v3(aux_logits=False, init_weights=False), 299)
    return _static(net, path, 299)


def shufflenet_v2(path: Path) -> list[Feed]:
    feeds = [_feed(), _feed(2)]
    export.torchscript(_seeded(zoo.shufflenet_v2_x1_0), path, feeds, ["logits"], axes=BATCH)
    return feeds


def squeezenet(path: Path) -> list[Feed]:
    feeds = [_feed(), _feed(2, 151, 118)]
    export.torchscript(_seeded(zoo.squeezenet1_1), path, feeds, ["logits"], axes=BATCH_AND_SIZE)
    return feeds


def _feed(batch: int = 1, height: int = 224, width: int = 224) -> Feed:
    return {"input": inputs.images(batch, height, width)}


def _pretrained(name: str) -> nn.Module:
    import timm

    return timm.create_model(name, pretrained=True)


def _seeded(make: Callable[[], nn.Module], size: int = 224) -> nn.Module:
    return weights.seeded(make, inputs.images(4, size, size, seed=1))


def _static(net: nn.Module, path: Path, size: int = 224) -> list[Feed]:
    feeds = [_feed(1, size, size)]
    export.torchscript(net, path, feeds, ["logits"])
    return feeds
