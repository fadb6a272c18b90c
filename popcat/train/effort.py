"""The `effort` setting: how much of each costly thing a job spends."""

from dataclasses import dataclass

from popcat.models.device import choose_device
from popcat.settings import Settings


@dataclass(frozen=True)
class Effort:
    """Multiples of the training steps, of the objects that SAM outlines in a round, and of the picture's side.

    `rounds` is the most rounds of self-training. `polygons` is the most detections that SAM outlines in the result.
    """

    steps: float
    outlines: float
    scale: float
    rounds: int
    polygons: int


USUAL = Effort(steps=1, outlines=1, scale=1, rounds=2, polygons=250)
# Without any round, a model knows only the seeds' poses.
QUICK = Effort(steps=0.6, outlines=0.5, scale=0.85, rounds=1, polygons=0)
# The scale stays within the zoom of training, so that a model made with one effort can go on with another.
BEST = Effort(steps=2, outlines=3, scale=1.25, rounds=2, polygons=5000)


def effort_for(settings: Settings) -> Effort:
    if settings.effort == "auto":
        return BEST if choose_device(settings.device).type == "cuda" else USUAL
    return BEST if settings.effort == "best" else QUICK
