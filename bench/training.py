"""Time a ResNet-18 training step at batch 8 against PyTorch: `make bench-training`.

A step is the forward pass with batch statistics, cross entropy, the backward pass, and descent with momentum.
"""

import argparse
import json
import math
import statistics
import sys
import time

import numpy as np

from bench.process import execute
from models.registry import ROOT

FOLDER = ROOT / ".cache" / "training"
MODEL, WEIGHTS, BATCH = FOLDER / "resnet18.onnx", FOLDER / "resnet18.pt", FOLDER / "batch.npz"
DRIVER = ROOT / ".cache" / "bin" / "trainstep"
WARM_UP = 2


def prepare() -> None:
    """Export the network with its BatchNorm nodes, which the inference benchmark's copy has folded."""
    import torch
    import torchvision

    from models import export, weights

    random = np.random.default_rng(0)
    images = random.standard_normal((8, 3, 224, 224), dtype=np.float32)
    net = weights.seeded(torchvision.models.resnet18, images[:2])
    FOLDER.mkdir(exist_ok=True)
    torch.save(net.state_dict(), WEIGHTS)
    axes = {"images": {0: "batch"}}
    export.torchscript(net, MODEL, [{"images": images[:1]}], ["logits"], axes=axes, fold=False)
    np.savez(BATCH, images=images, labels=random.integers(1000, size=len(images)))


def pytorch(threads: int, steps: int, channels_last: bool) -> None:
    """Do what the Go driver does, in PyTorch's eager mode."""
    import torch
    import torchvision

    torch.set_num_threads(threads)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    net = torchvision.models.resnet18().to(memory_format=layout)
    net.load_state_dict(torch.load(WEIGHTS))
    images, labels = (torch.from_numpy(np.load(BATCH)[name]) for name in ["images", "labels"])
    images = images.to(memory_format=layout)
    optimizer = torch.optim.SGD(net.parameters(), 0.001, momentum=0.9)
    losses, times = [], []
    for _ in range(WARM_UP + steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(net(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        times.append(1000 * (time.perf_counter() - start))
    print(json.dumps({"losses": losses[:WARM_UP], "median_ms": statistics.median(times[WARM_UP:])}))


def compare(threads: int, steps: int, rounds: int) -> None:
    """Let the runtimes take turns, each in a process of its own, and check that they learn alike."""
    peer = [sys.executable, "-m", "bench.training", "--threads", threads, "--steps", steps, "--peer"]
    commands = {
        "onnxrun": [DRIVER, "-threads", threads, "-steps", steps, MODEL, BATCH],
        "PyTorch": [*peer, "default"],
        "PyTorch, channels-last": [*peer, "channels-last"],
    }
    order, times = list(commands), {name: list[float]() for name in commands}
    expected: list[float] = []
    for _ in range(rounds):
        for name in order:
            result = json.loads(execute(*commands[name]).output)
            expected = expected or result["losses"]
            if not all(
                math.isclose(a, b, rel_tol=1e-3) for a, b in zip(expected, result["losses"], strict=True)
            ):
                sys.exit(f"{name} has the losses {result['losses']}, and onnxrun {expected}")
            times[name].append(result["median_ms"])
        order.reverse()
    medians = {name: statistics.median(samples) for name, samples in times.items()}
    for name, median in medians.items():
        ratio = medians["onnxrun"] / median
        print(f"threads {threads}: {name:22} {median:6.0f} ms; onnxrun takes {ratio:.2f} of that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--steps", type=int, default=3, help="timed in each turn")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", choices=["default", "channels-last"], help="take one of PyTorch's turns")
    args = parser.parse_args()
    if not BATCH.exists():
        prepare()
    for threads in args.threads:
        if args.peer:
            pytorch(threads, args.steps, args.peer == "channels-last")
        else:
            compare(threads, args.steps, args.rounds)


if __name__ == "__main__":
    main()
