"""The command line's screen: a seed file that has grown since the run was made is a correction of that run."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from popcat.core.boxes import Array
from popcat.core.matching import matching_rows, taken
from popcat.core.sampling import COMPLETE
from popcat.core.tracks import NO_ID, Tracks
from popcat.corrections.edits import Edits, Shown
from popcat.corrections.facts import END, Move, Renumbered
from popcat.corrections.seeds import numbered

SOURCE = "seeds"
REDRAWN = 0.25  # The least IoU at which a new box corrects an old one. People fix the boxes that are furthest off.
UNCHANGED = 0.95  # IoU. A file keeps two decimals, so a box that was copied over is not quite the same.


def has_grown(seeds: Tracks, given: Tracks) -> bool:
    """Whether `seeds` adds frames to the boxes `given` before, or adds boxes and changes none."""
    before, now = set(given.frames.tolist()), set(seeds.frames.tolist())
    only_adds = len(seeds) > len(given) and bool((matching_rows(given, seeds, UNCHANGED) >= 0).all())
    return bool(before) and (before < now or only_adds)


def edits_from(seeds: Tracks, given: Tracks, shown: Shown, highest_id: int) -> Edits:
    """A box without an id takes that of the track that it lies on. One with an unused id gives it to that track."""
    tracks = shown.tracks
    lies_on = taken(tracks.ids, matching_rows(seeds, tracks, REDRAWN), NO_ID)
    named = seeds.changed(ids=np.where(seeds.ids < 0, lies_on, seeds.ids))
    # A box that the file names itself has the first call on an id.
    named.ids[(seeds.ids < 0) & named.among(seeds)] = NO_ID
    named, new = numbered(named, highest_id)
    # A box that was given before is news only if the file now has another id on it.
    before = matching_rows(seeds, given, UNCHANGED)
    is_news = (before < 0) | ((seeds.ids >= 0) & (seeds.ids != taken(given.ids, before, NO_ID)))
    drawn = named[is_news]
    spare_ids = count(max(highest_id, int(named.ids.max())) + 1)
    moves = _renamings(named, lies_on, is_news, {*tracks.ids.tolist(), *new}, spare_ids)
    # Those boxes are fixes to the track, and move to the new id with it.
    drawn = Renumbered(tuple(Move(move.new, move.frames, move.old) for move in moves)).of(drawn)

    before_classes, classes = _classes(tracks[np.isin(tracks.ids, named.ids)]), _classes(named)
    return Edits(
        SOURCE,
        shown,
        drawn=drawn,
        removed=_removed(tracks, named, drawn.frames, given),
        new=new,
        moves=moves,
        classes={id_: classes[id_] for id_, name in before_classes.items() if classes[id_] != name},
        finishes=False,
    )


def _renamings(
    named: Tracks, lies_on: Array, is_news: Array, used: set[int], spare_ids: Iterator[int]
) -> tuple[Move, ...]:
    """A new box with an unused id gives it to the track that it lies on. That frees the track's own id in turn."""
    moves: dict[int, Move] = {}
    rows = np.flatnonzero(is_news & (lies_on != NO_ID) & ~np.isin(named.ids, list(used))).tolist()
    while rows:
        row = rows.pop(0)
        old, new, frame = int(lies_on[row]), int(named.ids[row]), int(named.frames[row])
        if any(move.new == new for move in moves.values()):
            continue
        if old == NO_ID or old in moves:
            if new in moves:
                # A new object that takes a freed id goes by a spare one until the track has given that up.
                spare = next(spare_ids)
                moves[spare] = Move(spare, moves[new].frames, new)
            continue
        # Up to halfway from a box that was drawn on it under the old id, the track keeps that id.
        kept = named.frames[(named.ids == old) & (lies_on == old)]
        earlier, later = kept[kept < frame], kept[kept > frame]
        start = (int(earlier.max()) + frame + 1) // 2 if len(earlier) else 0
        stop = (int(later.min()) + frame + 1) // 2 if len(later) else END
        moves[old] = Move(old, range(start, stop), new)
        rows += np.flatnonzero(is_news & moves[old].covers(named)).tolist()
    return tuple(moves.values())


def _removed(tracks: Tracks, named: Tracks, drawn_on: Array, given: Tracks) -> Tracks:
    """On a frame that was drawn in full, whatever was not drawn is not there. Nor is a seed that has been taken out."""
    counts = np.bincount(tracks.frames, minlength=named.frames.max() + 1)
    full = [frame for frame, rows in named.by_frame() if frame in drawn_on and len(rows) >= COMPLETE * counts[frame]]
    candidates = tracks[np.isin(tracks.frames, full) | (matching_rows(tracks, given, UNCHANGED) >= 0)]
    return candidates[~candidates.among(named) & (matching_rows(candidates, named, REDRAWN) < 0)]


def _classes(tracks: Tracks) -> dict[int, str]:
    return {id_: rows.class_names[rows.classes[0]] for id_, rows in tracks.by_id()}
