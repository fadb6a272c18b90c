"""Which point trackers run, and why."""

import torch

from popcat.errors import InputError, WeightsError
from popcat.models import weights
from popcat.progress import Progress
from popcat.propagate.flow import FlowTracker
from popcat.propagate.pips import AREA, PipsTracker, load_pips
from popcat.propagate.protocol import PointTracker, Standby
from popcat.settings import Settings

# What PIPs gets on a CPU under `auto`, to stay within a tenth of a job's time. Most of its time goes on encoding
# pictures. Fifteen frames are two of its windows.
CPU_OBJECTS, CPU_FRAMES, CPU_AREA = 8, 15, AREA // 2


def choose_trackers(settings: Settings, device: torch.device, progress: Progress) -> list[PointTracker | Standby]:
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
    network = load_pips(checkpoint, device)
    if settings.tracker == "pips":
        progress.note("Point tracker: PIPs, as asked.")
        return [PipsTracker(network, device)]
    if device.type == "cpu":
        progress.note("Point tracker: optical flow, and PIPs for a few objects that flow loses.")
        return [FlowTracker(), Standby(PipsTracker(network, device, CPU_AREA), CPU_OBJECTS, CPU_FRAMES)]
    progress.note("Point tracker: PIPs beside optical flow, keeping the better track of each object.")
    return [FlowTracker(), PipsTracker(network, device)]
