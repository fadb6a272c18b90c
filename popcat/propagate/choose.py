"""Which point trackers run, and why."""

import torch

from popcat.errors import InputError, WeightsError
from popcat.models import weights
from popcat.progress import Progress
from popcat.propagate.flow import FlowTracker
from popcat.propagate.pips import PipsTracker, load_pips
from popcat.propagate.protocol import PointTracker
from popcat.settings import Settings


def choose_trackers(settings: Settings, device: torch.device, progress: Progress) -> list[PointTracker]:
    """Flow comes first, and so wins a tie."""
    if settings.tracker == "flow":
        progress.note("Point tracker: optical flow, as asked.")
        return [FlowTracker()]
    try:
        checkpoint = settings.pips_weights or weights.fetch_optional(*weights.PIPS, insist=settings.tracker == "pips")
    except WeightsError as error:
        if settings.tracker == "pips":
            raise InputError(
                "PIPs was asked for, but its checkpoint is not cached and could not be downloaded. "
                "Give it with --pips-weights, or use the auto or flow tracker."
            ) from error
        progress.note("Point tracker: optical flow, because the PIPs checkpoint could not be downloaded.")
        return [FlowTracker()]
    pips = PipsTracker(load_pips(checkpoint, device), device)
    if settings.tracker == "pips":
        progress.note("Point tracker: PIPs, as asked.")
        return [pips]
    progress.note("Point tracker: PIPs beside optical flow, keeping the better track of each object.")
    return [FlowTracker(), pips]
