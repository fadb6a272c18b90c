"""The rate at which to step through a video in Label Studio's editor, which never reads a file's own."""

import math

import numpy as np

from popcat.core.boxes import Array
from popcat.video.base import Timeline

_SEEK_TICK = 0.002  # The player rounds a frame's time to this many seconds, and seeks one such tick past it.
_SLOWEST = 1.0  # The player takes a lower number for the seconds that a frame lasts.
_FASTEST = 240  # A few pictures that arrive in a burst must not make a person step through thousands a second.


def pictures_shown(video: Timeline, rate: float) -> Array:
    """For each of the player's frames, from 0, the index of the picture that it shows."""
    steps = np.arange(max(round(video.playing_time * rate), 1))
    return np.maximum(np.searchsorted(video.times, _sought(steps, rate), "right") - 1, 0)


def rate_of(video: Timeline) -> float:
    """A rate at which the player shows every picture: each once, unless the video's rate varies.

    It is the mean rate, or else the usual one, or else the lowest whole one above the mean that skips no picture.
    """
    starts, ends = np.r_[0, video.times[1:].clip(0)], np.r_[video.times[1:], video.duration]
    lasting = ends > starts  # No player shows one that ends before zero, or the first of two with the same time.
    starts, ends = starts[lasting], ends[lasting]

    def shows_all(rate: float) -> bool:
        steps = np.maximum(np.floor((starts - _SEEK_TICK) * rate), 0)
        steps += _sought(steps, rate) < starts
        steps += _sought(steps, rate) < starts
        # A steady video keeps its own rate even if it starts late, which may put its last picture out of reach.
        count = round(video.duration * rate) + (video.times[0] > 0 and rate == round(video.fps, 6))
        return bool((_sought(steps, rate) < ends).all() and steps[-1] < count)

    usual = min(1 / float(np.median(ends - starts)), _FASTEST)
    rates = [max(round(rate, 6), _SLOWEST) for rate in (video.fps, usual, *range(math.ceil(video.fps), _FASTEST + 1))]
    return float(next(filter(shows_all, rates), max(rates)))


def _sought(steps: Array, rate: float) -> Array:
    """The seconds that the player seeks to for its frames `steps`. A browser counts them in whole microseconds."""
    return (np.floor(steps / rate / _SEEK_TICK + 0.5) + 1) * _SEEK_TICK + 1e-7
