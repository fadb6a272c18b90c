"""SAM 2.1, through `transformers`."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import torch
from transformers import Sam2Model

from popcat.core.boxes import Array
from popcat.models import weights
from popcat.models.device import fast_dtype
from popcat.refine.protocol import LOGIT_STRIDE, PROMPT_BATCH, STEP, TILE, Masks, PointPrompt
from popcat.refine.sam2_encoder import Encoder, corner_of, part_of

CPU_BATCH = 2  # Few enough tiles to stay in a processor's cache.
STRIDES = (4, 8, 16)  # Of the encoder's features.
OUTSIDE = -20.0  # The logit of what is out of a prompt's reach.
_MEAN, _DEVIATION = torch.tensor([123.675, 116.28, 103.53]), torch.tensor([58.395, 57.12, 57.375])


class Sam2:
    weights = weights.SAM2

    @torch.inference_mode()
    def __init__(self, device: torch.device) -> None:
        self.device, self.dtype = device, fast_dtype(device)
        self.batch = CPU_BATCH if device.type == "cpu" else PROMPT_BATCH
        self.network = weights.load_transformer(Sam2Model, self.weights).to(device, self.dtype)
        self.encoder, self.positions = Encoder(self.network), self.network.get_image_wide_positional_embeddings()

    @torch.inference_mode()
    def segment(self, tiles: Sequence[Array], xyxy: Array) -> Iterator[Masks]:
        for (height, width), alike in groupby(range(len(tiles)), lambda row: tiles[row].shape[:2]):
            rows, corner = list(alike), corner_of(height, width)
            for batch in np.array_split(rows, math.ceil(len(rows) / self.batch)):
                features = self._encode(np.stack([tiles[row] for row in batch]))
                prompts = self._tensor(xyxy[batch, None] + 2 * corner)
                yield from self._decode(features, corner, input_boxes=prompts)

    @torch.inference_mode()
    def point_prompt(self, picture: Array, reach: float) -> PointPrompt:
        """Decoding only the surroundings of a point takes a tenth of the time."""
        features, size_wh = self._encode(picture[None]), np.array(picture.shape[1::-1])
        corner = np.array(corner_of(*picture.shape[:2]))
        width, height = np.minimum(math.ceil(max(2 * reach, TILE) / STEP) * STEP, size_wh).tolist()

        @torch.inference_mode()
        def prompt(points_xy: Array) -> Iterator[Masks]:
            starts = np.round((points_xy - (width / 2, height / 2)) / STRIDES[-1]).astype(int) * STRIDES[-1]
            on_object = torch.ones(1, 1, 1, dtype=torch.int, device=self.device)
            for point_xy, start in zip(points_xy, starts.clip(0, size_wh - (width, height)), strict=True):
                near = [part_of(f, s, tuple(start), height, width) for f, s in zip(features, STRIDES, strict=True)]
                point = self._tensor(point_xy + corner).view(1, 1, 1, 2)
                masks = self._decode(near, tuple(corner + start), input_points=point, input_labels=on_object)
                left, top = start // LOGIT_STRIDE
                right, bottom = (size_wh - start - (width, height)) // LOGIT_STRIDE
                for logits, scores in masks:
                    yield np.pad(logits, ((0, 0), (top, bottom), (left, right)), constant_values=OUTSIDE), scores

        return prompt

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).float().to(self.device)

    def _encode(self, pictures: Array) -> list[torch.Tensor]:
        pixels = ((torch.from_numpy(pictures).flip(-1) - _MEAN) / _DEVIATION).permute(0, 3, 1, 2)
        return self.encoder(pixels.to(self.device, self.dtype))

    def _decode(
        self, features: list[torch.Tensor], corner_xy: tuple[int, int], **prompt: torch.Tensor
    ) -> Iterator[Masks]:
        """One prompt for each picture. `corner_xy` is where the features begin in SAM's square, as prompts count."""
        *fine, coarse = features
        sparse, dense = self.network.get_prompt_embeddings(**prompt)
        height, width = (side * STRIDES[-1] for side in coarse.shape[2:])
        positions = part_of(self.positions, STRIDES[-1], corner_xy, height, width)
        logits, scores, *_ = self.network.mask_decoder(
            image_embeddings=coarse,
            image_positional_embeddings=positions.expand_as(coarse),
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense[..., :1, :1],
            multimask_output=True,
            high_resolution_features=fine,
        )
        return zip(logits[:, 0].float().cpu().numpy(), scores[:, 0].float().cpu().numpy(), strict=True)
