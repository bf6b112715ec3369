"""PyTorch's two exporters behind one signature, and seeded weights."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from torch import nn

from models.inputs import Array, Feed
from models.oracle import Oracle, distance

# For each input or output, the names of its dynamic axes.
Axes = Mapping[str, Mapping[int, str]]

torch.set_num_threads(1)


def torchscript(
    net: nn.Module,
    path: Path,
    feeds: Sequence[Feed],
    outputs: Sequence[str],
    *,
    axes: Axes | None = None,
    fold: bool = True,
) -> None:
    """Export by tracing on the first feed, at opset 17. Without fold, BatchNorm stays a node."""
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            net.eval(),
            _arguments(feeds[0]),
            path,
            dynamo=False,
            opset_version=17,
            input_names=list(feeds[0]),
            output_names=outputs,
            dynamic_axes=axes,
            do_constant_folding=fold,
        )
    _verify(net, path, feeds[-1])


def dynamo(
    net: nn.Module,
    path: Path,
    feeds: Sequence[Feed],
    outputs: Sequence[str],
    *,
    axes: Axes | None = None,
    external_data: bool = False,
) -> None:
    """Export with torch.export on the first feed, at the exporter's default opset.

    A dynamic axis must not have size 1 in that feed, or the exporter takes it for a constant.
    """
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            net.eval(),
            _arguments(feeds[0]),
            path,
            dynamo=True,
            verbose=False,
            input_names=list(feeds[0]),
            output_names=outputs,
            dynamic_shapes=[dict(axes[name]) for name in feeds[0]] if axes else None,
            external_data=external_data,
        )
    _verify(net, path, feeds[-1])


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


def _arguments(feed: Feed) -> tuple[torch.Tensor, ...]:
    return tuple(torch.from_numpy(value) for value in feed.values())


def _verify(net: nn.Module, path: Path, feed: Feed) -> None:
    """Check the export against PyTorch: a trace can freeze a size that was meant to vary."""
    got = Oracle(path).run(feed)
    with torch.no_grad():
        result = net(*_arguments(feed))
    tensors = [result] if isinstance(result, torch.Tensor) else result
    error = distance(got, {name: t.numpy() for name, t in zip(got, tensors, strict=True)})
    if not error < 1e-4:
        raise ValueError(f"{path.parent.name}: the export is {error:.1e} away from PyTorch")
