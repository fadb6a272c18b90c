"""The model that training starts from, and how much training it then gets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from popcat.core.tracks import Tracks
from popcat.models import weights, yolo
from popcat.models.model import Model, ModelFacts, load_model
from popcat.settings import Settings
from popcat.train.crops import ZOOM
from popcat.train.scale import frame_side_of
from popcat.video import Video

EARLIER = "an earlier model"


@dataclass(frozen=True)
class Round:
    """One round of self-training: its share of the `steps` setting, and what it learns from.

    The model tracks so many `stretches` of the video, and SAM outlines so many of the objects in them.
    """

    share: float
    stretches: int
    outlines: int


@dataclass(frozen=True)
class Schedule:
    """`seeds` is the share of the `steps` setting that comes before the rounds."""

    seeds: float
    rounds: tuple[Round, ...]


# The seeds only have to start the tracks, and the first round to find the objects. The last teaches most.
FRESH = Schedule(0.25, (Round(0.25, 9, 32), Round(0.5, 12, 80)))
# A model that knows the video has only the corrections to learn, and a person is waiting.
RESUMED = Schedule(0.15, (Round(0.25, 12, 24),))


@dataclass(frozen=True)
class Start:
    """`source` says where the weights came from, for the report."""

    model: Model
    schedule: Schedule
    source: str


def starting_point(video: Video, seeds: Tracks, settings: Settings, earlier: Model | None) -> Start:
    """A copy of an `earlier` model, or a new one if there is none or the settings name another detector."""
    side = frame_side_of(video, seeds, settings)
    if earlier is None or _detector_name(settings) not in (None, earlier.facts.detector):
        return Start(new_model(seeds.class_names, side, settings), FRESH, settings.detector or weights.TRUNK)
    torch.manual_seed(settings.random_seed)
    needs_masks = _lacks_masks(earlier, settings)
    network = yolo.for_classes(earlier.network, seeds.class_names, add_masks=needs_masks)
    # What it knows holds only near the scale that it learnt.
    if needs_masks or abs(math.log(earlier.facts.frame_side / side)) >= 2 * math.log(ZOOM):
        return Start(Model(network, ModelFacts(frame_side=side, detector=earlier.facts.detector)), FRESH, EARLIER)
    return Start(Model(network, earlier.facts), RESUMED, EARLIER)


def new_model(class_names: Sequence[str], frame_side: float, settings: Settings) -> Model:
    torch.manual_seed(settings.random_seed)
    if settings.detector:
        network = yolo.network_from(settings.detector, class_names)
    else:
        network = yolo.new_network(class_names, masks=_wants_masks(settings))
    return Model(network, ModelFacts(frame_side=frame_side, detector=_detector_name(settings)))


def is_built_for(folder: Path, settings: Settings) -> bool:
    """Whether the model in this folder is the kind of network that these settings would make."""
    model = load_model(folder)
    return model.facts.detector == _detector_name(settings) and not _lacks_masks(model, settings)


def _detector_name(settings: Settings) -> str | None:
    """A file is the same detector by whichever path it is reached."""
    if settings.detector and Path(settings.detector).exists():
        return str(Path(settings.detector).resolve())
    return settings.detector or None


def _wants_masks(settings: Settings) -> bool:
    return not settings.boxes_only and settings.segmenter != "none"


def _lacks_masks(model: Model, settings: Settings) -> bool:
    """Only POPCat's own detector can be given a mask head. Another's head is as its user chose it."""
    return _wants_masks(settings) and not yolo.has_masks(model.network) and yolo.is_own(model.network)
