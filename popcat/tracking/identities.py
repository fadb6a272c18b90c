"""Give the tracker's tracks their ids: those that people gave, those of the last result, or new ones."""

from collections import Counter
from itertools import count, pairwise

import numpy as np

from popcat.core.boxes import Array
from popcat.core.matching import nearest_in_time, taken
from popcat.core.tracks import NO_ID, Tracks
from popcat.corrections.facts import EVERY_FRAME, Move, Renumbered

LEAST_SHARE = 0.2  # Of a track's boxes must have had an id in the last result, for the track to keep it.


def same_objects(found: Tracks, claims: Array, said: Tracks, unnamed: frozenset[int]) -> Renumbered:
    """Objects that were drawn afresh, and that lie on one track with an object that has an id already.

    `found` is in order of track and frame. `claims` is, for each of its boxes, the row of `said` there, or -1.
    """
    ids, claimed = said.ids.copy(), np.flatnonzero(claims >= 0)
    changes = np.flatnonzero((np.diff(found.ids[claimed]) == 0) & (np.diff(said.ids[claims[claimed]]) != 0))
    for change in changes if unnamed else ():
        earlier, later = claims[claimed[change : change + 2]]
        keeps, gives_up = (earlier, later) if ids[later] in unnamed else (later, earlier)
        both = said.frames[np.isin(ids, ids[[keeps, gives_up]])]
        if ids[gives_up] in unnamed and said.classes[earlier] == said.classes[later] and len(set(both)) == len(both):
            ids[ids == ids[gives_up]] = ids[keeps]
    renamed = dict(zip(said.ids[ids != said.ids].tolist(), ids[ids != said.ids].tolist(), strict=True))
    return Renumbered(tuple(Move(old, EVERY_FRAME, new) for old, new in renamed.items()))


def nearest_claims(found: Tracks, claims: Array, said: Tracks) -> Array:
    """For each box, the row of `said` that is nearest in time on its track, and whose id it takes; or -1.

    A track has one box on a frame: a person's own, or else the one that is nearest to a claim.
    """
    marks = np.flatnonzero(claims >= 0)
    nearest = taken(claims[marks], nearest_in_time(found, found[marks]), -1)
    rows = np.flatnonzero((nearest >= 0) & (claims < 0))
    wanting = found[rows].changed(ids=said.ids[nearest[rows]])
    order = np.argsort(np.abs(wanting.frames - said.frames[nearest[rows]]), kind="stable")
    wins = np.zeros(len(rows), bool)
    wins[order[np.unique(wanting.keys[order], return_index=True)[1]]] = True
    nearest[rows[~wins | wanting.among(said)]] = -1
    return nearest


def ids_for_the_rest(rest: Tracks, earlier_ids: Array, named: Tracks, highest_id: int) -> Array:
    """The id that each track of `rest` mostly had in the last result if it is free there, else a new one."""
    ids, bounds = np.full(len(rest), NO_ID), np.flatnonzero(np.diff(rest.ids, prepend=-1, append=-1))
    tracks = [np.arange(start, stop) for start, stop in pairwise(bounds)]
    in_use = {id_: [rows.frames] for id_, rows in named[np.isin(named.ids, earlier_ids)].by_id()}
    for rows in sorted(tracks, key=len, reverse=True):
        for id_, votes in Counter(earlier_ids[rows][earlier_ids[rows] != NO_ID].tolist()).most_common(3):
            is_free = not any(np.isin(rest.frames[rows], frames).any() for frames in in_use.get(id_, ()))
            if votes >= LEAST_SHARE * len(rows) and is_free:
                ids[rows] = id_
                in_use.setdefault(id_, []).append(rest.frames[rows])
                break
    new_ids = count(highest_id + 1)
    for rows in sorted(tracks, key=lambda rows: rest.frames[rows[0]]):
        if ids[rows[0]] == NO_ID:
            ids[rows] = next(new_ids)
    return ids
