"""Attention for the pretrained transformers."""

import torch

CACHED_SCORES = 2**20  # About as many as stay in one core's cache.


def attend(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """Each is (pictures, heads, tokens, features).

    torch's fused kernel gains nothing from bfloat16 on most CPUs. Plain products do, and take half its time.
    """
    if query.device.type != "cpu" or query.dtype != torch.bfloat16:
        return torch.nn.functional.scaled_dot_product_attention(query, key, value)
    heads = max(CACHED_SCORES // (query.shape[2] * key.shape[2]), 1)
    parts = (each.flatten(0, 1).split(heads) for each in (query * query.shape[3] ** -0.5, key, value))
    return torch.cat([(q @ k.mT).softmax(dim=2) @ v for q, k, v in zip(*parts, strict=True)]).reshape(query.shape)
