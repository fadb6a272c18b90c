"""Whether a round of self-training did harm, judged without further labels."""

from functools import partial

import numpy as np
import torch

from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.core.sampling import spread
from popcat.core.tracks import Tracks
from popcat.detect.observe import observe
from popcat.detect.protocol import Detector
from popcat.evaluation.detection import average_precision
from popcat.models.model import Model, ModelFacts
from popcat.models.yolo import Network
from popcat.progress import unwatched
from popcat.tracking import link
from popcat.train.examples import Examples, TrainingFrame
from popcat.train.survey import box_detector, probe_frames, survey
from popcat.train.track_lessons import FIRM_SCORE
from popcat.video import Video

RECALL_FRAMES = 3
# A detection counts from this low score, as scores swing in mid-training. A sound round loses under a tenth of them.
STILL_FOUND, MOST_FORGOTTEN = 0.2, 0.25
DRAWN_FRAMES = 4  # A collapse shows on any of them.
LASTING = 3  # Detections of one object in a stretch, from which it is more than a flicker.
IN_UNKNOWN = 0.5  # Share of a box. Unknown areas cover an object's middle, and not its corners.
MOST_LOSS = 0.2  # Smaller changes come from the chance of any training.
# Imagined successes, which keep one drawn box, or a handful of detections, from deciding.
PRIOR_DRAWN, PRIOR_DETECTIONS = 5, 30


def has_forgotten(network: Network, facts: ModelFacts, device: torch.device, video: Video, tracked: Tracks) -> bool:
    """Whether it misses most of what the earlier model `tracked` firmly. A few frames tell, even in mid-training."""
    firm = tracked[(tracked.scores >= FIRM_SCORE) & ~tracked.drawn]
    frames = spread(np.unique(firm.frames), RECALL_FRAMES + 1)[1:]  # The first is next to a seed, as a rule.
    if not len(frames):
        return False
    found = observe(video, box_detector(Model(network, facts), device), frames, unwatched).boxes
    firm = firm[np.isin(firm.frames, frames)]
    missed = (matching_rows(firm, found[found.scores >= STILL_FOUND]) < 0).sum()
    return bool(missed > MOST_FORGOTTEN * (len(firm) + PRIOR_DRAWN))


def is_worse(candidate: Model, earlier: Model, device: torch.device, video: Video, examples: Examples) -> bool:
    """By either of two measures, each from 0 to 1. The earlier model is looked at only if it could be ahead."""
    for measure in (partial(agreement_of, examples=examples), partial(_steadiness, video=video)):
        to_beat = measure(box_detector(candidate, device)) + MOST_LOSS
        if to_beat < 1 and to_beat < measure(box_detector(earlier, device)):
            return True
    return False


def agreement_of(detector: Detector, examples: Examples) -> float:
    """Its average precision on the frames that a person drew."""
    frames = [frame for frame in examples.frames if frame.drawn][:DRAWN_FRAMES]
    detected = detector.detect([frame.picture for frame in frames])
    found = Tracks.concat(_judged(rows, frame) for rows, frame in zip(detected, frames, strict=True))
    drawn = Tracks.concat(frame.objects for frame in frames)
    agreed = len(drawn) * average_precision(found, drawn)[0] / 100
    return (agreed + PRIOR_DRAWN) / (len(drawn) + PRIOR_DRAWN)


def _judged(found: Tracks, frame: TrainingFrame) -> Tracks:
    """A detection in an unknown area may be an object that was not drawn. To find one is no fault."""
    found = found.changed(frames=frame.index)
    in_unknown = boxes.coverage(found.xyxy, frame.unknown).sum(axis=1) > IN_UNKNOWN
    return found[(matching_rows(found, frame.objects) >= 0) | ~in_unknown]


def _steadiness(detector: Detector, video: Video) -> float:
    """The share of its confident detections, elsewhere, that last more than a moment."""
    seen, _ = survey(video, detector, probe_frames(len(video)))
    confident = (seen.boxes.scores >= link.STRONG) & ~seen.carried
    lasting = sum(confident[rows].sum() for rows in link.link(seen) if (~seen.carried[rows]).sum() >= LASTING)
    return float((lasting + PRIOR_DETECTIONS) / (confident.sum() + PRIOR_DETECTIONS))
