"""Mending the times that a file gives its packets: some have none, some jump, and some packets are missing."""

import numpy as np

from popcat.core.boxes import Array
from popcat.core.limits import MOST_FRAMES

USUAL_RATE = 25  # For a stream that states no rate.
FURTHEST_REORDERING = 17  # Encoders put at most 16 B-frames before the picture that they depend on.
_LONGEST_STALL = 10.0  # Seconds. FFmpeg, too, takes a longer step in a broadcast stream for a jump of the clock.
_STEADY_SHARE = 0.9  # Where fewer steps than this are the usual one, a long step is no sign of a missing picture.


def steady_times(lengths: Array) -> Array:
    """When each packet starts if each follows the last, from 0."""
    return np.cumsum(np.r_[0, np.where(lengths > 0, lengths, 1 / USUAL_RATE)])[:-1]


def filled(seconds: Array, lengths: Array) -> Array:
    """Give each packet that has no time the one that its neighbours and the packets' lengths imply."""
    known, steady = np.flatnonzero(~np.isnan(seconds)), steady_times(lengths)
    if not len(known):
        return steady
    drift = np.interp(np.arange(len(seconds)), known, (seconds - steady)[known])
    return np.where(np.isnan(seconds), steady + drift, seconds)


def jumps(decoding_seconds: Array, lengths: Array) -> Array:
    """How far the clock has jumped, in all, by each packet."""
    steps = np.diff(decoding_seconds)
    if not (steps > 0).any():
        return np.zeros(len(decoding_seconds))
    usual = np.median(steps[steps > 0])
    jumped = (steps < -2 * lengths[1:]) | (steps > usual + _LONGEST_STALL)
    return np.cumsum(np.r_[0, np.where(jumped, steps - usual, 0)])


def lost_times(seconds: Array, is_at_damage: Array) -> Array:
    """The times of the pictures that a steady video lacks near damage. Elsewhere, a gap is only a stall."""
    order = np.argsort(seconds)
    times, steps = seconds[order], np.diff(seconds[order])
    if not is_at_damage.any() or not len(steps) or (usual := np.median(steps)) <= 0:
        return np.zeros(0)
    is_usual = np.abs(steps / usual - 1) < 0.25
    if is_usual.mean() < _STEADY_SHARE:
        return np.zeros(0)
    counts = np.round(steps / steps[is_usual].mean()).astype(int)
    damage = np.flatnonzero(is_at_damage)
    gaps = [gap for gap in np.flatnonzero(counts > 1) if np.abs(damage - order[gap]).min() <= FURTHEST_REORDERING]
    if counts[gaps].sum() > MOST_FRAMES:  # The damage is to a time, then.
        return np.zeros(0)
    return np.concatenate([[], *(np.linspace(times[gap], times[gap + 1], counts[gap] + 1)[1:-1] for gap in gaps)])
