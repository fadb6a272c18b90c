"""A trained model and its folder: `weights.pt` for Ultralytics, and `model.json` for how to run it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import ConfigDict, Field

from popcat.core.records import Versioned
from popcat.models import yolo
from popcat.video.base import Timeline

WEIGHTS, FACTS = "weights.pt", "model.json"
WALKING_SPEED = 1.5  # In an object's own sizes a second. It is assumed until tracks say otherwise.


class ModelFacts(Versioned):
    """
    frame_side: the network sees a frame resized until the square root of its area is this many pixels.
    speed: how fast the quicker objects move, in their own sizes a second. Less is recorded where
        flow predicts them well. It sets how often to detect.
    levels: how many sizes of each frame are searched; see `popcat.detect.pyramid`.
    detector: the setting of that name which the network was built from. None is POPCat's own.
    footage: fingerprints of pictures that it learnt from; see `popcat.models.footage`.
    """

    model_config = ConfigDict(frozen=True)

    frame_side: float
    speed: float = WALKING_SPEED
    levels: int = 1
    detector: str | None = None
    footage: tuple[Annotated[str, Field(pattern="^[0-9a-f]{512}$")], ...] = ()

    def changed(self, **facts: float) -> Self:
        return self.model_copy(update=facts)

    def scale_for(self, size_wh: tuple[int, int]) -> float:
        return self.frame_side / math.sqrt(size_wh[0] * size_wh[1])

    def size_for(self, video: Timeline) -> tuple[int, int]:
        return video.size_at(self.scale_for(video.size_wh))


@dataclass(frozen=True)
class Model:
    network: yolo.Network
    facts: ModelFacts

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(self.network.names.values())

    def save(self, folder: Path, size_wh: tuple[int, int]) -> None:
        folder.mkdir(exist_ok=True)
        longest = max(size_wh) * self.facts.scale_for(size_wh)
        yolo.save(self.network, folder / WEIGHTS, math.ceil(longest / yolo.STRIDE) * yolo.STRIDE)
        (folder / FACTS).write_text(self.facts.model_dump_json(indent=2), encoding="utf-8")


def load_model(folder: Path | str) -> Model:
    folder = Path(folder)
    facts = ModelFacts.load(folder / FACTS, "Give the model/ folder of a run.")
    return Model(yolo.load(folder / WEIGHTS), facts)
