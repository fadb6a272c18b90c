"""What refinement needs of a segmenter. Pictures are BGR, and their sides are multiples of `STEP`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from popcat.core.boxes import Array

SIDE = 1024  # Both SAMs were trained on square pictures of this size.
STEP = 32  # Their coarsest grid.
LOGIT_STRIDE = 4  # They answer with masks this many times smaller than the picture.
TILE = 224  # A tile's longer side. Its mask is then about the size at which the detector sees an object.
PROMPT_BATCH = 50  # The paper's batch, which keeps SAM ViT-H within 12 GB.

# Three masks for a prompt, from a part to a whole: float32 logits (3, H / 4, W / 4), and SAM's estimates of their IoU.
Masks = tuple[Array, Array]
PointPrompt = Callable[[Array], Iterator[Masks]]  # It takes points (N, 2).


class Segmenter(Protocol):
    weights: str

    def segment(self, tiles: Sequence[Array], xyxy: Array) -> Iterator[Masks]:
        """Prompt each tile with its one box. Tiles of one shape are quickest when they follow each other."""
        ...

    def point_prompt(self, picture: Array, reach: float, /) -> PointPrompt:
        """Encode one picture of up to `SIDE` by `SIDE`, which can then be prompted with points any number of times.

        No mask is wanted that goes further than `reach` pixels from its point.
        """
        ...
