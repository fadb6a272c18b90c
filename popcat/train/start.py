"""The model that training starts from, and how much training it then gets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from popcat.core.tracks import Tracks
from popcat.models import weights, yolo
from popcat.models.model import Model, ModelFacts
from popcat.settings import Settings
from popcat.train.crops import ZOOM
from popcat.train.scale import frame_side_for, shares_of_frame
from popcat.video import Video


@dataclass(frozen=True)
class Schedule:
    """`seeds` and each of `rounds` of self-training are shares of the `steps` setting.

    `outlines` is how many tracked objects SAM outlines for each round.
    """

    seeds: float
    rounds: tuple[float, ...]
    outlines: int


# The seeds only have to start the tracks; most of what a model learns comes from the rounds. SAM takes 16 at a time.
FRESH = Schedule(0.3, (0.3, 0.4), 32)
# A model that knows the video has only the corrections to learn, and a person is waiting.
RESUMED = Schedule(0.15, (0.25,), 16)


@dataclass(frozen=True)
class Start:
    """`source` says where the weights came from, for the report."""

    model: Model
    schedule: Schedule
    source: str


def starting_point(video: Video, seeds: Tracks, settings: Settings, earlier: Model | None) -> Start:
    """A new model for these seeds, or a copy of an `earlier` one."""
    side = frame_side_for([(video.size_wh, shares_of_frame(seeds, video.size_wh))])
    if earlier is None:
        model = Model(new_network(seeds.class_names, settings), ModelFacts(frame_side=side))
        return Start(model, FRESH, settings.detector or weights.TRUNK)
    torch.manual_seed(settings.random_seed)
    network = yolo.for_classes(earlier.network, seeds.class_names)
    # What it knows holds only near the scale that it learnt.
    if abs(math.log(earlier.facts.frame_side / side)) < 2 * math.log(ZOOM):
        return Start(Model(network, earlier.facts), RESUMED, "an earlier model")
    return Start(Model(network, ModelFacts(frame_side=side)), FRESH, "an earlier model")


def new_network(class_names: Sequence[str], settings: Settings) -> yolo.Network:
    torch.manual_seed(settings.random_seed)
    if settings.detector:
        return yolo.network_from(settings.detector, class_names)
    return yolo.new_network(class_names, masks=not settings.boxes_only and settings.segmenter != "none")
