"""The `objects` setting: nothing enters or leaves, so every track is a part of one of N lives."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID
from popcat.detect.observations import Observations
from popcat.tracking.join_scorer import MOMENT, JoinScorer
from popcat.tracking.likeness import Likeness

MOST_OVERLAP = 5  # Frames on which one object may have both the end of one track and the start of the next.
BOX_WORTH = 2.0  # Log odds for each clear box that is kept: three of them outweigh an unlikely jump.
DRAWN_WORTH = 1e6  # A track with a drawn box is kept before any other.
TOUCH = 1.5  # Two objects may have met if their boxes overlap at this size.
SWAP_MARGIN = 1.0  # Log odds by which appearance must prefer a swap, as the tracks' paths speak a little against it.


def as_many_as(count: int, seen: Observations, tracks: list[Array], said_ids: Array) -> list[Array]:
    """`count` tracks, each made of some of `tracks` end to end. There are fewer only if fewer were found.

    There are more if people have labelled more on one frame.
    """
    if not tracks:
        return tracks
    count = max(count, np.bincount(seen.steps, said_ids != NO_ID).max().astype(int))
    scorer = JoinScorer(seen, tracks, said_ids)
    likeness = Likeness(seen.appearances, seen.boxes.frames, tracks)
    lives = [_end_to_end(seen, [tracks[n] for n in numbers]) for numbers in _lives(count, scorer, likeness, tracks)]
    return _sorted_out_after_meetings(scorer, lives)


def _lives(count: int, scorer: JoinScorer, likeness: Likeness, tracks: list[Array]) -> list[list[int]]:
    """One assignment: each track, and each of `count` births, is followed by a track or by one of `count` ends.

    A track that follows itself is left out.
    """
    found, ends, starts, size = scorer.seen.boxes, scorer.ends(tracks), scorer.starts(tracks), len(tracks)
    box_worth = np.where(found.ids == NO_ID, BOX_WORTH * found.scores, DRAWN_WORTH)
    worth = np.array([box_worth[rows].sum() for rows in tracks])
    may_follow = (ends.frame[:, None] < starts.frame + MOST_OVERLAP) & (ends.frame[:, None] < ends.frame)
    a, b = np.nonzero(may_follow & (starts.frame[:, None] < starts.frame))
    odds = scorer.by_place(ends, starts, a, b) + likeness.evidence(ends.appearance[a], starts.appearance[b])

    gains = np.full((size + count, size + count), -np.inf)
    gains[a, b] = worth[b] + odds
    gains[size:, :size], gains[:, size:] = worth, 0
    np.fill_diagonal(gains, 0)
    successor = linear_sum_assignment(gains, maximize=True)[1].tolist()

    lives = [[first] for first in successor[size:] if first < size]
    for life in lives:
        while successor[life[-1]] < size:
            life.append(successor[life[-1]])
    return lives


def _end_to_end(seen: Observations, tracks: list[Array]) -> Array:
    """Where two overlap, a drawn box is kept, or else the surer one."""
    rows = np.concatenate(tracks)
    rows = rows[np.argsort(-seen.boxes.scores[rows], kind="stable")]
    return rows[np.unique(seen.boxes.frames[rows], return_index=True)[1]]


def _sorted_out_after_meetings(scorer: JoinScorer, lives: list[Array]) -> list[Array]:
    """Two objects that lie on each other get one box. When they part, only appearance tells which is which."""
    seen, lives = scorer.seen, list(lives)
    gaps = [rows[[n, n + 1]] for rows in lives for n in np.flatnonzero(np.diff(seen.steps[rows]) > MOMENT)]
    lost, back = np.array(sorted(gaps, key=lambda gap: gap[1]), int).reshape(-1, 2).T
    # Rows are in order of frame, so a row at which a frame begins cuts every life in two.
    meetings = np.searchsorted(seen.steps, seen.steps[lost], "right")
    partings = np.searchsorted(seen.steps, seen.steps[back])

    stretches = []
    for rows in lives:
        cuts = np.searchsorted(rows, partings).clip(max=len(rows) - 1)
        stretches += np.split(rows, cuts[_touch(seen, rows[cuts], back)])
    likeness = Likeness(seen.appearances, seen.boxes.frames, stretches)

    for meeting, parting, returning in zip(meetings, partings, back, strict=True):
        pasts = [rows[: np.searchsorted(rows, meeting)] for rows in lives]
        futures = [rows[np.searchsorted(rows, parting) :] for rows in lives]
        hidden = next(n for n, rows in enumerate(futures) if returning in rows[:1])
        odds = [_odds_of_swap(scorer, likeness, pasts, futures, [hidden, other]) for other in range(len(lives))]
        if max(odds) > SWAP_MARGIN:
            other = int(np.argmax(odds))
            for n, future in ((hidden, futures[other]), (other, futures[hidden])):
                lives[n] = np.concatenate([lives[n][lives[n] < parting], future])
    return lives


def _odds_of_swap(
    scorer: JoinScorer, likeness: Likeness, pasts: list[Array], futures: list[Array], pair: list[int]
) -> float:
    """Log odds that each of the pair has the other's future. They are 0 if they never met, or people named them."""
    pasts, futures = [pasts[n] for n in pair], [futures[n] for n in pair]
    if not all(map(len, pasts + futures)):
        return 0
    ours, theirs = (np.array([past[-1], future[0]]) for past, future in zip(pasts, futures, strict=True))
    if not _touch(scorer.seen, ours, theirs).all():
        return 0
    before, after = scorer.ends(pasts), scorer.starts(futures)
    if ((before.said_id == after.said_id) & (after.said_id != NO_ID)).any():
        return 0
    kept = likeness.evidence(before.appearance, after.appearance)
    return float((likeness.evidence(before.appearance, after.appearance[::-1]) - kept).sum())


def _touch(seen: Observations, rows: Array, others: Array) -> Array:
    ours, theirs = seen.boxes.xyxy[rows], seen.boxes.xyxy[others]
    apart = np.abs(boxes.centres(ours) - boxes.centres(theirs))
    return (apart < TOUCH * (boxes.sizes(ours) + boxes.sizes(theirs)) / 2).all(axis=1)
