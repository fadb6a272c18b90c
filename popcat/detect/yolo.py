"""An Ultralytics network as a detector: boxes by non-maximum suppression, polygons from box-sized crops."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np
import torch
from scipy.special import expit, logit, softmax

from popcat.core import boxes, outlines
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.detect import pyramid
from popcat.detect.protocol import LOWEST_SCORE
from popcat.detect.suppress import winners
from popcat.models import trunk, yolo
from popcat.models.device import half_precision
from popcat.models.model import Model
from popcat.video.base import resized

MERGE_OVERLAP = 0.7  # Boxes this close to a winner are averaged into it, which steadies its edges.
MOST_CANDIDATES = 20_000  # Some ten for each object of a great crowd. It bounds the time of a barely trained model.

# Padded BGR pictures (N, H, W, 3) to the network's outputs for each.
Engine = Callable[[Array], list[list[Array]]]


def torch_engine(network: yolo.Network, device: torch.device) -> Engine:
    features_of, rest = trunk.split(yolo.for_inference(network).to(device, memory_format=torch.channels_last), device)

    def run(pictures: Array) -> list[list[Array]]:
        with torch.inference_mode(), half_precision(device):
            outputs = yolo.raw_outputs(rest(features_of(pictures)))
        arrays = [output.float().cpu().numpy() for output in outputs]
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
        self.levels, self.strides = model.facts.levels, tuple(model.network.stride.int().tolist())
        self.engine, self.polygons = engine, polygons and yolo.has_masks(model.network)

    def detect(self, pictures: Sequence[Array]) -> list[Tracks]:
        size_wh, by_level = np.array(pictures[0].shape[1::-1]), []
        for level in range(self.levels):
            width, height = np.maximum(size_wh * pyramid.STEP**level, 8).astype(int).tolist()
            pictures = [resized(picture, (width, height)) for picture in pictures]
            found = [self._decode((width, height), level, *outputs) for outputs in self.engine(padded(pictures))]
            by_level.append([rows.scaled(size_wh / (width, height)) for rows in found] if level else found)
        if self.levels == 1:
            return by_level[0]
        return [rows[winners(rows.xyxy, rows.scores)] for rows in map(Tracks.concat, zip(*by_level, strict=True))]

    def _decode(self, size_wh: tuple[int, int], level: int, logits: Array, distances: Array, *masks: Array) -> Tracks:
        best = logits.max(axis=0)
        chosen = np.flatnonzero(best >= logit(LOWEST_SCORE))
        chosen = chosen[np.argsort(-best[chosen], kind="stable")[:MOST_CANDIDATES]]
        scores, anchors = expit(best[chosen]), _anchors(size_wh, self.strides)[chosen]
        bins = distances[:, chosen].reshape(4, len(distances) // 4, len(chosen))
        # Each side is a distribution over distances, or in newer models the distance itself.
        reach = np.arange(bins.shape[1]) @ softmax(bins, axis=1) if bins.shape[1] > 1 else bins[:, 0]
        xyxy = boxes.clip((np.tile(anchors[:, :2], 2) + reach.T * [-1, -1, 1, 1]) * anchors[:, 2:], size_wh).astype(
            np.float32
        )
        kept = winners(xyxy, scores)
        kept = kept[pyramid.belongs(boxes.extents(xyxy[kept]), level, self.levels)]
        votes = (boxes.iou(xyxy[kept], xyxy) >= MERGE_OVERLAP) * scores**2
        merged = votes @ xyxy / votes.sum(axis=1, keepdims=True)
        polygons = None
        if self.polygons:
            coefficients, prototypes = masks
            polygons = [
                _outline(prototypes, coefficients[:, a], box) for a, box in zip(chosen[kept], merged, strict=True)
            ]
        classes = logits[:, chosen[kept]].argmax(axis=0)
        return Tracks.of(merged, scores=scores[kept], classes=classes, polygons=polygons, class_names=self.class_names)


@lru_cache(16)
def _anchors(size_wh: tuple[int, int], strides: tuple[int, ...]) -> Array:
    """For each anchor of a picture of this size once padded: its column, its row and its stride."""
    width, height = (side + -side % yolo.STRIDE for side in size_wh)
    return np.array([(x + 0.5, y + 0.5, s) for s in strides for y in range(height // s) for x in range(width // s)])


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
