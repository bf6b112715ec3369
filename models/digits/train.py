"""Train the sample model: `.cache/venv-full/bin/python -m models.digits.train`."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from models import export
from models.build import write_data_sets
from models.digits import data
from models.inputs import Array
from models.oracle import Oracle

FOLDER = Path(__file__).parent


def train(images: Array, labels: Array) -> nn.Module:
    """Return a network that maps [batch, 1, 8, 8] images in [0, 1] to ten logits."""
    torch.manual_seed(0)
    net = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(0.25), nn.Linear(32 * 4 * 4, 10)),
    )
    x, y = torch.from_numpy(images), torch.from_numpy(labels)
    optimizer = torch.optim.AdamW(net.parameters(), lr=2e-3)
    for _ in range(15):
        for batch in torch.randperm(len(x)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(x[batch]), y[batch]).backward()
            optimizer.step()
    return net


def main() -> None:
    digits = data.split()
    seen, held_out = (
        (digits[name] / data.LEVELS).astype(np.float32) for name in ["images", "held_out_images"]
    )
    seen_labels, labels = digits["labels"], digits["held_out_labels"]
    net = nn.Sequential(*train(seen, seen_labels), nn.Softmax(1))

    path = FOLDER / "model.onnx"
    seven = held_out[labels == 7][:1]
    feeds = [{"image": seven}, {"image": held_out[:16]}]
    axes = {"image": {0: "batch"}, "probabilities": {0: "batch"}}
    export.torchscript(net, path, feeds, ["probabilities"], axes=axes, fold=False)
    write_data_sets(path, feeds)

    model = Oracle(path)
    np.save(FOLDER / "seven.npy", seven)
    np.save(FOLDER / "expected.npy", model.run(feeds[0])["probabilities"])
    right = (model.run({"image": held_out})["probabilities"].argmax(1) == labels).sum()
    print(f"{right} of {len(labels)} held-out images are right")


if __name__ == "__main__":
    main()
