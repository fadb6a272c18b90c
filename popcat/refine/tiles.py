"""Segment each object in a tile of its own, where a small one gets more of SAM's resolution than in its frame."""

import cv2
import numpy as np

from popcat.core import boxes, outlines
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.core.warp import warped
from popcat.progress import Advance
from popcat.refine.protocol import STEP, TILE, Masks, Segmenter
from popcat.video import Video

CONTEXT = 0.5  # Added to an object's width and height, in its own size: room to see where it ends, and little more.
NARROWEST = 3 * STEP
FLOODED = 0.9  # A mask whose box takes this share of its tile is the background, or a part of something larger.


def outline_objects(video: Video, prompts: Tracks, segmenter: Segmenter, advance: Advance) -> Tracks:
    """`prompts` with SAM's polygon (or None) and SAM's confidence as the score."""
    wanted = np.maximum(boxes.sizes(prompts.xyxy) + CONTEXT * boxes.extents(prompts.xyxy)[:, None], 1)
    zooms = TILE / wanted.max(axis=1, keepdims=True)
    sizes_wh = np.maximum(np.round(wanted * zooms / STEP) * STEP, NARROWEST).astype(int)
    origins = boxes.centres(prompts.xyxy) - sizes_wh / zooms / 2
    tiles = {
        row: _cut_tile(picture, origins[row], float(zooms[row, 0]), sizes_wh[row])
        for frame, picture in video.frames(prompts.frames)
        for row in np.flatnonzero(prompts.frames == frame).tolist()
    }
    in_tile, by_shape = (prompts.xyxy - np.tile(origins, 2)) * zooms, np.lexsort(sizes_wh.T).tolist()
    masks = segmenter.segment([tiles[row] for row in by_shape], in_tile[by_shape])
    polygons, scores = np.full(len(prompts), None), np.zeros(len(prompts))
    for done, (row, own) in enumerate(zip(by_shape, masks, strict=True)):
        polygon, scores[row] = _best_of(own, in_tile[row], sizes_wh[row])
        if polygon is not None:
            polygons[row] = (polygon / zooms[row] + origins[row]).clip(0, video.size_wh).astype(np.float32)
        advance((done + 1) / len(prompts))
    return prompts.changed(polygons=polygons, scores=scores)


def _best_of(masks: Masks, prompt: Array, size_wh: Array) -> tuple[Array | None, float]:
    """SAM is as sure of a person's trousers as of the person. How well a mask fills the prompt tells them apart."""
    best, best_score, best_merit = None, 0.0, 0.0
    for logits, score in zip(*masks, strict=True):
        polygon = outlines.trace(cv2.resize(logits, size_wh.tolist()) > 0)
        if polygon is not None and boxes.areas(box := boxes.around(polygon)) < FLOODED * size_wh.prod():
            merit = float(score**2 * boxes.paired_iou(box, prompt))
            if merit > best_merit:
                best, best_score, best_merit = polygon, float(score), merit
    return best, best_score


def _cut_tile(picture: Array, origin_xy: Array, zoom: float, size_wh: Array) -> Array:
    border = cv2.mean(picture[::8, ::8])
    return warped(picture, zoom * np.eye(2), -zoom * origin_xy, size_wh.tolist(), border, cv2.INTER_CUBIC)
