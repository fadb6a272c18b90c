"""Segment objects from many frames with one encoding, by laying their surroundings side by side.

Encoding costs the same whatever the picture holds, and a small object gets more of SAM's resolution in a tile of
its own than in its frame.
"""

import cv2
import numpy as np

from popcat.core import boxes, outlines
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.progress import Advance
from popcat.refine.protocol import LOGIT_STRIDE, SIDE, Segmenter
from popcat.video import Video

ACROSS = 4  # A tile's mask is then 64 across, which is about the size at which the detector sees an object.
TILE = SIDE // ACROSS
CONTEXT = 1.5  # A tile's side, in the object's longer sides: room to see where it ends, and little more.


def outline_objects(video: Video, prompts: Tracks, segmenter: Segmenter, advance: Advance) -> Tracks:
    """`prompts` with SAM's polygon (or None) and SAM's confidence as the score."""
    sides = boxes.sizes(prompts.xyxy).max(axis=1, keepdims=True) * CONTEXT
    origins, zooms = boxes.centres(prompts.xyxy) - sides / 2, TILE / sides
    tiles = np.zeros((len(prompts), TILE, TILE, 3), np.uint8)
    for frame, picture in video.frames(prompts.frames):
        for row in np.flatnonzero(prompts.frames == frame).tolist():
            tiles[row] = _cut_tile(picture, origins[row], float(zooms[row, 0]))
    in_tile = (prompts.xyxy - np.tile(origins, 2)) * zooms
    polygons, scores, size = [], [], np.array(video.size_wh, np.float32)
    for start in range(0, len(prompts), ACROSS**2):
        rows = range(start, min(start + ACROSS**2, len(prompts)))
        corners = np.array([divmod(row - start, ACROSS)[::-1] for row in rows]) * TILE
        mosaic = np.zeros((SIDE, SIDE, 3), np.uint8)
        for row, (x, y) in zip(rows, corners, strict=True):
            mosaic[y : y + TILE, x : x + TILE] = tiles[row]
        masks = segmenter.segment(mosaic, in_tile[rows] + np.tile(corners, 2))
        for row, (x, y), (logits, score) in zip(rows, corners // LOGIT_STRIDE, masks, strict=True):
            own = logits[y : y + TILE // LOGIT_STRIDE, x : x + TILE // LOGIT_STRIDE]
            polygon = outlines.trace(cv2.resize(own, (TILE, TILE)) > 0)
            polygons.append(None if polygon is None else (polygon / zooms[row] + origins[row]).clip(0, size))
            scores.append(score)
        advance(rows.stop / len(prompts))
    return prompts.changed(polygons=polygons, scores=scores)


def _cut_tile(picture: Array, origin_xy: Array, zoom: float) -> Array:
    offset = (0.5 - origin_xy) * zoom - 0.5
    transform = np.array([[zoom, 0, offset[0]], [0, zoom, offset[1]]])
    return cv2.warpAffine(
        picture, transform, (TILE, TILE), flags=cv2.INTER_CUBIC, borderValue=cv2.mean(picture[::8, ::8])
    )
