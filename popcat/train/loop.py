"""The one training loop, for POPCat's detector and for any other Ultralytics model."""

from collections.abc import Callable
from contextlib import nullcontext
from copy import deepcopy

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from popcat.core.prefetch import prefetch
from popcat.models import trunk, yolo
from popcat.models.device import choose_device, half_precision, half_the_threads
from popcat.models.loss import Loss
from popcat.progress import Advance
from popcat.settings import Settings
from popcat.train.crops import Batches
from popcat.train.effort import effort_for
from popcat.train.examples import Examples
from popcat.train.muon import Muon

# Peak learning rates. They are high because there are only some hundred steps, and the layers start at random.
KERNEL_RATE, NARROW_RATE, BIAS_RATE = 0.006, 0.004, 0.012
NARROW = 16  # A kernel with fewer inputs or outputs than this, such as a class score's, is left to AdamW.
WHOLE_NETWORK = 0.5  # Of those rates. A trunk that is trained too would lose what it knows at the full ones.
WEIGHT_DECAY = 0.05  # The usual one for AdamW on pictures. Biases and norms get none.
NORM_MOMENTUM = 0.15  # At Ultralytics' 0.03, the statistics lag so far behind a short training that scores are halved.
WARM_UP = 0.15  # The share of the steps over which the rate rises, while the first gradients are wild.
FIRST_LOOK = 1 / 3  # The share of the steps by which bad examples have done their harm.

Check = Callable[[yolo.Network], bool]


def trained_copy(
    network: yolo.Network,
    examples: Examples,
    share: float,
    settings: Settings,
    random: np.random.Generator,
    advance: Advance,
    is_failing: Check = lambda _: False,
) -> yolo.Network:
    """A copy of `network`, trained on `examples` for this share of the steps that the settings allow.

    `is_failing` is asked once, early on, and may end the training there.
    """
    network, steps = deepcopy(network), max(round(settings.steps * share * effort_for(settings).steps), 1)
    batches = Batches(examples, random, vary_colours=not settings.only_seeded)
    # One thread cuts the next crops and runs the trunk on them, while another trains the rest.
    with half_the_threads() if yolo.is_own(network) else nullcontext():
        _fit(network, batches, steps, choose_device(settings.device), advance, is_failing)
    return network


def _fit(
    network: yolo.Network, batches: Batches, steps: int, device: torch.device, advance: Advance, is_failing: Check
) -> None:
    """Train `network` in place, with one cycle of the learning rate."""
    network.to(device, memory_format=torch.channels_last).train().requires_grad_(True)
    frozen = yolo.frozen_layers(network)
    for layer in (*frozen, network.model[-1].dfl):
        layer.eval().requires_grad_(False)
    for norm in (module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)):
        norm.momentum = NORM_MOMENTUM
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    kernels = [parameter for parameter in trained if parameter.ndim > 1]
    muon = Muon([kernel for kernel in kernels if _is_wide(kernel)], WEIGHT_DECAY)
    groups = [
        {"params": [k for k in kernels if not _is_wide(k)], "weight_decay": WEIGHT_DECAY, "peak": NARROW_RATE},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0, "peak": BIAS_RATE},
    ]
    adam, loss_of = torch.optim.AdamW(groups, fused=True), Loss(network)
    features_of, rest = trunk.split(network, device)

    def next_batch() -> tuple[object, dict[str, torch.Tensor]]:
        batch = batches.next()
        return features_of(batch.pop("img").numpy()), {name: tensor.to(device) for name, tensor in batch.items()}

    for step, (features, targets) in enumerate(prefetch(next_batch() for _ in range(steps))):
        done = (step + 0.5) / steps
        share = min(done / WARM_UP, (1 - done) / (1 - WARM_UP)) * (1 if frozen else WHOLE_NETWORK)
        for group in adam.param_groups:
            group["lr"] = group["peak"] * share
        with half_precision(device):
            outputs = rest(features)
        loss_of(tree_map_only(torch.Tensor, torch.Tensor.float, outputs), targets).backward()
        torch.nn.utils.clip_grad_norm_(trained, 10, foreach=True)
        adam.step()
        muon.step(KERNEL_RATE * share)
        network.zero_grad()
        advance((step + 1) / steps)
        if step == int(steps * FIRST_LOOK) and is_failing(deepcopy(network).eval()):
            break
    network.eval()


def _is_wide(kernel: torch.Tensor) -> bool:
    return min(len(kernel), kernel[0].numel()) >= NARROW
