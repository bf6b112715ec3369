"""Export four small networks with what PyTorch's autograd makes of them, for this package's tests.

Run `.cache/venv-full/bin/python -m train.networks`.
"""

import copy
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models import export

FOLDER = Path(__file__).parent / "testdata"
STEPS = 3
DECAY = 0.01

Loss = Callable[[Tensor, Tensor], Tensor]

OPTIMIZERS: dict[str, Callable[[Iterable[Tensor]], torch.optim.Optimizer]] = {
    "momentum": lambda weights: torch.optim.SGD(weights, 0.1, momentum=0.9, weight_decay=DECAY),
    "adagrad": lambda weights: torch.optim.Adagrad(weights, 0.1, eps=1e-6, weight_decay=DECAY),
    "adam": lambda weights: torch.optim.Adam(weights, 0.01, weight_decay=DECAY),
}


class Convolutional(nn.Module):
    """A strided stem, a residual block with a depthwise layer, and a classifier."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 12, 5, 2, 2, bias=False), nn.BatchNorm2d(12), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        )
        self.block = nn.Sequential(
            *(nn.Conv2d(12, 12, 3, padding=1, bias=False), nn.BatchNorm2d(12), nn.ReLU()),
            *(nn.Conv2d(12, 12, 3, padding=1, groups=12, bias=False), nn.BatchNorm2d(12)),
        )
        self.head = nn.Sequential(nn.Conv2d(12, 8, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        return self.head(torch.relu(x + self.block(x)))


class Recurrent(nn.Module):
    """A recurrent layer with a linear one on each step."""

    def __init__(self, layer: nn.Module, width: int) -> None:
        super().__init__()
        self.layer, self.head = layer, nn.Linear(width, 5)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.layer(x)[0])


def ctc(scores: Tensor, labels: Tensor) -> Tensor:
    steps = torch.full([len(labels)], len(scores))
    return functional.ctc_loss(
        scores.log_softmax(2), labels, steps, labels.count_nonzero(1), reduction="none"
    ).mean()


def write(name: str, net: nn.Module, x: Tensor, batch_axis: int, target: Tensor, loss: Loss) -> None:
    with torch.no_grad():  # Exporters merge equal tensors, and zeros and ones hide faults.
        for value in net.state_dict().values():
            if value.is_floating_point() and value.std() == 0:
                value += torch.rand_like(value) / 2
    axes = {"x": {batch_axis: "batch"}, "y": {batch_axis: "batch"}}
    export.torchscript(net, FOLDER / f"{name}.onnx", [{"x": x.numpy()}], ["y"], axes=axes, fold=False)

    x = x.requires_grad_()
    y = net.eval()(x)
    seed = torch.randn_like(y)
    arrays = {"x": x, "target": target, "gradient:y": seed, "gradient:x": torch.autograd.grad(y, x, seed)[0]}

    trained = copy.deepcopy(net).train()
    arrays["loss"] = loss(trained(x), target)
    arrays["loss"].backward()
    arrays |= {f"descent/{key}": weight.grad for key, weight in trained.named_parameters()}
    arrays |= {f"statistic/{key}": mean for key, mean in trained.named_buffers() if key.endswith("mean")}

    for label, make in OPTIMIZERS.items() if name == "gru" else ():
        trained = copy.deepcopy(net).train()
        optimizer = make(trained.parameters())
        for step in range(1, STEPS + 1):
            if label == "adam":  # ONNX adds epsilon before it corrects the bias, and PyTorch after.
                optimizer.param_groups[0]["eps"] = 1e-8 / (1 - 0.999**step) ** 0.5
            optimizer.zero_grad()
            loss(trained(x), target).backward()
            optimizer.step()
        arrays |= {f"{label}/{key}": weight for key, weight in trained.named_parameters()}
    np.savez_compressed(FOLDER / f"{name}.npz", **{key: t.detach().numpy() for key, t in arrays.items()})


def main() -> None:
    torch.manual_seed(0)
    torch.backends.mha.set_fastpath_enabled(False)
    write(
        "cnn",
        Convolutional(),
        torch.randn(3, 3, 18, 18),
        0,
        torch.tensor([4, 0, 2]),
        functional.cross_entropy,
    )
    lstm = Recurrent(nn.LSTM(4, 6, num_layers=2, bidirectional=True), 12)
    write(
        "lstm", lstm, torch.randn(9, 3, 4), 1, torch.tensor([[1, 1, 3, 2], [4, 2, 0, 0], [3, 0, 0, 0]]), ctc
    )
    write(
        "gru", Recurrent(nn.GRU(4, 7), 7), torch.randn(6, 3, 4), 1, torch.randn(6, 3, 5), functional.mse_loss
    )
    block = nn.TransformerEncoderLayer(12, 3, 20, dropout=0, activation="gelu", batch_first=True)
    write(
        "transformer",
        nn.Sequential(block),
        torch.randn(2, 5, 12),
        0,
        torch.randn(2, 5, 12),
        functional.mse_loss,
    )


if __name__ == "__main__":
    main()
