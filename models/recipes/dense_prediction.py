"""Encoder-decoder networks that predict at every position: a U-Net and a one-stage detector."""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from models import export, inputs, weights
from models.inputs import Feed


def unet(path: Path) -> list[Feed]:
    feeds = [{"input": inputs.images(*shape)} for shape in ((1, 128, 128), (2, 48, 80))]
    image = {0: "batch", 2: "height", 3: "width"}
    net = weights.seeded(UNet, inputs.images(4, 128, 128, seed=1))
    export.torchscript(net, path, feeds, ["mask"], axes={"input": image, "mask": image})
    return feeds


def yolo(path: Path) -> list[Feed]:
    feeds = [{"input": inputs.images(1, 320, 320)}]
    net = weights.seeded(Yolo, inputs.images(4, 320, 320, seed=1))
    export.torchscript(net, path, feeds, ["distances", "scores"])
    return feeds


def _conv(
    before: int, after: int, size: int = 3, stride: int = 1, activation: type[nn.Module] = nn.SiLU
) -> nn.Module:
    conv = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(after), activation())


class UNet(nn.Module):
    """Four levels down by pooling, and up again by ConvTranspose with skip connections."""

    def __init__(self) -> None:
        super().__init__()

        def level(before: int, after: int) -> nn.Module:
            return nn.Sequential(
                _conv(before, after, activation=nn.ReLU), _conv(after, after, activation=nn.ReLU)
            )

        widths = [32, 64, 128, 256, 512]
        rising = list(pairwise(reversed(widths)))
        self.stem = level(3, widths[0])
        self.down = nn.ModuleList(level(a, b) for a, b in pairwise(widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in rising)
        self.merge = nn.ModuleList(level(a, b) for a, b in rising)
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(functional.max_pool2d(x, 2))
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.head(x)


class CrossStage(nn.Module):
    """Sends half of the channels through residual blocks, and joins every block's result."""

    def __init__(self, before: int, after: int, depth: int = 1) -> None:
        super().__init__()
        self.half_width = half = after // 2
        self.enter = _conv(before, after, 1)
        self.blocks = nn.ModuleList(nn.Sequential(_conv(half, half), _conv(half, half)) for _ in range(depth))
        self.leave = _conv((2 + depth) * half, after, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).split(self.half_width, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class PoolPyramid(nn.Module):
    """Joins a map with itself max-pooled once, twice and three times."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = _conv(width, width // 2, 1)
        self.leave = _conv(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


class Yolo(nn.Module):
    """A small detector in the manner of YOLO, with predictions at strides 8, 16 and 32.

    For each position it gives a score per class, and the distance to each side of a box as the
    mean of a distribution over bins.
    """

    BINS, CLASSES = 16, 80

    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, depth: int) -> nn.Module:
            return nn.Sequential(_conv(width // 2, width, stride=2), CrossStage(width, width, depth))

        self.fine = nn.Sequential(_conv(3, 16, stride=2), stage(32, 1), stage(64, 2))
        self.middle = stage(128, 2)
        self.coarse = nn.Sequential(stage(256, 1), PoolPyramid(256))
        self.top_down = nn.ModuleList([CrossStage(384, 128), CrossStage(192, 64)])
        self.shrink = nn.ModuleList(_conv(width, width, stride=2) for width in (64, 128))
        self.bottom_up = nn.ModuleList([CrossStage(192, 128), CrossStage(384, 256)])
        self.heads = nn.ModuleList(
            nn.Sequential(_conv(width, 80), _conv(80, 80), nn.Conv2d(80, 4 * self.BINS + self.CLASSES, 1))
            for width in (64, 128, 256)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        maps = [self.fine(x)]
        maps.append(self.middle(maps[0]))
        maps.append(self.coarse(maps[1]))
        for i, merge in zip((1, 0), self.top_down, strict=True):
            maps[i] = merge(torch.cat([functional.interpolate(maps[i + 1], scale_factor=2), maps[i]], 1))
        for i, shrink, merge in zip((1, 2), self.shrink, self.bottom_up, strict=True):
            maps[i] = merge(torch.cat([shrink(maps[i - 1]), maps[i]], 1))

        predictions = torch.cat([head(m).flatten(2) for head, m in zip(self.heads, maps, strict=True)], 2)
        sides, classes = predictions.split([4 * self.BINS, self.CLASSES], 1)
        shares = sides.reshape(x.shape[0], 4, self.BINS, -1).transpose(2, 3).softmax(3)
        return shares @ torch.arange(self.BINS, dtype=torch.float32), classes.sigmoid()
