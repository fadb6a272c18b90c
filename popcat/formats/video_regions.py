"""Label Studio's VideoRectangle tracks: keyframes in percent, on frames of the player's own rate.

The player never reads a file's rate. Its frame N shows whatever picture is up at (N - 1) / rate seconds.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.formats.label_configs import DEFAULT_RATE
from popcat.video.base import Timeline
from popcat.video.rate import pictures_shown, rate_of

__all__ = ["Json", "Keyframes", "Player", "rate_of", "thinned", "value_of"]

Json = dict[str, Any]
TOLERANCE = 1.0  # Pixels that the editor's interpolation may stray from the track.
_COUNT_SLACK = 1.001  # The player rounds its count of frames, up or down.
_COMMON_RATES = (DEFAULT_RATE, 25, 30, 29.97, 60, 59.94, 50, 23.976)


@dataclass(frozen=True)
class Player:
    """The editor's view of a video."""

    video: Timeline
    rate: float

    @cached_property
    def shown(self) -> Array:
        """For each of the player's frames, from 0, the index of the picture that it shows."""
        return pictures_shown(self.video, self.rate)

    @cached_property
    def _own_rate(self) -> float:
        return rate_of(self.video)

    def number_of(self, frame: int) -> int:
        """The frame number at which the editor shows a picture, or the next one that it does show."""
        return min(int(np.searchsorted(self.shown, frame)), len(self.shown) - 1) + 1

    def picture_at(self, numbers: Array) -> Array:
        """A number past the end stays past it, so that it is reported. The player itself may count one more."""
        return np.where(
            numbers > len(self.shown) + 1,
            np.maximum(numbers - 1, len(self.video)),
            self.shown[np.clip(numbers, 1, len(self.shown)) - 1],
        )

    def as_drawn(self, value: Json) -> "Player":
        """The player that a region was drawn in, which had another rate if the config has changed since."""
        count, duration = value.get("framesCount"), value.get("duration")
        if not count or not duration:
            return self
        if abs(duration * self.rate - count) <= _COUNT_SLACK:
            return self
        rates = (self.video.fps, self._own_rate, *_COMMON_RATES)
        rate = next((rate for rate in rates if abs(duration * rate - count) <= _COUNT_SLACK), count / duration)
        return Player(self.video, rate)


@dataclass(frozen=True)
class Keyframes:
    """One region's sequence: frame numbers from 1, boxes in pixels, and whether each carries on to the next."""

    player: Player
    numbers: Array
    xyxy: Array
    enabled: Array

    @classmethod
    def of(cls, value: Json, player: Player) -> "Keyframes":
        keys = sorted({round(key["frame"]): key for key in value["sequence"]}.items())
        percent = np.array([[key[name] for name in ("x", "y", "width", "height")] for _, key in keys], float)
        ltwh = percent.reshape(-1, 4) / 100 * np.tile(player.video.size_wh, 2)
        xyxy = boxes.upright(ltwh, np.array([key.get("rotation") or 0 for _, key in keys], float))
        enabled = np.array([bool(key.get("enabled")) for _, key in keys], bool)
        return cls(player.as_drawn(value), np.array([number for number, _ in keys], int), xyxy, enabled)

    def drawn(self, rows: Array | slice = slice(None)) -> Tracks:
        """The keyframes alone, one for each picture."""
        frames, first = np.unique(self.player.picture_at(self.numbers[rows]), return_index=True)
        return Tracks.of(self.xyxy[rows][first], frames=frames)

    def played(self) -> Tracks:
        """The box on every picture, as the editor shows it, and on the pictures that the player skips."""
        keys, first = np.unique(
            np.minimum(self.player.picture_at(self.numbers), len(self.player.video) - 1), return_index=True
        )
        if not len(keys):
            return Tracks.of()
        frames = np.arange(keys[0], len(self.player.video) if self.enabled[-1] else keys[-1] + 1)
        last = np.r_[first[1:], len(self.numbers)] - 1
        visible = self.enabled[last][np.searchsorted(keys, frames, "right") - 1] | np.isin(frames, keys)
        times = self.player.video.times
        xyxy = np.column_stack([np.interp(times[frames], times[keys], side) for side in self.xyxy[first].T])
        return Tracks.of(xyxy, frames=frames)[visible]


def value_of(track: Tracks, player: Player, exact_frames: Collection[int] = ()) -> Json | None:
    """A region's `value` for one track in frame order, or None if the player shows none of its pictures."""
    low, high = np.searchsorted(player.shown, [track.frames[0], track.frames[-1] + 1])
    steps = low + np.flatnonzero(np.isin(player.shown[low:high], track.frames))
    if not len(steps):
        return None
    xyxy = track.xyxy[np.searchsorted(track.frames, player.shown[steps])].astype(float)
    ends = np.r_[np.diff(steps) > 1, True]
    keys = thinned(steps, xyxy, ends | np.roll(ends, 1) | np.isin(player.shown[steps], list(exact_frames)))
    percent = (boxes.to_ltwh(xyxy[keys]) / np.tile(player.video.size_wh, 2) * 100).round(4)
    sequence = [
        {
            "frame": n,
            "enabled": not end,
            "x": x,
            "y": y,
            "width": w,
            "height": h,
            "rotation": 0,
            "time": round(n / player.rate, 3),
        }
        for n, end, (x, y, w, h) in zip((steps[keys] + 1).tolist(), ends[keys].tolist(), percent.tolist(), strict=True)
    ]
    return {
        "labels": [track.class_names[track.classes[0]]],
        "framesCount": len(player.shown),
        "duration": round(player.video.playing_time, 6),
        "sequence": sequence,
    }


def thinned(steps: Array, xyxy: Array, keys: Array) -> Array:
    """Add to the boolean `keys` the worst point between each two, until interpolation is within the tolerance."""
    keys = keys.copy()
    while True:
        error = np.max([np.abs(np.interp(steps, steps[keys], side[keys]) - side) for side in xyxy.T], axis=0)
        if error.max() <= TOLERANCE:
            return keys
        span = keys.cumsum() - 1
        worst = np.flatnonzero((error > TOLERANCE) & (error == np.maximum.reduceat(error, np.flatnonzero(keys))[span]))
        keys[worst[np.unique(span[worst], return_index=True)[1]]] = True
