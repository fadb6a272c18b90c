"""A person may not have drawn every object, and the tracks miss some. Those must not be taught as background.

So wherever a picture looks to DINOv2 like the drawn objects, and has no box, nothing is taught.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.sampling import spread
from popcat.core.tracks import Tracks
from popcat.train.examples import Examples, TrainingFrame
from popcat.train.features import PATCH, Dino, Patches, kind_of

MOST_PATCHES = 800  # A quarter of a second a picture on one core. Areas need no finer grid.
STUDIED_FRAMES = 6  # Drawn frames that the kinds are learnt from: a mean settles long before that.
# Shares of the drawn objects' own likeness. An area reaches as far as the first, if its best patch has the second.
ALIKE, SURELY_ALIKE = 0.55, 0.75
MOST_AROUND = 0.2  # The share of the patches around a whole object that may look like it too, as a neighbour's do.
LEAST_BACKGROUND = 0.5  # Share of a picture that is taught, however like the objects it looks.


class LookAlikes:
    """It is given training frames of one video at one size, and looks at each of them once."""

    def __init__(self, dino: Dino, examples: Examples) -> None:
        self.dino, self.seen = dino, dict[int, Patches]()
        drawn = [frame for frame in examples.frames if frame.drawn]
        cores: dict[int, list[Array]] = {}
        for frame in (drawn[number] for number in spread(np.arange(len(drawn)), STUDIED_FRAMES)):
            patches = self._patches(frame.index, frame.picture)
            for class_index, core in zip(frame.objects.classes, patches.cores(frame.objects.xyxy), strict=True):
                cores.setdefault(class_index, []).append(patches.vectors[core])
        self.kinds = {class_index: kind_of(np.concatenate(parts)) for class_index, parts in cores.items()}

    def marked(self, examples: Examples) -> Examples:
        """The same examples, with the look-alikes on their frames among the unknown areas."""
        frames = [replace(f, unknown=np.concatenate([f.unknown, self._areas(f)])) for f in examples.frames]
        return Examples(frames, examples.cutouts)

    def holds_one(self, picture: Array, box: Tracks) -> bool:
        """Whether this one box, in the picture's pixels, is like a whole drawn object of its class."""
        if box.classes[0] not in self.kinds:
            return False
        patches = self._patches(int(box.frames[0]), picture)
        likeness = patches.vectors @ self.kinds[box.classes[0]]
        ring = patches.within(box.xyxy, 1.5)[0] & ~patches.within(box.xyxy, 0.5)[0]
        around = (likeness[ring] > ALIKE).sum() / max(ring.sum(), 1)
        return bool(likeness[patches.cores(box.xyxy)[0]].mean() > SURELY_ALIKE and around < MOST_AROUND)

    def cells(self, size_wh: tuple[int, int]) -> Tracks:
        """The patches that are surely alike, with a box or not, on all frames so far, in a picture of this size."""
        found = []
        for index, patches in self.seen.items():
            xyxy = boxes.from_centres(patches.centres[self._likeness(patches) > SURELY_ALIKE], patches.cell)
            found.append(Tracks.of(xyxy, frames=index).scaled(np.divide(size_wh, patches.size_wh)))
        return Tracks.concat(found)

    def _likeness(self, patches: Patches) -> Array:
        return np.max([patches.vectors @ kind for kind in self.kinds.values()], axis=0)

    def _areas(self, frame: TrainingFrame) -> Array:
        patches = self._patches(frame.index, frame.picture)
        likeness = self._likeness(patches)
        alike = likeness > max(ALIKE, np.quantile(likeness, LEAST_BACKGROUND))
        alike &= ~patches.within(frame.objects.xyxy, 0.5).any(axis=0)
        groups = ndimage.label(alike.reshape(patches.rows, patches.columns))[0].ravel()
        sure = np.isin(groups, groups[alike & (likeness > SURELY_ALIKE)])
        return boxes.from_centres(patches.centres[sure], 1.5 * patches.cell)

    def _patches(self, index: int, picture: Array) -> Patches:
        if index not in self.seen:
            self.seen[index] = self.dino.patches(picture, min(math.prod(picture.shape[:2]) / PATCH**2, MOST_PATCHES))
        return self.seen[index]
