"""DINOv2's features, which are alike for things of one kind, whatever their colour and pose."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torchvision.transforms.functional import normalize

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.models import weights, yolo
from popcat.models.attention import attend
from popcat.models.device import fast_dtype
from popcat.video.base import resized

PATCH = 14  # DINOv2's, in pixels.
WINDOW = 1300  # Patches that the network sees at once. Attention's time grows with the square of this.
CORE = (0.5, 0.8)  # The part of a box's width and height that is surely the object, even one with arms and legs.


@dataclass(frozen=True)
class Patches:
    """A grid over a picture, row by row. `vectors` are unit vectors for how each patch differs from the whole."""

    vectors: Array
    columns: int
    rows: int
    size_wh: tuple[int, int]

    @property
    def cell(self) -> Array:
        return np.divide(self.size_wh, (self.columns, self.rows))

    @property
    def centres(self) -> Array:
        return (np.indices((self.columns, self.rows)).T.reshape(-1, 2) + 0.5) * self.cell

    def within(self, xyxy: Array, margin: float = 0) -> Array:
        """(boxes, patches): whose centres lie in each box, once it has grown by `margin` cells on every side."""
        reach = boxes.sizes(xyxy) / 2 + margin * self.cell
        return (np.abs(self.centres - boxes.centres(xyxy)[:, None]) <= reach[:, None] + 1e-3).all(axis=2)

    def cores(self, xyxy: Array) -> Array:
        """(boxes, patches): which patches are surely each box's object. There is one at least."""
        return self.within(boxes.from_centres(boxes.centres(xyxy), np.maximum(boxes.sizes(xyxy) * CORE, self.cell)))


def kind_of(vectors: Array) -> Array:
    """One vector for the patches of a class, whose product with the usual one of them is 1."""
    mean = vectors.mean(axis=0)
    return mean / max(np.median(vectors @ mean), 1e-6)


def _attention(
    _layer: object, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *_: object, **__: object
) -> tuple[torch.Tensor, None]:
    return attend(query, key, value).transpose(1, 2).contiguous(), None


class Dino:
    def __init__(self, device: torch.device) -> None:
        from transformers import AttentionInterface, Dinov2Model  # It takes seconds to import.

        AttentionInterface.register("popcat", _attention)
        network = weights.load_transformer(Dinov2Model, weights.DINO, attn_implementation="popcat")
        self.network = network.to(device, fast_dtype(device))

    @torch.inference_mode()
    def patches(self, picture: Array, count: float) -> Patches:
        """About this many patches over a BGR picture."""
        size_wh = picture.shape[1], picture.shape[0]
        columns, rows = (max(round(side * math.sqrt(count / math.prod(size_wh))), 1) for side in size_wh)
        pixels = yolo.as_input(torch.from_numpy(resized(picture, (columns * PATCH, rows * PATCH)))[None])
        pixels = normalize(pixels, yolo.IMAGENET_MEAN, yolo.IMAGENET_DEVIATION)
        vectors = self._encode(pixels.to(self.network.device, self.network.dtype)).flatten(0, 1).float()
        vectors = torch.nn.functional.normalize(vectors - vectors.mean(dim=0), dim=1)
        return Patches(vectors.cpu().numpy(), columns, rows, size_wh)

    def _encode(self, pixels: torch.Tensor) -> torch.Tensor:
        """(1, 3, height, width) to (rows, columns, features). A picture larger than the window is taken in halves."""
        rows, columns = (side // PATCH for side in pixels.shape[2:])
        if rows * columns <= WINDOW:
            return self.network(pixels).last_hidden_state[0, 1:].reshape(rows, columns, -1)
        axis = 0 if rows > columns else 1
        halves = pixels.tensor_split([max(rows, columns) // 2 * PATCH], dim=2 + axis)
        return torch.cat([self._encode(half) for half in halves], dim=axis)
