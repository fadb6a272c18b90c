"""A person may not have drawn every object, and the tracks miss some. Those must not be taught as background.

DINOv2 gives things of one kind similar features, whatever their colour and pose. So wherever a picture looks to it
like the drawn objects, and has no box, nothing is taught.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torchvision.transforms.functional import normalize

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.sampling import spread
from popcat.core.tracks import Tracks
from popcat.models import weights, yolo
from popcat.models.device import fast_dtype
from popcat.train.examples import Examples, TrainingFrame
from popcat.video import Video
from popcat.video.base import resized

PATCH, MOST_PATCHES = 14, 1200
STUDIED_FRAMES = 6
CORE = (0.5, 0.8)  # The part of a box's width and height that is surely the object.
ALIKE, SURELY_ALIKE = 0.55, 0.75  # Of the drawn objects' own likeness: all of an area, and its best patch.
MOST_AROUND = 0.2  # The share of the patches around a whole object that may look like it too.
LEAST_BACKGROUND = 0.5  # Share of a picture that is taught, however like the objects it looks.


class LookAlikes:
    def __init__(self, examples: Examples, video: Video, device: torch.device) -> None:
        from transformers import Dinov2Model  # It takes seconds to import.

        self.network = weights.load_transformer(Dinov2Model, weights.DINO).to(device, fast_dtype(device))
        drawn = [frame for frame in examples.frames if frame.drawn]
        size_wh = drawn[0].picture.shape[1::-1]
        self.video, self.size_wh = video, size_wh
        shrink = min(math.sqrt(MOST_PATCHES * PATCH**2 / math.prod(size_wh)), 1)
        self.columns, self.rows = (max(round(side * shrink / PATCH), 1) for side in size_wh)
        self.cell = np.divide(size_wh, (self.columns, self.rows))
        self.centres = (np.indices((self.columns, self.rows)).T.reshape(-1, 2) + 0.5) * self.cell
        self.kinds = self._kinds([drawn[n] for n in spread(np.arange(len(drawn)), STUDIED_FRAMES)])

    def marked(self, examples: Examples) -> Examples:
        """The same examples, with the look-alikes on their frames among the unknown areas."""
        frames = [replace(p, unknown=np.concatenate([p.unknown, self._areas(p)])) for p in examples.frames]
        return Examples(frames, examples.cutouts)

    def holds_one(self, box: Tracks) -> bool:
        """Whether this one box of the video looks like a drawn object of its class, and not like a part of one."""
        if box.classes[0] not in self.kinds:
            return False
        (_, picture), *_ = self.video.frames(box.frames, self.size_wh)
        likeness = self._features(picture) @ self.kinds[box.classes[0]]
        xyxy = box.scaled(np.divide(self.size_wh, self.video.size_wh)).xyxy
        near, far = (self._within(xyxy, boxes.sizes(xyxy) + cells * self.cell)[0] for cells in (1, 3))
        around = (likeness[far & ~near] > ALIKE).sum() / max((far & ~near).sum(), 1)
        return bool(likeness[self._cores(xyxy)[0]].mean() > SURELY_ALIKE and around < MOST_AROUND)

    def _kinds(self, drawn: list[TrainingFrame]) -> dict[int, Array]:
        """One vector for each class, whose product with the usual patch of that class is 1."""
        cores: dict[int, list[Array]] = {}
        for frame in drawn:
            features = self._features(frame.picture)
            for index, rows in zip(frame.objects.classes, self._cores(frame.objects.xyxy), strict=True):
                cores.setdefault(index, []).append(features[rows])
        by_class = {index: np.concatenate(parts) for index, parts in cores.items()}
        return {index: rows.mean(0) / max(np.median(rows @ rows.mean(0)), 1e-6) for index, rows in by_class.items()}

    def _areas(self, frame: TrainingFrame) -> Array:
        features, xyxy = self._features(frame.picture), frame.objects.xyxy
        likeness = np.max([features @ kind for kind in self.kinds.values()], axis=0)
        alike = likeness > max(ALIKE, np.quantile(likeness, LEAST_BACKGROUND))
        alike &= ~self._within(xyxy, boxes.sizes(xyxy) + self.cell).any(axis=0)
        groups = ndimage.label(alike.reshape(self.rows, self.columns))[0].ravel()
        sure = np.isin(groups, groups[alike & (likeness > SURELY_ALIKE)])
        return boxes.from_centres(self.centres[sure], 1.5 * self.cell)

    def _cores(self, xyxy: Array) -> Array:
        return self._within(xyxy, np.maximum(boxes.sizes(xyxy) * CORE, self.cell))

    def _within(self, xyxy: Array, sizes_wh: Array) -> Array:
        """For each box, which patches lie within this size around its centre."""
        return (2 * np.abs(self.centres - boxes.centres(xyxy)[:, None]) - sizes_wh[:, None]).max(axis=2) <= 1e-3

    @torch.inference_mode()
    def _features(self, picture: Array) -> Array:
        """A unit vector for each patch, for how it differs from the picture as a whole."""
        pixels = yolo.as_input(torch.from_numpy(resized(picture, (self.columns * PATCH, self.rows * PATCH)))[None])
        pixels = normalize(pixels, yolo.IMAGENET_MEAN, yolo.IMAGENET_DEVIATION)
        features = self.network(pixels.to(self.network.device, self.network.dtype)).last_hidden_state[0, 1:].float()
        return torch.nn.functional.normalize(features - features.mean(dim=0), dim=1).cpu().numpy()
