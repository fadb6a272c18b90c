"""The one training loop, for POPCat's detector and for any other Ultralytics model."""

import torch
from torch.utils._pytree import tree_map_only

from popcat import yolo
from popcat.ahead import ahead
from popcat.compute import fast_dtype, half_precision
from popcat.progress import Advance
from popcat.train.crops import Batches

PEAK_RATE = 0.004
WHOLE_NETWORK_RATE = 0.002  # A trunk that is trained too would lose what it knows at the higher rate.
WEIGHT_DECAY = 0.05
WARM_UP = 0.15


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
    optimiser = torch.optim.AdamW(groups, fused=True)
    loss_of, peak = yolo.loss_function(network), PEAK_RATE if frozen else WHOLE_NETWORK_RATE
    with yolo.quick_trunk(network, fast_dtype(device)):
        for step, batch in enumerate(ahead(batches.next() for _ in range(steps))):
            done = (step + 0.5) / steps
            for group in optimiser.param_groups:
                group["lr"] = peak * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
            targets = {name: tensor.to(device) for name, tensor in batch.items()}
            with half_precision(device):
                outputs = network(yolo.as_input(targets["img"]))
            loss_of(tree_map_only(torch.Tensor, torch.Tensor.float, outputs), targets).backward()
            torch.nn.utils.clip_grad_norm_(trained, 10, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            advance((step + 1) / steps)
    network.eval()
