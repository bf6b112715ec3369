"""Write the sample model's images for the training example: `python -m models.digits.data`."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from models.inputs import Array

LEVELS = 16


def split() -> dict[str, Array]:
    """Return [count, 1, 8, 8] images with pixels up to LEVELS, and labels, a fifth of them held out."""
    digits = load_digits()
    images, labels = digits.images[:, None].astype(np.uint8), digits.target.astype(np.int64)
    parts = train_test_split(images, labels, test_size=0.2, stratify=labels, random_state=0)
    return dict(zip(["images", "held_out_images", "labels", "held_out_labels"], parts, strict=True))


if __name__ == "__main__":
    np.savez_compressed(Path(__file__).parent / "digits.npz", allow_pickle=False, **split())
