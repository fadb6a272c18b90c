"""Which segmenter runs."""

import torch

from popcat.refine.protocol import Segmenter
from popcat.settings import Settings


def choose_segmenter(settings: Settings, device: torch.device) -> Segmenter | None:
    # Each takes seconds to import.
    if settings.segmenter == "sam2":
        from popcat.refine.sam2 import Sam2

        return Sam2(device)
    if settings.segmenter == "sam":
        from popcat.refine.sam import Sam

        return Sam(device, settings.sam_weights)
    return None
