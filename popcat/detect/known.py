"""Boxes that are known before the detector runs, and how they are weighed against what it finds."""

from dataclasses import dataclass, field

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import matching_rows
from popcat.core.tracks import NO_ID, Tracks

PROPAGATED_SCORE = 0.5
PROPAGATED_PULL = 0.8  # How far a detection is moved to a propagated box that still looks just like its seed.
ONLY_REVIEWED, ONLY_DETECTED = 0.6, 0.8  # The share of its score that a box keeps when the other side lacks it.


@dataclass(frozen=True)
class Known:
    """
    seeds: each replaces the detection of its object.
    propagated: each corrects its detection, or stands in for a missing one. A score is the likeness to the seed.
    reviewed: the untouched boxes of an earlier prediction. They are averaged with the detections: two models make
        different mistakes, so what a person saw and left is not lost to the chance of another training.
    """

    seeds: Tracks = field(default_factory=Tracks.of)
    propagated: Tracks = field(default_factory=Tracks.of)
    reviewed: Tracks = field(default_factory=Tracks.of)

    def by_frame(self, frames: Array, class_names: tuple[str, ...], factor_xy: Array) -> dict[int, "Known"]:
        """What is known on each of these frames, in a detector's classes and pixels."""
        parts = [
            dict(rows[np.isin(rows.frames, frames)].with_class_names(class_names).scaled(factor_xy).by_frame())
            for rows in (self.seeds, self.propagated, self.reviewed.without_polygons())
        ]
        none = Tracks.of(class_names=class_names)
        return {frame: Known(*(part.get(frame, none) for part in parts)) for frame in set().union(*parts)}

    def merged_with(self, found: Tracks) -> Tracks:
        """One frame's boxes. Only seeds keep their ids."""
        seeds, reviewed, propagated = self.seeds, self.reviewed.changed(ids=NO_ID), self.propagated
        # Reviewed boxes compete with seeds, so that a hidden object does not take the detection of the one in front.
        of_seed, of_reviewed = np.split(_matches(Tracks.concat([seeds, reviewed]), found), [len(seeds)])
        polygons = seeds.polygons.copy()
        for row in np.flatnonzero((of_seed >= 0) & ~seeds.has_polygon):
            if (polygon := found.polygons[of_seed[row]]) is not None:
                polygons[row] = boxes.carry(polygon, found.xyxy[of_seed[row]], seeds.xyxy[row])

        both, old, missed = of_reviewed[of_reviewed >= 0], reviewed[of_reviewed >= 0], reviewed[of_reviewed < 0]
        scores = found.scores * (ONLY_DETECTED if len(reviewed) else 1)
        scores[both] = (found.scores[both] + old.scores) / 2
        found = _pulled(found, both, old.xyxy, old.scores / (old.scores + found.scores[both])).changed(scores=scores)
        found = found[~np.isin(np.arange(len(found)), of_seed)]
        found = Tracks.concat([found, missed.changed(scores=missed.scores * ONLY_REVIEWED)])

        match, scores = _matches(propagated, found), found.scores.copy()
        both, moved = match[match >= 0], propagated[match >= 0]
        scores[both] = np.maximum(scores[both], PROPAGATED_SCORE)
        found = _pulled(found, both, moved.xyxy, PROPAGATED_PULL * moved.scores**4).changed(scores=scores)
        standing_in = propagated[match < 0].changed(ids=NO_ID, scores=PROPAGATED_SCORE)
        return Tracks.concat([found, seeds.changed(polygons=polygons), standing_in])


def _matches(known: Tracks, found: Tracks) -> Array:
    return matching_rows(known.changed(frames=0), found.changed(frames=0))


def _pulled(found: Tracks, rows: Array, towards: Array, shares: Array) -> Tracks:
    """With these rows moved part of the way to other boxes, and their polygons with them."""
    xyxy, polygons = found.xyxy.copy(), found.polygons.copy()
    xyxy[rows] += shares[:, None] * (towards - xyxy[rows])
    for row in rows[found.has_polygon[rows]]:
        polygons[row] = boxes.carry(polygons[row], found.xyxy[row], xyxy[row])
    return found.changed(xyxy=xyxy, polygons=polygons)
