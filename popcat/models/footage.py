"""Fingerprints of the footage that a model learnt from, and how unlike them a video is.

A fingerprint is the mean, over a small copy of a picture, of the features of the model's pretrained trunk. It tells
one camera's scene from another's, wherever the objects in it are. A network that has no such trunk has none.
"""

import math
from collections.abc import Iterable, Iterator
from copy import deepcopy

import numpy as np
import torch

from popcat.core.boxes import Array
from popcat.models import yolo
from popcat.models.model import Model
from popcat.video.base import Video, resized

SIDE = 224  # The square root of a picture's area, as the trunk was pretrained. It takes some 30 ms on one core.
LEARNT_FRAMES, COMPARED_FRAMES = 8, 3  # A camera that pans needs several, and each costs a seek.
MOST_FINGERPRINTS = 256  # The newest are kept, which bounds model.json at 130 kB.


def having_seen(model: Model, pictures: Iterable[Array]) -> Model:
    """The same model, with these BGR pictures among the footage that it knows."""
    if not yolo.is_own(model.network):
        return model
    known = dict.fromkeys([*model.facts.footage, *(row.tobytes().hex() for row in _fingerprints(model, pictures))])
    return Model(model.network, model.facts.model_copy(update={"footage": tuple(known)[-MOST_FINGERPRINTS:]}))


def unfamiliarity(model: Model, pictures: Iterable[Array]) -> float | None:
    """One less the correlation of each picture with the likest that the model knows, on average. None if it knows none.

    It is under 0.05 for more of one camera, about 0.2 for another street, and about 0.5 for another subject.
    """
    if not model.facts.footage or not yolo.is_own(model.network):
        return None
    known = np.array([np.frombuffer(bytes.fromhex(text), np.uint8) for text in model.facts.footage])
    likeness = _standardised(_fingerprints(model, pictures)) @ _standardised(known).T
    return round(float(np.clip(1 - likeness.max(axis=1).mean(), 0, 1)), 3)


def sampled(video: Video, frames: range, count: int) -> Iterator[Array]:
    """Pictures from the middles of so many equal stretches: a first or last frame may be black, or a title."""
    chosen = (frames[int((number + 0.5) * len(frames) / count)] for number in range(count))
    for _, picture in video.frames(chosen):
        yield picture


@torch.inference_mode()
def _fingerprints(model: Model, pictures: Iterable[Array]) -> Array:
    """A row of bytes for each picture. Features are never negative, and their scale does not count."""
    trunk = deepcopy(torch.nn.Sequential(*yolo.frozen_layers(model.network))).float().cpu().eval()
    rows = []
    for picture in pictures:
        scale = SIDE / math.sqrt(math.prod(picture.shape[:2]))
        height, width = (max(round(side * scale), 1) for side in picture.shape[:2])
        *_, deepest = trunk(yolo.as_input(torch.from_numpy(resized(picture, (width, height)))[None]))
        features = deepest.mean(dim=(0, 2, 3)).numpy()
        rows.append(np.round(255 * features / max(features.max(), 1e-9)))
    return np.array(rows, np.uint8)


def _standardised(rows: Array) -> Array:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
