"""SAM 2's picture encoder, run on the weights that `transformers` has loaded.

`transformers` takes only a whole square, which costs as much as thirty tiles. Here a smaller picture is taken for the
middle of that square, and nothing is worked out for the rest.
"""

from typing import Any

import torch
from torch.nn import functional

from popcat.models.attention import attend
from popcat.refine.protocol import LOGIT_STRIDE, SIDE, STEP


def corner_of(height: int, width: int) -> tuple[int, int]:
    """The x and y in SAM's square of the top-left of a picture of this size."""
    return (SIDE - width) // (2 * STEP) * STEP, (SIDE - height) // (2 * STEP) * STEP


def part_of(grid: torch.Tensor, stride: int, corner_xy: tuple[int, int], height: int, width: int) -> torch.Tensor:
    """Of features (..., rows, columns) that lie `stride` pixels apart, those under a picture of this size."""
    x, y = corner_xy
    return grid[..., y // stride : (y + height) // stride, x // stride : (x + width) // stride]


class Encoder:
    def __init__(self, network: Any) -> None:
        self.network, self.hiera = network, network.vision_encoder.backbone
        side, in_window = SIDE // LOGIT_STRIDE, self.hiera.pos_embed_window
        smooth = functional.interpolate(self.hiera.pos_embed.float(), side, mode="bicubic").to(in_window.dtype)
        self.positions = smooth + in_window.tile(2 * [side // in_window.shape[-1]])

    def __call__(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        """Normalised (N, 3, H, W) to what the mask decoder takes: features at strides of 4, 8 and 16."""
        height, width = pixels.shape[2:]
        positions = part_of(self.positions, LOGIT_STRIDE, corner_of(height, width), height, width)
        tokens, stages = (self.hiera.patch_embed.projection(pixels) + positions).permute(0, 2, 3, 1).contiguous(), []
        for block in self.hiera.blocks:
            if block.query_stride:
                stages.append(tokens)
            tokens = _through(block, tokens)
        laterals, decoder = self.network.vision_encoder.neck.convs, self.network.mask_decoder
        coarsest, coarse, fine, finest = (
            lateral(stage.permute(0, 3, 1, 2)) for lateral, stage in zip(laterals, [tokens, *stages[::-1]], strict=True)
        )
        no_memory = self.network.no_memory_embedding.view(1, -1, 1, 1)
        coarse = coarse + functional.interpolate(coarsest, scale_factor=2) + no_memory
        return [decoder.conv_s0(finest), decoder.conv_s1(fine), coarse]


def _through(block: Any, tokens: torch.Tensor) -> torch.Tensor:
    """One block, on (N, rows, columns, features). The first of each stage halves the rows and the columns."""
    normalised = block.layer_norm1(tokens)
    if block.query_stride:
        tokens = _halved(block.proj(normalised))
    count, rows, columns, _ = normalised.shape
    high, wide = (min(block.window_size or side, side) for side in (rows, columns))
    padded = functional.pad(normalised, (0, 0, 0, -columns % wide, 0, -rows % high))
    windows = padded.unflatten(2, (-1, wide)).unflatten(1, (-1, high)).transpose(2, 3)
    attended = _attended(block, windows.flatten(0, 2)).unflatten(0, windows.shape[:3])
    together = attended.transpose(2, 3).flatten(3, 4).flatten(1, 2)
    tokens = tokens + together[:count, : tokens.shape[1], : tokens.shape[2]]
    return tokens + block.mlp(block.layer_norm2(tokens))


def _attended(block: Any, windows: torch.Tensor) -> torch.Tensor:
    query, key, value = block.attn.qkv(windows).chunk(3, dim=3)
    query, heads = _halved(query) if block.query_stride else query, block.attn.num_attention_heads
    by_head = (each.flatten(1, 2).unflatten(2, (heads, -1)).transpose(1, 2) for each in (query, key, value))
    return block.attn.proj(attend(*by_head).transpose(1, 2).reshape(query.shape))


def _halved(tokens: torch.Tensor) -> torch.Tensor:
    rows = torch.maximum(tokens[:, ::2], tokens[:, 1::2])
    return torch.maximum(rows[:, :, ::2], rows[:, :, 1::2])
