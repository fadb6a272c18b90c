"""What refinement needs of a segmenter."""

from collections.abc import Iterator
from typing import Protocol

from popcat.core.boxes import Array

SIDE = 1024  # Both SAMs take a square picture of this size.
PROMPT_BATCH = 50  # The paper's batch, which keeps SAM ViT-H within 12 GB.


class Segmenter(Protocol):
    weights: str

    def segment(self, picture: Array, xyxy: Array) -> Iterator[tuple[Array, float]]:
        """Encode one BGR picture of `SIDE` by `SIDE`, then prompt with boxes (N, 4), `PROMPT_BATCH` at a time.

        Yields, for each box, mask logits (256, 256) float32 that span exactly the picture, and the model's own
        estimate of that mask's IoU.
        """
        ...
