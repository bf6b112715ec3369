"""Recurrent layers: 128 to 256 features, two layers, bidirectional, 100 steps."""

from pathlib import Path

import torch
from torch import Tensor, nn

from models import export, inputs
from models.inputs import Feed


class Recurrent(nn.Module):
    """Maps [steps, batch, 128] to [steps, batch, 512] and the final states."""

    def __init__(self, kind: type[nn.LSTM | nn.GRU]) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.layers = kind(128, 256, num_layers=2, bidirectional=True)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        output, state = self.layers(x)
        return (output, *state) if isinstance(state, tuple) else (output, state)


def lstm(path: Path) -> list[Feed]:
    feeds = [{"input": inputs.noise(steps, batch, 128)} for steps, batch in ((100, 1), (17, 3))]
    sequence, state = {0: "steps", 1: "batch"}, {1: "batch"}
    axes = {"input": sequence, "output": sequence, "hidden": state, "cell": state}
    export.torchscript(Recurrent(nn.LSTM), path, feeds, ["output", "hidden", "cell"], axes=axes)
    return feeds


def gru(path: Path) -> list[Feed]:
    feeds = [{"input": inputs.noise(100, 1, 128)}]
    export.torchscript(Recurrent(nn.GRU), path, feeds, ["output", "hidden"])
    return feeds
