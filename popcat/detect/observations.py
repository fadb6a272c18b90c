"""What was measured in the pictures. It is saved with each run, and holds no correction."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from popcat.core import archive
from popcat.core.boxes import Array
from popcat.core.tracks import Provenance, Tracks
from popcat.detect import appearance
from popcat.propagate.follow import Followed


@dataclass(frozen=True)
class Observations:
    """Every box on the examined frames, in frame order and in the video's pixels.

    shifts: (N, 2) where flow moves each box by the next examined frame; NaN where flow is not believed.
    appearances: (N, appearance.SIZE). carried: (N,) true for a box that flow supplied in place of the detector.
    frames: (F,) the examined frames. camera: (F, 2) how far the background has slid by then.
    scenes: (F,) a number that goes up at each cut, and after each stretch that was skipped.
    followed: where flow took the drawn boxes. It is kept apart, and counts only while those boxes stand.
    look_alikes: on a few frames, each small cell of the picture that looks like a part of a drawn object.
    generation: goes up each time that a video is looked at again, with a model that has learnt more.
    """

    boxes: Tracks
    shifts: Array
    appearances: Array
    carried: Array
    frames: Array
    camera: Array
    scenes: Array
    size_wh: tuple[int, int]
    followed: Followed = field(default_factory=Followed)
    look_alikes: Tracks = field(default_factory=Tracks.of)
    generation: int = 1

    @classmethod
    def of_tracks(cls, tracks: Tracks, frame_count: int, size_wh: tuple[int, int]) -> "Observations":
        """For a run of format 1, which saved none: its own tracks stand in, and keep their ids."""
        found = tracks.in_order().changed(provenance=Provenance.DETECTED)
        count, frames = len(found), np.arange(frame_count)
        per_box = np.full((count, 2), np.nan), np.zeros((count, appearance.SIZE), np.float16), np.zeros(count, bool)
        return cls(found, *per_box, frames, np.zeros((frame_count, 2)), 0 * frames, size_wh, generation=0)

    @property
    def steps(self) -> Array:
        """For each box, the position of its frame in `frames`."""
        return np.searchsorted(self.frames, self.boxes.frames)

    def only(self, rows: Array) -> "Observations":
        per_box = {name: getattr(self, name)[rows] for name in ("boxes", "shifts", "appearances", "carried")}
        return replace(self, **per_box)

    def without_polygons(self) -> "Observations":
        return replace(self, boxes=self.boxes.without_polygons())

    def save(self, path: Path) -> None:
        archive.save(path, self, _STORED_AS)

    @classmethod
    def load(cls, path: Path) -> "Observations":
        return archive.load(path, _STORED_AS)


_STORED_AS: dict[str, type] = {"observations": Observations, "followed": Followed}
