"""Ultralytics' loss for a network, less what is not known, and with small objects given their due."""

from functools import partial
from typing import Any

import torch
from torch import nn

from popcat.models import yolo

MASK_ANCHORS_APART = 3  # An object's ten anchors draw nearly the same mask, so only one in this many is taught it.
# An object is taught through the anchors inside it, each by how well its box fits already. A ball has one, which
# fits badly. So an object with fewer anchors than this has each count for several,
FULL_ANCHORS = 4
LEAST_SIDE = 20  # and the fit is judged as if the object were this many pixels across.


class Loss:
    """An object whose target mask is empty teaches no mask. Pixels outside the targets' `taught` do not count as
    background. Their `edges`, (pictures, objects), weigh the box of each object of each picture.
    """

    def __init__(self, network: yolo.Network) -> None:
        self.criterion, self.strides = yolo.criterion_of(network), network.stride.int().tolist()
        has_two_heads = hasattr(self.criterion, "one2one")
        for part in (self.criterion.one2many, self.criterion.one2one) if has_two_heads else (self.criterion,):
            if hasattr(part, "single_mask_loss"):
                part.single_mask_loss = partial(_mask_loss, part.single_mask_loss)
            part.bce = self._class_loss
            part.assigner.iou_calculation = partial(_lenient_fit, part.assigner.iou_calculation)
            part.assigner.register_forward_hook(self._note_assignment)
            part.bbox_loss.register_forward_pre_hook(self._weigh_edges)

    def __call__(self, outputs: Any, targets: dict[str, torch.Tensor]) -> torch.Tensor:
        at_anchors = [targets["taught"][:, s // 2 :: s, s // 2 :: s].flatten(1) for s in self.strides]
        self.taught, self.edges = torch.cat(at_anchors, dim=1), targets["edges"]
        return self.criterion(outputs, targets)[0].sum()

    def _note_assignment(self, assigner: Any, _inputs: Any, assignment: tuple[torch.Tensor, ...]) -> None:
        *_, is_assigned, object_of_anchor = assignment
        objects = object_of_anchor.long()
        anchors = torch.zeros_like(self.edges).scatter_add(1, objects, is_assigned.to(self.edges.dtype))
        full = min(FULL_ANCHORS, getattr(assigner, "topk2", assigner.topk))
        self.counts_for = (full / anchors.clamp(1, full)).gather(1, objects)[..., None]
        self.edges_by_anchor = self.edges.gather(1, objects)[..., None]

    def _class_loss(self, logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        each = nn.functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
        return each * torch.where(target > 0, self.counts_for, self.taught[..., None])

    def _weigh_edges(self, _box_loss: nn.Module, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        """The box loss is a mean over anchors. Its fifth input is their weights, and the sixth the sum of those."""
        weights = inputs[4] * self.edges_by_anchor * self.counts_for
        return *inputs[:4], weights, weights.sum().clamp(min=1), *inputs[6:]


def _lenient_fit(overlap_of: Any, true: torch.Tensor, predicted: torch.Tensor) -> torch.Tensor:
    margin = (LEAST_SIDE - (true[..., 2:] - true[..., :2]).amax(dim=-1, keepdim=True)).clamp(min=0) / 2
    growth = margin * true.new_tensor([-1, -1, 1, 1])
    return overlap_of(true + growth, predicted + growth)


def _mask_loss(loss_of: Any, target: torch.Tensor, coefficients: torch.Tensor, *rest: torch.Tensor) -> torch.Tensor:
    prototypes, xyxy, area = rest
    known = torch.nonzero(target.flatten(1).amax(dim=1) > 0)[::MASK_ANCHORS_APART, 0]
    return MASK_ANCHORS_APART * loss_of(target[known], coefficients[known], prototypes, xyxy[known], area[known])
