"""How often, and at how many sizes, a model has to look: from how its objects move and how large they get."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.detect import pyramid
from popcat.detect.observations import Observations
from popcat.detect.observe import MOST_STEP
from popcat.models.model import ModelFacts
from popcat.tracking import link
from popcat.video.base import Timeline

QUICKER = 90  # The percentile of speeds that counts: the quickest tenth is mostly jitter and wrong links.
CONFIDENT = 0.5  # Weaker boxes come and go, whatever the motion.
# Flow must reach this overlap with this share of the next detections. A belt does, and people and animals do not.
PREDICTABLE, PREDICTABLE_SHARE = 0.8, 0.95
# Objects may then move this many of the network's pixels between detections, which is about as far as flow reaches,
FLOW_REACH, MOST_DISCOUNT = 26, 0.35  # and the speed that is recorded is at most this share of theirs.


def facts_for(facts: ModelFacts, video: Timeline, tracks: Tracks, *, predictable: bool = False) -> ModelFacts:
    """`facts`, with the speed and the pyramid levels that these tracks call for."""
    speed = speed_of(tracks, video.fps) or facts.speed
    extents = boxes.extents(tracks.xyxy) * facts.scale_for(video.size_wh)
    speed *= discount_for(extents) if predictable and len(tracks) else 1
    return facts.changed(speed=speed, levels=pyramid.levels_for(extents))


def discount_for(extents: Array) -> float:
    """The share of their speed that is recorded for predictable objects of these sizes, in the network's pixels."""
    return min(MOST_STEP * float(np.median(extents)) / FLOW_REACH, MOST_DISCOUNT)


def speed_of(tracks: Tracks, fps: float) -> float | None:
    """How fast the quicker objects move, in their own sizes a second. None if no object is on two frames."""
    speeds = []
    for _, rows in tracks.by_id():
        distances = np.linalg.norm(np.diff(boxes.centres(rows.xyxy), axis=0), axis=1)
        speeds.extend(distances / boxes.extents(rows.xyxy[1:]) / np.diff(rows.frames))
    return float(np.percentile(speeds, QUICKER) * fps) if speeds else None


def is_predictable(seen: Observations) -> bool:
    """Whether flow alone says where nearly every object will be, as on a belt. Then detection can be rarer."""
    found, steps = seen.boxes, seen.steps
    moved = found.xyxy + np.tile(np.nan_to_num(seen.shifts), 2)
    scene_goes_on = np.append(np.diff(seen.scenes) == 0, False)
    followed = (found.scores >= CONFIDENT) & scene_goes_on[steps]
    followed &= boxes.clear_of_edge(found.xyxy, seen.size_wh) & boxes.clear_of_edge(moved, seen.size_wh)
    if not followed.any():
        return False
    expected = Tracks.of(moved[followed], frames=seen.frames[steps[followed] + 1])
    detected = found[(found.scores >= link.STRONG) & ~seen.carried]
    return bool((matching_rows(expected, detected, PREDICTABLE) >= 0).mean() >= PREDICTABLE_SHARE)
