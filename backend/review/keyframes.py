"""What became of one region's boxes, from its keyframes before and after."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from popcat.interface.editor import Keyframes
from popcat.interface.tracks import Array, Tracks, taken

UNMOVED = 0.1  # Pixels. The editor rewrites numbers that nobody touched by less than this.


@dataclass(frozen=True)
class Change:
    """The rows have no ids or classes yet. `Edits` says what each kind means."""

    drawn: Tracks = field(default_factory=Tracks.of)
    shaped: Tracks = field(default_factory=Tracks.of)
    present: Tracks = field(default_factory=Tracks.of)
    removed: Tracks = field(default_factory=Tracks.of)
    undrawn: Tracks = field(default_factory=Tracks.of)

    def mapped(self, function: Callable[[Tracks], Tracks]) -> "Change":
        return Change(*map(function, vars(self).values()))


def is_same(before: Keyframes, after: Keyframes) -> bool:
    return (
        np.array_equal(before.numbers, after.numbers)
        and np.array_equal(before.enabled, after.enabled)
        and bool(np.abs(before.xyxy - after.xyxy).max() < UNMOVED)
    )


def placed_by_hand(before: Keyframes | None, after: Keyframes) -> Array:
    """Which keyframes a person drew or moved. One that was added and left where the editor put it is not among them."""
    if before is None:
        return np.ones(len(after.numbers), bool)
    was = np.column_stack([np.interp(after.numbers, before.numbers, side) for side in before.xyxy.T])
    return np.abs(after.xyxy - was).max(axis=1) >= UNMOVED


def change_of_seed(before: Keyframes | None, after: Keyframes) -> Change:
    """Only keyframes count. A seed's box runs to the end of the video, wherever its object goes."""
    if before is None:
        return Change(after.drawn())
    drawn = placed_by_hand(before, after) | ~np.isin(after.numbers, before.numbers)
    return Change(after.drawn(drawn), removed=before.drawn(~np.isin(before.numbers, after.numbers)))


def change_of_track(before: Keyframes | None, after: Keyframes, *, as_shown: bool) -> Change:
    """With `as_shown`, every box that the editor shows counts. Otherwise tracking is trusted more than its
    interpolation from a drawn box, or its run from the last keyframe to the end of the video.
    """
    by_hand = placed_by_hand(before, after)
    drawn = after.drawn(by_hand)
    if before is not None and before.player.rate != after.player.rate:
        # The task's rate has changed. The keyframes that were left alone mean the pictures that they meant before.
        after, as_shown = replace(after, player=before.player), False
    old, new = before.played() if before else Tracks.of(), after.played()
    was = new.rows_in(old)
    is_new = was < 0
    changed = is_new.copy()
    changed[~is_new] = np.abs(new.xyxy[~is_new] - old.xyxy[was[~is_new]]).max(axis=1) >= UNMOVED
    pictures = after.player.picture_at(after.numbers)
    changed &= ~np.isin(new.frames, pictures[by_hand])
    removed = old[~old.among(new)]
    undrawn = before.drawn(~np.isin(before.numbers, after.numbers)) if before else Tracks.of()
    if as_shown:
        return Change(drawn, new[changed], removed=removed, undrawn=undrawn)
    if before is None:
        # A new region is on from its first keyframe, so any frame that it lacks after that was switched off.
        off = np.setdiff1d(np.arange(new.frames[0], len(after.player.video)), new.frames) if len(new) else new.frames
        removed = Tracks.of(np.zeros((len(off), 4)), frames=off)

    # Each frame lies from one keyframe up to the next.
    stretch = np.searchsorted(pictures, new.frames, "right") - 1
    is_key, is_tail = pictures[stretch] == new.frames, new.frames > pictures[-1]
    near_drawn = (by_hand[stretch] | taken(by_hand, stretch + 1, False)) & ~is_key
    lost_a_key, switched_on = np.zeros(len(new), bool), False
    if before is not None:
        lost = before.numbers[~np.isin(before.numbers, after.numbers)]
        lost_a_key = np.isin(stretch, np.searchsorted(after.numbers, lost) - 1) & ~is_new
        switched_on = after.numbers[-1] in before.numbers[~before.enabled]
    meant = (~near_drawn | lost_a_key) & ~(is_tail & is_new & (not switched_on))
    return Change(drawn, new[changed & meant], new[is_new & near_drawn & ~is_tail], removed, undrawn)
