"""The Muon optimiser for convolutions. In a few hundred steps it gets further than AdamW does.

torch's takes only two-dimensional weights, and Ultralytics' works in bfloat16, which most CPUs only emulate.
"""

import torch

MOMENTUM = 0.9  # Below Muon's usual 0.95: a memory of ten steps suits a training of a hundred.
_QUINTIC = (3.4445, -4.775, 2.0315)  # Muon's Newton-Schulz coefficients.


class Muon:
    def __init__(self, kernels: list[torch.Tensor], weight_decay: float) -> None:
        self.momenta = {kernel: torch.zeros_like(kernel) for kernel in kernels}
        self.weight_decay = weight_decay

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for kernel, momentum in self.momenta.items():
            if kernel.grad is not None:
                momentum.lerp_(kernel.grad, 1 - MOMENTUM)
                update = orthogonalised(kernel.grad.lerp(momentum, MOMENTUM).flatten(1))
                # Scaled to the size of an AdamW update, so that the two take similar rates.
                size = 0.2 * max(update.shape) ** 0.5
                kernel.mul_(1 - rate * self.weight_decay).sub_(update.reshape(kernel.shape), alpha=rate * size)


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """The same directions, with every singular value brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    # Each step multiplies from the left, so all five are worked out on the small square of the rows' products.
    gram = matrix @ matrix.T
    product = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(5):
        factor = torch.addmm(a * identity + b * gram, gram, gram, alpha=c)
        product, gram = factor @ product, factor @ gram @ factor
    return product @ matrix
