"""The streamed pass over the pictures. It notes all that tracking needs, so that tracking needs no pictures."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.prefetch import prefetch
from popcat.core.tracks import Tracks
from popcat.detect import appearance
from popcat.detect.observations import Observations
from popcat.detect.protocol import Detector
from popcat.progress import Advance
from popcat.propagate import flow
from popcat.video import Video

BATCH = 4
MOST_STEP = 0.15  # How far the quicker objects may move between two detections, in their own sizes.
LONGEST_STRIDE = 6
FEWEST_STEPS = 50  # Skipping more frames of a short video saves nothing worth having.
MOST_FLOW_ERROR = 0.06  # Forward-backward error, as a share of the object's size, up to which flow is believed.
CARRY_FROM = 0.35  # The least score of a box that flow carries on when the detector misses it.
CARRY_DECAY = 0.93
CARRY_LIKENESS = 9.0  # How far its look may stray from the last detected one, in mean Lab levels.
_GRID = np.stack(np.meshgrid(np.linspace(0.05, 0.95, 9), np.linspace(0.05, 0.95, 6)), axis=-1).reshape(-1, 2)


@dataclass
class _Step:
    found: Tracks
    grey: Array
    appearances: Array
    carried: Array
    shifts: Array


def stride_for(speed: float, video: Video) -> int:
    """Detect on one frame in this many. The others are interpolated."""
    longest = min(LONGEST_STRIDE, max(len(video) // FEWEST_STEPS, 1))
    return int(np.clip(MOST_STEP * video.fps / max(speed, 1e-6), 1, longest))


def observe(video: Video, detector: Detector, frames: Iterable[int], advance: Advance) -> Observations:
    """Detect on `frames`, and measure flow between them."""
    examined = np.unique(list(frames))
    size_wh = video.size_at(detector.scale_for(video.size_wh))
    factor = np.divide(size_wh, video.size_wh).astype(np.float32)
    done: list[tuple[Tracks, Array, Array, Array]] = []
    camera, scenes = np.zeros((len(examined), 2)), np.zeros(len(examined), int)
    last: _Step | None = None
    for index, (picture, found) in enumerate(_detections(video, detector, examined, size_wh)):
        frame, grey = int(examined[index]), flow.grey(picture)
        step = _Step(found, grey, appearance.describe(picture, found.xyxy), np.zeros(len(found), bool), np.empty(0))
        slide = _follow(last, grey) if last and frame - examined[index - 1] <= 2 * LONGEST_STRIDE else None
        if last and slide is not None:
            _carry_missed(last, step, picture)
        camera[index] = 0 if slide is None else slide / factor
        scenes[index] = slide is None
        step.shifts = np.full((len(step.found), 2), np.nan, np.float32)
        done.append((step.found.changed(frames=frame), step.shifts, step.appearances.astype(np.float16), step.carried))
        last = step
        advance((index + 1) / len(examined))
    found_all, shifts, appearances, carried = zip(*done, strict=True)
    return Observations(
        boxes=Tracks.concat(found_all).scaled(1 / factor),
        shifts=np.concatenate(shifts) / factor,
        appearances=np.concatenate(appearances),
        carried=np.concatenate(carried),
        frames=examined,
        camera=camera.cumsum(axis=0),
        scenes=scenes.cumsum(),
        size_wh=video.size_wh,
    )


def _detections(
    video: Video, detector: Detector, frames: Array, size_wh: tuple[int, int]
) -> Iterator[tuple[Array, Tracks]]:
    """Decoding and detection each run a batch ahead in a thread, so that both overlap with flow."""
    pictures = (picture for _, picture in video.frames(frames, size_wh))
    batches = prefetch(iter(lambda: list(islice(pictures, BATCH)), []))
    for batch, found in prefetch((batch, detector.detect(batch)) for batch in batches):
        yield from zip(batch, found, strict=True)


def _follow(last: _Step, grey: Array) -> Array | None:
    """Fill in `last.shifts`, and return how far the background slid: None at a cut."""
    points = flow.box_points(last.found.xyxy)
    grid = _GRID * grey.shape[::-1]
    shifts, errors = flow.track_points(last.grey, grey, np.concatenate([grid, points.reshape(-1, 2)]))
    is_sound = errors[: len(grid)] < 1
    if is_sound.mean() < 0.3 and _correlation(last.grey, grey) < 0.4:
        return None
    shift, error = flow.median_shift(
        shifts[len(grid) :].reshape(points.shape), errors[len(grid) :].reshape(points.shape[:2])
    )
    believed = error <= MOST_FLOW_ERROR * boxes.extents(last.found.xyxy)
    last.shifts[believed] = shift[believed]
    # Where objects fill the picture, as a shoal does, their motion is not the camera's.
    firm = last.found.xyxy[last.found.scores >= CARRY_FROM]
    is_sound &= ~np.any(np.all((grid[:, None] >= firm[:, :2]) & (grid[:, None] <= firm[:, 2:]), axis=2), axis=1)
    return np.median(shifts[: len(grid)][is_sound], axis=0) if is_sound.mean() >= 0.2 else np.zeros(2)


def _correlation(a: Array, b: Array) -> float:
    small = [cv2.resize(picture, (16, 12), interpolation=cv2.INTER_AREA).ravel() for picture in (a, b)]
    spread = np.cov(small)
    # The constant makes two plain pictures count as alike.
    return float((spread[0, 1] + 25) / np.sqrt((spread[0, 0] + 25) * (spread[1, 1] + 25)))


def _carry_missed(last: _Step, step: _Step, picture: Array) -> None:
    """TLD's integrator: where the detector has nothing, a box that flow follows and that looks the same lives on."""
    moved = last.found.xyxy + np.tile(np.nan_to_num(last.shifts), 2)
    missed = (last.found.scores >= CARRY_FROM) & np.isfinite(last.shifts[:, 0])
    missed &= boxes.iou(moved, step.found.xyxy).max(axis=1, initial=0) < 0.4
    rows = np.flatnonzero(missed & (boxes.share_inside(moved, picture.shape[1::-1]) > 0.7))
    rows = rows[
        np.abs(appearance.describe(picture, moved[rows]) - last.appearances[rows]).mean(axis=1) < CARRY_LIKENESS
    ]
    if not len(rows):
        return
    source = last.found[rows]
    polygons = (None if p is None else p + shift for p, shift in zip(source.polygons, last.shifts[rows], strict=True))
    carried = source.changed(xyxy=moved[rows], scores=source.scores * CARRY_DECAY, polygons=polygons)
    step.found = Tracks.concat([step.found, carried])
    step.appearances = np.concatenate([step.appearances, last.appearances[rows]])
    step.carried = np.concatenate([step.carried, np.ones(len(rows), bool)])
