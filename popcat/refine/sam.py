"""The original SAM, through `segment-anything`."""

import pickle
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from segment_anything import SamPredictor, sam_model_registry

from popcat.core.boxes import Array
from popcat.errors import InputError
from popcat.models import weights
from popcat.models.device import half_precision
from popcat.refine.protocol import LOGIT_STRIDE, SIDE, Masks, PointPrompt

_CORNERS = np.indices((4, 4)).T.reshape(-1, 2) * SIDE // 4
_SIZE_BY_WIDTH = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}
# The hub's copy uses the names of `transformers`. In order.
_RENAMES = (
    (r"^vision_encoder\.layers", "image_encoder.blocks"),
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    *((rf"neck\.{old}", f"neck.{new}") for new, old in enumerate(("conv1", "layer_norm1", "conv2", "layer_norm2"))),
    *(
        (rf"mask_embed\.{old}", f"mask_downscaling.{new}")
        for old, new in (("conv1", 0), ("layer_norm1", 1), ("conv2", 3), ("layer_norm2", 4), ("conv3", 6))
    ),
    *((f"upscale_{old}", f"output_upscaling.{new}") for old, new in (("conv1", 0), ("layer_norm", 1), ("conv2", 3))),
    (r"(prediction_head|mlps\.\d)\.layers\.0", r"\1.layers.1"),
    (r"\.proj_in", ".layers.0"),
    (r"\.proj_out", ".layers.2"),
    (r"\.layer_norm", ".norm"),
    (r"\.point_embed\.", ".point_embeddings."),
    (
        r"^.*shared_(image_)?embedding\.positional_embedding",
        "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
    ),
)


def _renamed(key: str) -> str:
    for old, new in _RENAMES:
        key = re.sub(old, new, key)
    return key


class Sam:
    def __init__(self, device: torch.device, checkpoint: Path | None = None) -> None:
        self.device, self.weights = device, str(checkpoint or weights.SAM)
        path = checkpoint or weights.fetch(weights.SAM)
        try:
            stored = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
            state = {_renamed(key): tensor for key, tensor in stored.items()}
            network = sam_model_registry[_SIZE_BY_WIDTH[state["image_encoder.pos_embed"].shape[-1]]]()
            network.load_state_dict(state)
        except (
            OSError,
            RuntimeError,
            KeyError,
            AttributeError,
            EOFError,
            pickle.UnpicklingError,
            SafetensorError,
        ) as error:
            raise InputError(f"{path} is not a SAM ViT-B, ViT-L or ViT-H checkpoint.") from error
        self.network = network.to(device).eval()

    @torch.inference_mode()
    def segment(self, tiles: Sequence[Array], xyxy: Array) -> Iterator[Masks]:
        """Encoding costs the same whatever the square holds, so tiles lie side by side in it."""
        for start in range(0, len(tiles), len(_CORNERS)):
            batch = tiles[start : start + len(_CORNERS)]
            corners = _CORNERS[: len(batch)]
            predictor = self._encode(batch, corners)
            prompts = torch.from_numpy(xyxy[start : start + len(batch)] + np.tile(corners, 2)).float().to(self.device)
            _, scores, logits = predictor.predict_torch(None, None, prompts, multimask_output=True)
            for tile, corner, own, estimates in zip(batch, corners, logits, scores.cpu().numpy(), strict=True):
                yield _under(own, corner, tile), estimates

    def point_prompt(self, picture: Array, _reach: float, /) -> PointPrompt:
        predictor = self._encode([picture], _CORNERS[:1])

        @torch.inference_mode()
        def prompt(points_xy: Array) -> Iterator[Masks]:
            points = torch.from_numpy(points_xy).float().to(self.device)[:, None]
            _, scores, logits = predictor.predict_torch(points, torch.ones_like(points[..., 0]), multimask_output=True)
            return zip(_under(logits, _CORNERS[0], picture), scores.cpu().numpy(), strict=True)

        return prompt

    @torch.inference_mode()
    def _encode(self, pictures: Sequence[Array], corners: Array) -> SamPredictor:
        square = np.zeros((SIDE, SIDE, 3), np.uint8)
        for picture, (x, y) in zip(pictures, corners, strict=True):
            square[y : y + picture.shape[0], x : x + picture.shape[1]] = picture
        predictor = SamPredictor(self.network)
        with half_precision(self.device):
            predictor.set_image(square, "BGR")
        predictor.features = predictor.features.float()
        return predictor


def _under(logits: torch.Tensor, corner_xy: Array, picture: Array) -> Array:
    """The part of the square's logits that belongs to a picture in it."""
    (x, y), (height, width) = corner_xy // LOGIT_STRIDE, np.array(picture.shape[:2]) // LOGIT_STRIDE
    return logits[..., y : y + height, x : x + width].cpu().numpy()
