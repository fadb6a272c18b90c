"""The one training loop, for POPCat's detector and for any other Ultralytics model."""

import torch
from torch.utils._pytree import tree_map_only

from popcat import yolo
from popcat.compute import half_precision
from popcat.progress import Advance
from popcat.train.crops import Batches

PEAK_RATE = 0.004
WHOLE_NETWORK_RATE = 0.002  # A trunk that is trained too would lose what it knows at the higher rate.
WEIGHT_DECAY = 0.05
WARM_UP = 0.15


def as_input(pictures: torch.Tensor) -> torch.Tensor:
    """uint8 BGR (N, H, W, 3) to what Ultralytics' networks take: RGB from 0 to 1, (N, 3, H, W)."""
    return pictures.flip(-1).permute(0, 3, 1, 2) / 255


def fit(network: yolo.Network, batches: Batches, steps: int, device: torch.device, advance: Advance) -> None:
    """Train `network` in place, with one cycle of the learning rate."""
    network.to(device, memory_format=torch.channels_last).train().requires_grad_(True)
    frozen = yolo.frozen_layers(network)
    for layer in (*frozen, network.model[-1].dfl):
        layer.eval().requires_grad_(False)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {"params": [parameter for parameter in trained if parameter.ndim > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, foreach=True)
    loss_of = yolo.loss_function(network)
    for step in range(steps):
        done = (step + 0.5) / steps
        for group in optimiser.param_groups:
            group["lr"] = (PEAK_RATE if frozen else WHOLE_NETWORK_RATE) * min(
                done / WARM_UP, (1 - done) / (1 - WARM_UP)
            )
        batch = {name: tensor.to(device) for name, tensor in batches.next().items()}
        with half_precision(device):
            outputs = network(as_input(batch["img"]))
        loss_of(tree_map_only(torch.Tensor, torch.Tensor.float, outputs), batch).backward()
        torch.nn.utils.clip_grad_norm_(trained, 10, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        advance((step + 1) / steps)
    network.eval()
