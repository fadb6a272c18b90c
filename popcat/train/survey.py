"""Run a model in training over a sample of the video. Training reaches the labelling pass only through this module."""

from dataclasses import replace

import numpy as np
import torch

from popcat.core.boxes import Array
from popcat.core.sampling import spread
from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.detect.observations import Observations
from popcat.detect.observe import observe, stride_for
from popcat.detect.protocol import Detector
from popcat.detect.yolo import YoloDetector, torch_engine
from popcat.models.model import Model, ModelFacts
from popcat.progress import Advance, unwatched
from popcat.propagate.follow import Followed
from popcat.tracking.evidence import with_what_was_said
from popcat.tracking.labels import label_video
from popcat.video import Video

STRETCH_STEPS = 7  # Detections that are enough to tell a track from a flicker, and to bridge a miss.
# Larger pictures than this cost more and hold more. They get fewer and shorter stretches, down to this share.
CHEAP_SIDE, LEAST_SHARE = 560, 0.67
SEED_STRETCHES = 4  # Further stretches, which start on drawn frames so that the drawn objects are followed.
PROBE_STRETCHES, PROBE_STEPS = 3, 4  # Enough to show a collapse, at a fifth of the cost of a round's survey.
ROUND_OFFSET = 0.37  # Of the space between stretches. No small multiple is whole, so each round sees other frames.


def survey(
    video: Video,
    detector: Detector,
    frames: Array,
    guidance: Guidance | None = None,
    propagated: Tracks | None = None,
    *,
    only_seeded: bool = False,
    advance: Advance = unwatched,
) -> tuple[Observations, Tracks]:
    """What the detector sees on these frames, and the tracks that this makes."""
    guidance = guidance or Guidance(Tracks.of())
    followed = Followed.of(guidance.seeds, guidance.seeds, propagated or Tracks.of())
    seen = replace(observe(video, detector, frames, advance), followed=followed)
    corrections = guidance.as_corrections()
    tracks = label_video(seen, corrections, only_seeded=only_seeded).without_polygons()
    said, held = corrections.said, corrections.said.labelled
    return with_what_was_said(seen, held, followed.from_boxes(held[held.drawn]), said.rejected), tracks


def box_detector(model: Model, device: torch.device) -> YoloDetector:
    return YoloDetector(model, torch_engine(model.network, device), polygons=False)


def afforded(count: int, facts: ModelFacts) -> int:
    return round(count * min(max((CHEAP_SIDE / facts.frame_side) ** 2, LEAST_SHARE), 1))


def sample_frames(video: Video, facts: ModelFacts, seed_frames: Array, stretches: int, round_: int) -> Array:
    """Short stretches across the video and from each seed, so that the cost does not grow with its length."""
    stride = stride_for(facts.speed, video)
    span = afforded(STRETCH_STEPS, facts) * stride
    if len(video) <= stretches * span:
        return np.union1d(np.arange(0, len(video), stride), seed_frames)
    offset = (0.5 + ROUND_OFFSET * round_) % 1
    starts = (np.arange(stretches) + offset) * (len(video) - span) / stretches
    starts = np.concatenate([starts.astype(int), spread(seed_frames, SEED_STRETCHES)])
    frames = np.add.outer(starts, np.arange(0, span, stride)).ravel()
    return np.unique(frames[frames < len(video)])


def probe_frames(frame_count: int, stride: int = 1) -> Array:
    """A few very short stretches, for a quick look at a detector."""
    offsets = np.arange(PROBE_STEPS) * stride
    starts = np.linspace(0, max(frame_count - 1 - offsets[-1], 0), PROBE_STRETCHES + 1)[1:].astype(int)
    return np.unique(np.minimum(np.add.outer(starts, offsets), frame_count - 1))
