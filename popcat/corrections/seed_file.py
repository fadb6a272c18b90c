"""The command line's screen: a seed file that has grown since the run was made is a correction of that run."""

import numpy as np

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
    is_new = matching_rows(seeds, given, UNCHANGED) < 0
    named, new = numbered(named, highest_id)
    drawn, lies_on = named[is_new], lies_on[is_new]

    moves: dict[int, Move] = {}
    for row in np.flatnonzero((lies_on != NO_ID) & ~np.isin(drawn.ids, [*np.unique(tracks.ids), *new])):
        old, frame = int(lies_on[row]), int(drawn.frames[row])
        if old not in moves and drawn.ids[row] not in (move.new for move in moves.values()):
            # Up to halfway from a box that was drawn under the old id, the track keeps that id.
            kept = named.frames[named.ids == old]
            start, stop = kept[kept < frame].max(initial=-frame - 1), kept[kept > frame].min(initial=2 * END - frame)
            moves[old] = Move(old, range((start + frame + 1) // 2, (stop + frame + 1) // 2), int(drawn.ids[row]))
    # Those boxes are fixes to the track, and move to the new id with it.
    drawn = Renumbered(tuple(Move(move.new, move.frames, move.old) for move in moves.values())).of(drawn)

    counts = np.bincount(tracks.frames, minlength=seeds.frames.max() + 1)
    full = [f for f, rows in named.by_frame() if f in drawn.frames and len(rows) >= COMPLETE * counts[f]]
    # On a frame that was drawn in full, whatever was not drawn is not there. Nor is a seed that has been taken out.
    candidates = tracks[np.isin(tracks.frames, full) | (matching_rows(tracks, given, UNCHANGED) >= 0)]
    removed = candidates[~candidates.among(named) & (matching_rows(candidates, named, REDRAWN) < 0)]
    classes = {id_: rows.class_names[rows.classes[0]] for id_, rows in tracks[np.isin(tracks.ids, named.ids)].by_id()}
    given_classes = {id_: rows.class_names[rows.classes[0]] for id_, rows in named.by_id()}
    return Edits(
        SOURCE,
        shown,
        drawn=drawn,
        removed=removed,
        new=new,
        moves=tuple(moves.values()),
        classes={id_: given_classes[id_] for id_, name in classes.items() if given_classes[id_] != name},
        finishes=False,
    )
