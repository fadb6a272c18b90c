"""An Ultralytics network as a detector: boxes by non-maximum suppression, polygons from box-sized crops."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch

from popcat import boxes, outlines, yolo
from popcat.boxes import Array
from popcat.compute import half_precision
from popcat.detect.protocol import LOWEST_SCORE
from popcat.detect.suppress import winners
from popcat.model import Model
from popcat.tracks import Tracks
from popcat.train.loop import as_input

MERGE_OVERLAP = 0.7  # Boxes this close to a winner are averaged into it, which steadies its edges.
MOST_CANDIDATES = 20_000

# Padded BGR pictures (N, H, W, 3) to the network's outputs for each.
Engine = Callable[[Array], list[list[Array]]]


def torch_engine(network: yolo.Network, device: torch.device) -> Engine:
    fused = yolo.for_inference(network).to(device, memory_format=torch.channels_last)

    def run(pictures: Array) -> list[list[Array]]:
        with torch.inference_mode(), half_precision(device):
            outputs = fused(as_input(torch.from_numpy(pictures).to(device)))
        arrays = [output.float().cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]
        return [list(each) for each in zip(*arrays, strict=True)]

    return run


def padded(pictures: Sequence[Array]) -> Array:
    height, width = pictures[0].shape[:2]
    shape = (len(pictures), height + -height % yolo.STRIDE, width + -width % yolo.STRIDE, 3)
    batch = np.full(shape, yolo.PADDING_GREY, np.uint8)
    for slot, picture in zip(batch, pictures, strict=True):
        slot[:height, :width] = picture
    return batch


class YoloDetector:
    def __init__(self, model: Model, engine: Engine, *, polygons: bool = True) -> None:
        self.class_names, self.speed, self.scale_for = model.class_names, model.facts.speed, model.facts.scale_for
        self.engine, self.polygons = engine, polygons and yolo.has_masks(model.network)

    def detect(self, pictures: Sequence[Array]) -> list[Tracks]:
        return [self._decode(pictures[0].shape[1::-1], *outputs) for outputs in self.engine(padded(pictures))]

    def _decode(self, size_wh: tuple[int, int], anchors: Array, prototypes: Array | None = None) -> Tracks:
        end = 4 + len(self.class_names)
        best = anchors[4:end].max(axis=0)
        chosen = np.flatnonzero(best >= LOWEST_SCORE)
        chosen = chosen[np.argsort(-best[chosen], kind="stable")[:MOST_CANDIDATES]]
        rows, scores = anchors[:, chosen].T, best[chosen]
        xyxy = boxes.clip(boxes.from_centres(rows[:, :2], rows[:, 2:4]), size_wh)
        kept = winners(xyxy, scores)
        votes = (boxes.iou(xyxy[kept], xyxy) >= MERGE_OVERLAP) * scores**2
        merged = votes @ xyxy / votes.sum(axis=1, keepdims=True)
        polygons = None
        if self.polygons and prototypes is not None:
            polygons = [_outline(prototypes, rows[row, end:], box) for row, box in zip(kept, merged, strict=True)]
        classes = rows[kept, 4:end].argmax(axis=1)
        return Tracks.of(merged, scores=scores[kept], classes=classes, polygons=polygons, class_names=self.class_names)


def _outline(prototypes: Array, coefficients: Array, box: Array) -> Array | None:
    """The mask inside one box, worked out for that box alone."""
    step = yolo.MASK_STRIDE
    left, top, right, bottom = (round(value) for value in box.tolist())
    column, row = max(left // step - 1, 0), max(top // step - 1, 0)
    window = prototypes[:, row : bottom // step + 2, column : right // step + 2]
    logits = cv2.resize(np.einsum("c,chw->hw", coefficients, window), None, fx=step, fy=step)
    polygon = outlines.trace(
        logits[top - row * step : bottom - row * step, left - column * step : right - column * step] > 0
    )
    return None if polygon is None else polygon + np.array([left, top], np.float32)
