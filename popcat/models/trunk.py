"""The frozen trunk is most of the detector's work, in training as in labelling. So it is run apart, and made quick."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from copy import copy, deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from popcat.core.boxes import Array
from popcat.models import int8, weights, yolo
from popcat.models.device import fast_dtype

# BGR pictures (N, H, W, 3) to what the rest of the network takes.
Trunk = Callable[[Array], Any]

_STAGES = 5  # The place of the first features in what Ultralytics' TorchVision layer returns.
_known: dict[str, int8.Graph] = {}


def split(network: yolo.Network, device: torch.device) -> tuple[Trunk, yolo.Network]:
    """The trunk, and a network of the other layers, which it shares with `network`. Only POPCat's own has a trunk."""
    frozen = yolo.frozen_layers(network)
    if not frozen:
        return lambda pictures: yolo.as_input(torch.from_numpy(pictures).to(device)), network
    rest, skipped = copy(network), [nn.Identity() for _ in frozen]
    for layer, stand_in in zip(frozen, skipped, strict=True):
        stand_in.i, stand_in.f = layer.i, layer.f
    rest._modules = {"model": nn.Sequential(*skipped, *network.model[len(frozen) :])}
    features = _Features(*frozen)
    run = _on_integers(features) if _has_integers(device) else _on_torch(features, device)
    dtype = fast_dtype(device)
    return lambda pictures: [None] * _STAGES + [each.to(dtype).permute(0, 3, 1, 2) for each in run(pictures)], rest


def _has_integers(device: torch.device) -> bool:
    """OpenVINO's quick integer kernels are for x86."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


class _Features(nn.Module):
    """uint8 RGB pictures to the features of each stage. All are (N, H, W, channels)."""

    def __init__(self, normalise: nn.Module, layer: Any) -> None:
        super().__init__()
        self.normalise, self.layer = deepcopy((normalise, layer))
        self.cpu().float().eval().requires_grad_(False)
        yolo.fuse_resnet(self.layer.m)

    def forward(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        pixels = self.normalise(pictures.permute(0, 3, 1, 2) / 255).to(self.layer.m[0].weight.dtype)
        return [each.permute(0, 2, 3, 1) for each in self.layer(pixels)[_STAGES:]]


def _on_torch(features: _Features, device: torch.device) -> Callable[[Array], list[torch.Tensor]]:
    features.to(device).layer.to(dtype=fast_dtype(device), memory_format=torch.channels_last)
    return lambda pictures: features(torch.from_numpy(pictures).to(device).flip(-1))


def _on_integers(features: _Features) -> Callable[[Array], list[torch.Tensor]]:
    digest = hashlib.sha256(int8.openvino.__version__.encode())
    for tensor in features.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    name = digest.hexdigest()[:16]
    if name not in _known:
        _known[name] = _graph_of(features, weights.own_folder() / f"trunk-{name}")
    request = _compiled(_known[name], torch.get_num_threads()).create_infer_request()
    return lambda pictures: [torch.from_numpy(each) for each in request.infer(int8.as_rgb(pictures)).values()]


@cache
def _compiled(graph: int8.Graph, threads: int) -> Any:
    return int8.compiled(graph, (-1, -1, -1, 3), INFERENCE_NUM_THREADS=threads)


def _graph_of(features: _Features, folder: Path) -> int8.Graph:
    """It is kept in `folder` for later jobs, where that can be written."""
    with suppress(RuntimeError):
        return int8.openvino.Core().read_model(folder / "trunk.xml")
    graph = int8.quantised(features, [_test_card(seed)[None] for seed in range(8)], typical=False)
    with suppress(OSError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            int8.openvino.save_model(graph, Path(scratch, "draft", "trunk.xml"), compress_to_fp16=False)
            Path(scratch, "draft").rename(folder)
    return graph


def _test_card(seed: int) -> Array:
    """Discs of every colour and size. They drive the features as hard as a video does, whichever it is."""
    random, card = np.random.default_rng(seed), np.zeros((224, 224, 3), np.uint8)
    for radius in np.geomspace(100, 2, 120):
        colour = random.choice([0, 128, 255], 3) if seed % 2 else [random.choice([0, 128, 255])] * 3
        cv2.circle(card, random.integers(224, size=2).tolist(), round(radius), np.array(colour).tolist(), cv2.FILLED)
    return cv2.GaussianBlur(card, (0, 0), 1.5)
