"""What refinement needs of a segmenter."""

from collections.abc import Callable, Iterator
from typing import Protocol

from popcat.core.boxes import Array

SIDE = 1024  # Both SAMs take a square picture of this size.
LOGIT_STRIDE = 4  # And answer with masks this many times smaller.
PROMPT_BATCH = 50  # The paper's batch, which keeps SAM ViT-H within 12 GB.

# Points (N, 2) to three masks for each, from a part to a whole: logits (N, 3, 256, 256), and estimated IoUs (N, 3).
PointPrompt = Callable[[Array], tuple[Array, Array]]


class Segmenter(Protocol):
    weights: str

    def segment(self, picture: Array, xyxy: Array) -> Iterator[tuple[Array, float]]:
        """Encode one BGR picture of `SIDE` by `SIDE`, then prompt with boxes (N, 4), `PROMPT_BATCH` at a time.

        Yields, for each box, mask logits (256, 256) float32 that span exactly the picture, and the model's own
        estimate of that mask's IoU.
        """
        ...

    def point_prompt(self, picture: Array) -> PointPrompt:
        """Encode one such picture, which can then be prompted with points any number of times."""
        ...
