"""PIPs (Harley, Fang and Fragkiadaki, ECCV 2022). Modules carry the names of the authors' checkpoint."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WINDOW, STRIDE, ITERATIONS = 8, 4, 6
CHANNELS, LEVELS, RADIUS = 128, 4, 3
_MIXER_WIDTH, _MIXER_DEPTH, _WAVES = 512, 12, 64
_INPUTS = CHANNELS + LEVELS * (2 * RADIUS + 1) ** 2 + 3 * _WAVES + 3


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(inputs, outputs, 3, stride, 1), nn.Conv2d(outputs, outputs, 3, 1, 1)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride), nn.InstanceNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.downsample(x) + _norm_relu(self.conv2(_norm_relu(self.conv1(x)))))


def _norm_relu(x: Tensor) -> Tensor:
    return F.relu(F.instance_norm(x), inplace=True)


class _Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(inputs, outputs, stride), _Block(outputs, outputs, 1))
            for inputs, outputs, stride in ((64, 64, 1), (64, 96, 2), (96, 128, 2), (128, 128, 2))
        )
        self.conv2, self.conv3 = nn.Conv2d(416, 2 * CHANNELS, 3, 1, 1), nn.Conv2d(2 * CHANNELS, CHANNELS, 1)

    def forward(self, x: Tensor) -> Tensor:
        size, scales = (x.shape[2] // STRIDE, x.shape[3] // STRIDE), []
        x = _norm_relu(self.conv1(x))
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            x = layer(x)
            scales.append(F.interpolate(x, size, mode="bilinear", align_corners=True))
        return self.conv3(_norm_relu(self.conv2(torch.cat(scales, dim=1))))


class _Residual(nn.Module):
    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.norm, self.fn = nn.LayerNorm(_MIXER_WIDTH), nn.Sequential(first, nn.GELU(), nn.Identity(), second)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.fn(self.norm(x))


class _MeanOverFrames(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=1)


def _mixer() -> nn.Sequential:
    blocks = (
        nn.Sequential(
            _Residual(nn.Conv1d(WINDOW, 4 * WINDOW, 1), nn.Conv1d(4 * WINDOW, WINDOW, 1)),
            _Residual(nn.Linear(_MIXER_WIDTH, 4 * _MIXER_WIDTH), nn.Linear(4 * _MIXER_WIDTH, _MIXER_WIDTH)),
        )
        for _ in range(_MIXER_DEPTH)
    )
    last = nn.LayerNorm(_MIXER_WIDTH), _MeanOverFrames(), nn.Linear(_MIXER_WIDTH, WINDOW * (CHANNELS + 2))
    return nn.Sequential(nn.Linear(_INPUTS, _MIXER_WIDTH), *blocks, *last)


class Pips(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fnet = _Encoder()
        self.delta_block = nn.ModuleDict({"to_delta": _mixer()})
        self.norm = nn.LayerNorm(CHANNELS)
        self.ffeat_updater = nn.Sequential(nn.Linear(CHANNELS, CHANNELS), nn.GELU())
        self.vis_predictor = nn.Sequential(nn.Linear(CHANNELS, 1))

    def encode(self, rgb: Tensor) -> list[Tensor]:
        """uint8 frames (T, H, W, 3) to a pyramid of feature maps, each (T, 128, h, w). The costly call."""
        pyramid = [torch.cat([self.fnet(frame.permute(2, 0, 1)[None] / 127.5 - 1) for frame in rgb])]
        for _ in range(LEVELS - 1):
            pyramid.append(F.avg_pool2d(pyramid[-1], 2))
        return pyramid

    def features_at(self, pyramid: list[Tensor], points_xy: Tensor) -> Tensor:
        """The first frame's features (N, 128) at points (N, 2) in pixels."""
        return _sample(pyramid[0][:1], points_xy[None, None] / STRIDE, "border")[0, :, 0].T

    def track(
        self, pyramid: list[Tensor], frames: list[int], points_xy: Tensor, features: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Follow points through eight frames: pixels after each iteration (6, 8, N, 2), visibility logits (8, N)."""
        maps = [level[frames] for level in pyramid]
        start = points_xy / STRIDE
        cells, features = start.expand(WINDOW, -1, -1), features.expand(WINDOW, -1, -1)
        times = torch.linspace(0, WINDOW, WINDOW, device=start.device)[:, None, None].expand(-1, len(start), 1)
        history = []
        for _ in range(ITERATIONS):
            inputs = [features, _correlate(maps, cells, features), _embed(torch.cat([cells - start, times], dim=-1))]
            step = self.delta_block["to_delta"](torch.cat(inputs, dim=-1).transpose(0, 1))
            step = step.view(-1, WINDOW, CHANNELS + 2).transpose(0, 1)
            features = features + self.ffeat_updater(self.norm(step[..., 2:]))
            cells = torch.cat([start[None], (cells + step[..., :2])[1:]])
            history.append(cells * STRIDE)
        return torch.stack(history), self.vis_predictor(features)[..., 0]


def _sample(maps: Tensor, cells: Tensor, outside: str) -> Tensor:
    last = cells.new_tensor([maps.shape[3] - 1, maps.shape[2] - 1]).clamp(min=1)
    return F.grid_sample(maps, 2 * cells / last - 1, padding_mode=outside, align_corners=True)


def _correlate(maps: list[Tensor], cells: Tensor, features: Tensor) -> Tensor:
    """Sampling is linear, so the 49 places around a point are sampled first and only they are multiplied."""
    reach = torch.arange(-RADIUS, RADIUS + 1, device=cells.device, dtype=cells.dtype)
    offsets = torch.cartesian_prod(reach, reach)
    around = [_sample(level, cells[:, :, None] / 2**depth + offsets, "zeros") for depth, level in enumerate(maps)]
    return torch.einsum("tcnk,tnc->tnk", torch.cat(around, dim=-1), features) / math.sqrt(CHANNELS)


def _embed(motion: Tensor) -> Tensor:
    angles = motion[..., None] * torch.arange(0, _WAVES, 2, device=motion.device) * (1000 / _WAVES)
    return torch.cat([torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(2), motion], dim=-1)
