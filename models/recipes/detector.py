"""A two-stage detector, whose sizes depend on its data: TopK, RoiAlign, NonMaxSuppression."""

from pathlib import Path

import numpy as np
from torch import Tensor, nn
from torchvision.models import detection

from models import export, inputs, weights
from models.inputs import Feed
from models.oracle import Oracle, distance


class Detector(nn.Module):
    """Faster R-CNN on MobileNetV3 for three classes, from one CHW image in [0, 1]."""

    def __init__(self) -> None:
        super().__init__()
        self.net = detection.fasterrcnn_mobilenet_v3_large_320_fpn(
            weights_backbone=None,
            num_classes=4,
            rpn_post_nms_top_n_test=30,
            box_score_thresh=0.3,
            box_detections_per_img=20,
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        found = self.net([image])[0]
        return found["boxes"], found["labels"], found["scores"]


def faster_rcnn(path: Path) -> list[Feed]:
    detector = weights.seeded(Detector, None)
    weights.calibrate(detector.net.backbone, inputs.images(4, 320, 320, seed=1))
    # Small steps keep boxes inside the image, and scores away from the sigmoid's flat ends.
    heads = detector.net.rpn.head
    for layer, scale in (
        (heads.bbox_pred, 0.02),
        (heads.cls_logits, 0.1),
        (detector.net.roi_heads.box_predictor.cls_score, 0.5),
    ):
        layer.weight.data *= scale

    feeds = [{"image": (0.45 + 0.22 * inputs.images(1, 320, 320, seed)[0]).clip(0, 1)} for seed in (0, 2)]
    export.torchscript(
        detector,
        path,
        feeds,
        ["boxes", "labels", "scores"],
        axes={name: {0: "detections"} for name in ("boxes", "labels", "scores")},
    )
    oracle = Oracle(path)
    for feed in feeds:
        _require_clear_decisions(oracle, feed)
    return feeds


def _require_clear_decisions(oracle: Oracle, feed: Feed) -> None:
    """Refuse a data set on which another runtime's rounding could keep or order boxes differently."""
    found = oracle.run(feed)
    scores = found["scores"]
    if len(scores) < 5 or -np.diff(scores).max() < 5e-5:
        raise ValueError(f"faster-rcnn: too few boxes, or near ties: scores {scores}")
    for seed in range(3):
        shaken = feed["image"] + 1e-5 * inputs.noise(*feed["image"].shape, seed=seed)
        if distance(oracle.run({"image": shaken}), found) > 1e-3:
            raise ValueError("faster-rcnn: faint noise in the image changes the detections")
