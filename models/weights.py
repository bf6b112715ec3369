"""Seeded weights. It needs only PyTorch, as the GPU kit carries it."""

from collections.abc import Callable

import torch
from torch import nn

from models.inputs import Array


def seeded(make: Callable[[], nn.Module], samples: Array | None) -> nn.Module:
    """Return a network with random weights whose activations are scaled like a trained one's.

    Default initialisation hides faults: biases are zero, normalisation is the identity, and the
    signal can fade until the output ignores the input. So every parameter is given a value that
    matters, and BatchNorm takes its statistics from the samples, if there are any.
    """
    torch.manual_seed(0)
    net = make().eval()
    for layer in net.modules():
        if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear):
            gain = "linear" if isinstance(layer, nn.Linear) else "relu"
            nn.init.kaiming_normal_(layer.weight, nonlinearity=gain)
            if layer.bias is not None:
                nn.init.normal_(layer.bias, std=0.1)
        elif isinstance(layer, nn.BatchNorm2d | nn.LayerNorm | nn.GroupNorm):
            nn.init.uniform_(layer.weight, 0.5, 1.0)
            nn.init.normal_(layer.bias, std=0.1)
        if isinstance(layer, nn.BatchNorm2d):
            # Centred on an activation's bend, a deep random network is chaotic, and blows rounding
            # errors up past any tolerance. A positive shift keeps it closer to linear.
            nn.init.uniform_(layer.bias, 0.25, 1.25)
    if samples is not None:
        calibrate(net, samples)
    return net


def calibrate(net: nn.Module, samples: Array) -> None:
    """Set the statistics of every BatchNorm layer to those that it meets on the samples."""
    for layer in net.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    with torch.no_grad():
        net(torch.from_numpy(samples))
    net.eval()
