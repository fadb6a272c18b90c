"""PIPs as a point tracker: each box follows its centre, and keeps its size, as in the paper."""

import math
import pickle
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.errors import InputError
from popcat.propagate.pips_network import WINDOW, Pips
from popcat.video.base import resized

AREA = 640 * 360  # The size that the authors run at.
# The authors' chaining: restart where a point is this likely to be visible, asking less by a step until one is.
VISIBLE, VISIBLE_STEP = 0.9, 0.02
EARLIEST_RESTART = 2  # Frames into a window, so that chaining always moves on.


def load_pips(path: Path, device: torch.device) -> Pips:
    network = Pips()
    try:
        network.load_state_dict(torch.load(path, map_location="cpu", weights_only=True)["model_state_dict"])
    except (OSError, RuntimeError, KeyError, TypeError, EOFError, pickle.UnpicklingError) as error:
        cause = "it is not a PIPs checkpoint" if path.exists() else "there is no such file"
        raise InputError(f"The PIPs weights {path} cannot be loaded: {cause}.") from error
    return network.to(device).eval()


class PipsTracker:
    name = "pips"

    def __init__(self, network: Pips, device: torch.device, area: int = AREA) -> None:
        self.network, self.device, self.area = network, device, area

    @torch.inference_mode()
    def follow(self, pictures: Sequence[Array], xyxy: Array) -> tuple[Array, Array]:
        size = np.array(pictures[0].shape[1::-1])
        width, height = np.maximum(size * min(math.sqrt(self.area / size.prod()), 1), 64).astype(int).tolist()
        factor = np.array([width, height]) / size
        rgb = torch.from_numpy(np.stack([resized(picture, (width, height))[..., ::-1] for picture in pictures]))
        points = torch.from_numpy(boxes.centres(xyxy) * factor).float().to(self.device)
        path, errors = chain(self.network, self.network.encode(rgb.to(self.device)), points)
        return boxes.from_centres(path.cpu().numpy() / factor, boxes.sizes(xyxy)), errors.cpu().numpy() / factor.min()


def chain(network: Pips, pyramid: list[Tensor], points_xy: Tensor) -> tuple[Tensor, Tensor]:
    """Positions (T, N, 2) over any number of frames, and the forward-backward error so far (T, N).

    Points that restart on the same frame go through the network together.
    """
    count, features = len(pyramid[0]), network.features_at(pyramid, points_xy)
    path, errors = points_xy.repeat(count + WINDOW, 1, 1), points_xy.new_zeros(count + WINDOW, len(points_xy))
    restarts = torch.zeros(len(points_xy), dtype=torch.long, device=points_xy.device)
    while (start := int(restarts.min())) < count - 1:
        rows = (restarts == start).nonzero()[:, 0]
        frames = [min(start + offset, count - 1) for offset in range(WINDOW)]
        positions, logits = network.track(pyramid, frames, path[start, rows], features[rows])
        path[start : start + WINDOW, rows] = positions[-1]
        steps = restart_offsets(logits.sigmoid()) if start + WINDOW < count else torch.full_like(rows, WINDOW - 1)
        for step in steps.unique().tolist():
            group = rows[steps == step]
            back = [frames[max(step - offset, 0)] for offset in range(WINDOW)]
            returned = network.track(pyramid, back, path[start + step, group], features[group])[0][-1, step]
            errors[start + 1 :, group] += (returned - path[start, group]).norm(dim=1)
        restarts[rows] += steps
    return path[:count], errors[:count]


def restart_offsets(visibility: Tensor) -> Tensor:
    """For probabilities (8, N), each point's latest offset above a threshold that falls until there is one."""
    candidates = visibility[EARLIEST_RESTART:].nan_to_num()
    falls = (((VISIBLE - candidates.amax(dim=0)) / VISIBLE_STEP).floor() + 1).clamp(min=0)
    return WINDOW - 1 - (candidates > VISIBLE - falls * VISIBLE_STEP).flip(0).int().argmax(dim=0)
