"""Everything that touches Ultralytics: building, loading and saving its networks."""

import math
import os
import pickle
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import cv2
import torch
from safetensors.torch import load_file
from torch import nn
from torchvision.models.resnet import BasicBlock

from popcat.errors import InputError
from popcat.models import weights

# Ultralytics reads these on import. They stop its analytics, its pip installs and its loading of arbitrary pickles.
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="False", YOLO_VERBOSE="False", ULTRALYTICS_SAFE_LOAD="1")
_threads = torch.get_num_threads()

from ultralytics.cfg import get_cfg  # noqa: E402
from ultralytics.nn import tasks  # noqa: E402
from ultralytics.nn.modules import Detect, Segment, TorchVision  # noqa: E402

# The import leaves torch and OpenCV with one thread.
torch.set_num_threads(_threads)
cv2.setNumThreads(_threads)
torch.serialization.add_safe_globals([BasicBlock])

Network = Any  # An Ultralytics DetectionModel or SegmentationModel.
STRIDE = 32  # Input sides are multiples of this.
MASK_STRIDE = 4
PADDING_GREY = 114
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# A frozen ImageNet ResNet-18 up to stride 16, with a small neck: one frame of labels is too little to learn a trunk.
_TRUNK = [
    [-1, 1, "nn.BatchNorm2d", []],  # 0: ImageNet normalisation
    [-1, 1, "TorchVision", [256, "resnet18", None, True, 3, True]],
    [1, 1, "Index", [64, 5]],  # 2: stride 4
    [1, 1, "Index", [128, 6]],  # 3: stride 8
    [1, 1, "Index", [256, 7]],  # 4: stride 16
]
_NECK = [
    [4, 1, "Conv", [64, 1]],
    [-1, 1, "Conv", [64, 3, 2]],
    [-1, 1, "Conv", [64, 3]],  # 7: stride 32
    [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
    [[-1, 5], 1, "Concat", [1]],
    [-1, 1, "Conv", [64, 3]],  # 10: stride 16
    [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
    [2, 1, "Conv", [32, 3, 2]],
    [[11, 12, 3], 1, "Concat", [1]],
    [-1, 1, "Conv", [64, 1]],
    [-1, 1, "Conv", [64, 3]],  # 15: stride 8
]
# One head, on the finest level: the pyramid brings every object to its sizes, and so each example teaches all of it.
_LEVELS = [15]
FIRST_REACH = 2.0  # Cells from an anchor to its box's edge, before training. Ultralytics' 7.5 never fits a tiny object.


def _own_layout(masks: bool) -> dict[str, Any]:
    # Half of Ultralytics' 32 mask prototypes, from narrow layers: the objects of one video have few shapes.
    head = [_LEVELS, 1, "Segment", ["nc", 16, 32]] if masks else [_LEVELS, 1, "Detect", ["nc"]]
    return {"backbone": _TRUNK, "head": [*_NECK, head]}


def new_network(class_names: Sequence[str], masks: bool) -> Network:
    """POPCat's own detector, with its pretrained trunk loaded."""
    network = _build(_own_layout(masks), class_names)
    normalise, trunk = network.model[0], network.model[1].m
    normalise.running_mean.copy_(torch.tensor(IMAGENET_MEAN))
    normalise.running_var.copy_(torch.tensor(IMAGENET_DEVIATION) ** 2)
    position = {"conv1": 0, "bn1": 1, "layer1": 4, "layer2": 5, "layer3": 6}
    named = ((*key.split(".", 1), tensor) for key, tensor in load_file(weights.fetch(weights.TRUNK)).items())
    trunk.load_state_dict({f"{position[part]}.{rest}": tensor for part, rest, tensor in named if part in position})
    _restore_epsilon(network)
    head = network.model[-1]
    head.cv2[0][-1].bias.data.copy_(-torch.arange(head.reg_max).repeat(4) * math.log(1 + 1 / FIRST_REACH))
    return network


def network_from(source: str, class_names: Sequence[str]) -> Network:
    """A trainable network for these classes, from an Ultralytics `.pt` or YAML."""
    if Path(source).suffix.lower() not in (".yaml", ".yml"):
        return for_classes(load(source), class_names)
    try:
        return _build(tasks.yaml_model_load(source), class_names)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{source} is not an Ultralytics model YAML: {error}") from error


def for_classes(network: Network, class_names: Sequence[str], *, add_masks: bool = False) -> Network:
    """A copy of `network` for other classes. What it knows of a class that keeps its name is kept.

    `add_masks` gives POPCat's own detector an untrained mask head.
    """
    known = list(network.names.values())
    adapted = _build(_own_layout(masks=True) if add_masks else network.yaml, class_names)
    theirs, ours = network.state_dict(), adapted.state_dict()
    shared = [(index, known.index(name)) for index, name in enumerate(class_names) if name in known]
    for key, tensor in ours.items():
        # The head's `cv3` branches score the classes, and the last of their three layers has a row for each.
        per_class = key.startswith(f"model.{len(adapted.model) - 1}.") and "cv3." in key and key.split(".")[-2] == "2"
        if per_class and key in theirs and theirs[key].shape[1:] == tensor.shape[1:]:
            for new, old in shared:
                tensor[new] = theirs[key][old]
        elif key in theirs and theirs[key].shape == tensor.shape:
            tensor.copy_(theirs[key])
    _restore_epsilon(adapted)
    return adapted


def _build(layout: dict[str, Any], class_names: Sequence[str]) -> Network:
    head = layout["head"][-1][2]
    if "Detect" not in head and not head.startswith("Segment"):
        raise InputError(f"The detector must be an Ultralytics YOLO model for boxes or segmentation, not {head}.")
    kind = tasks.SegmentationModel if head.startswith("Segment") else tasks.DetectionModel
    network = kind(deepcopy(layout) | {"nc": len(class_names)}, verbose=False)
    network.names = dict(enumerate(class_names))
    return _checked_stride(network)


def is_own(network: Network) -> bool:
    """Whether this is POPCat's detector, and not one of Ultralytics'."""
    return isinstance(network.model[1], TorchVision)


def frozen_layers(network: Network) -> list[Any]:
    """The layers that training leaves alone: POPCat's pretrained trunk, and nothing of any other model."""
    return list(network.model[:2]) if is_own(network) else []


def _restore_epsilon(network: Network) -> None:
    # Ultralytics sets every batch norm's epsilon to its own value, which pretrained statistics do not expect.
    for layer in frozen_layers(network):
        for module in layer.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eps = 1e-5


def has_masks(network: Network) -> bool:
    return isinstance(network.model[-1], Segment)


def load(source: str | Path) -> Network:
    try:
        network, _ = tasks.load_checkpoint(str(source))
    except (OSError, RuntimeError, TypeError, EOFError, pickle.UnpicklingError) as error:
        cause = "it is not an Ultralytics checkpoint" if Path(source).exists() else "there is no such file"
        raise InputError(f"The detector {source} cannot be loaded: {cause}.") from error
    if network.task not in ("detect", "segment") or not isinstance(network.model[-1], Detect):
        raise InputError(f"The detector {source} is not a YOLO model for boxes or segmentation.")
    return _checked_stride(network)


def _checked_stride(network: Network) -> Network:
    if network.stride.max() > STRIDE:
        raise InputError("Detectors with a P6 level are not supported. Use the same model without it.")
    return network


def save(network: Network, path: Path, input_side: int) -> None:
    """Write a checkpoint that stock Ultralytics loads, and runs at the size it was trained for."""
    task = "segment" if has_masks(network) else "detect"
    stored = deepcopy(network).cpu().eval()
    stored.args = {"task": task, "imgsz": input_side}
    torch.save({"model": stored, "train_args": stored.args}, path)


def as_input(pictures: torch.Tensor) -> torch.Tensor:
    """uint8 BGR (N, H, W, 3) to what Ultralytics' networks take: RGB from 0 to 1, (N, 3, H, W)."""
    return pictures.flip(-1).permute(0, 3, 1, 2) / 255


def for_inference(network: Network) -> Network:
    """A fused copy, whose head gives its raw outputs. Only likely anchors need decoding."""
    network = deepcopy(network).float().eval().requires_grad_(False)
    head = network.model[-1]
    if getattr(head, "one2one_cv2", None) is not None:
        head.end2end = False
    network.fuse(verbose=False)
    head.training = True
    return network


def raw_outputs(outputs: dict[str, torch.Tensor]) -> list[torch.Tensor]:
    """Class logits (N, classes, anchors) and box distances (N, 4 * bins, anchors).

    For segmentation, also mask coefficients (N, masks, anchors) and prototypes (N, masks, H / 4, W / 4).
    """
    return [outputs[name] for name in ("scores", "boxes", "mask_coefficient", "proto") if name in outputs]


def fuse_resnet(trunk: nn.Sequential) -> None:
    pairs = [(trunk, "0", "1")]
    for block in (module for module in trunk.modules() if isinstance(module, BasicBlock)):
        pairs += [(block, "conv1", "bn1"), (block, "conv2", "bn2")]
        pairs += [(block.downsample, "0", "1")] if block.downsample else []
    for owner, convolution, norm in pairs:
        setattr(owner, convolution, nn.utils.fuse_conv_bn_eval(getattr(owner, convolution), getattr(owner, norm)))
        setattr(owner, norm, nn.Identity())


def criterion_of(network: Network) -> Any:
    """Ultralytics' loss for this network, with a mask for each object."""
    network.args = get_cfg(overrides={"overlap_mask": False})
    return network.init_criterion()
