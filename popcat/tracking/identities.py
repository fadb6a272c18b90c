"""Make the tracks agree with what the person said: their boxes, ids, classes and deletions."""

from collections import Counter

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import SAME_PLACE, matching_rows
from popcat.core.sampling import nearest
from popcat.core.tracks import NO_ID, Tracks
from popcat.corrections.guidance import Guidance
from popcat.detect.observe import Observations
from popcat.tracking.likeness import Likeness

RETURN_EVIDENCE = -1.0  # Log odds, by looks alone, from which a later track is taken for a seed that has returned.


def without_rejected(found: Tracks, guidance: Guidance) -> Array:
    """Which rows stay. A box is spared if it is the best match for one that the person kept."""
    stays = np.ones(len(found), bool)
    if len(guidance.rejected):
        kept = matching_rows(found, Tracks.concat([guidance.seeds, guidance.previous])) >= 0
        for frame, rejected in guidance.rejected.by_frame():
            rows = np.flatnonzero(found.frames == frame)
            stays[rows] = kept[rows] | (boxes.iou(found.xyxy[rows], rejected.xyxy).max(axis=1) < SAME_PLACE)
    return stays


def follow_seeds(seen: Observations, tracks: list[Array], likeness: Likeness, guidance: Guidance) -> list[Array]:
    """Keep the tracks of drawn objects, and give each the later and earlier tracks that look most like it."""
    found = seen.boxes
    reviewed = matching_rows(found, guidance.previous) >= 0
    drawn = [(found.ids[rows] != NO_ID).any() or reviewed[rows].mean() > 0.5 for rows in tracks]
    targets = [rows for rows, is_drawn in zip(tracks, drawn, strict=True) if is_drawn]
    others = [rows for rows, is_drawn in zip(tracks, drawn, strict=True) if not is_drawn]
    if not targets or not others:
        return targets
    target_looks, other_looks = (
        np.array([seen.looks[rows].mean(0, float) for rows in group]) for group in (targets, others)
    )
    evidence = likeness.evidence(target_looks[:, None], other_looks)
    rank = evidence + [found.scores[rows].mean() * 4 + np.log(len(rows)) for rows in others]
    taken = set()
    for target, other in zip(*np.unravel_index(np.argsort(-rank, axis=None, kind="stable"), rank.shape), strict=True):
        rows = others[other]
        free = ~np.isin(found.frames[rows], found.frames[targets[target]])
        if other not in taken and evidence[target, other] >= RETURN_EVIDENCE and free.mean() > 0.8:
            targets[target] = np.sort(np.r_[targets[target], rows[free]])
            taken.add(other)
    return targets


def name_tracks(tracks: list[Tracks], guidance: Guidance) -> Tracks:
    """Give every track its id and one class, and put the person's boxes in exactly."""
    found = Tracks.concat(track.changed(ids=number) for number, track in enumerate(tracks))
    found = found[without_rejected(found, guidance)]
    found = Tracks.concat([found, *(said[:0] for said in (guidance.seeds, guidance.previous) if len(said))])
    seeds, previous = (said.with_class_names(found.class_names) for said in (guidance.seeds, guidance.previous))
    confirmed = np.isin(previous.ids, list(guidance.confirmed_ids))
    claims = Tracks.concat([seeds, previous[confirmed]])
    # The other reviewed boxes compete, so that a hidden object does not claim the one in front of it.
    claim = matching_rows(found, Tracks.concat([claims, previous[~confirmed]]))
    claim[claim >= len(claims)] = -1
    unmatched = np.setdiff1d(np.arange(len(claims)), claim)
    found = Tracks.concat([found, claims[unmatched].changed(ids=len(tracks) + np.arange(len(unmatched)))])
    claim = np.r_[claim, unmatched]
    groups = np.split(np.arange(len(found)), np.flatnonzero(np.diff(found.ids)) + 1)
    claims = claims.changed(ids=_merged_ids(claims, [claim[rows] for rows in groups], previous))
    ids = _claimed_ids(found, groups, claim, claims)
    highest = max(said.ids.max(initial=0) for said in (guidance.seeds, guidance.previous, guidance.rejected))
    _name_the_rest(found, groups, ids, np.r_[previous.ids, NO_ID][matching_rows(found, previous)], highest + 1)

    drawn = np.flatnonzero((claim >= 0) & (claim < len(seeds)))
    xyxy, scores, polygons = found.xyxy.copy(), found.scores.copy(), found.polygons.copy()
    xyxy[drawn], scores[drawn] = seeds.xyxy[claim[drawn]], 1
    outlined = drawn[seeds.has_polygon[claim[drawn]]]
    polygons[outlined] = seeds.polygons[claim[outlined]]
    named = found.changed(ids=ids, xyxy=xyxy, scores=scores, polygons=polygons)[ids != NO_ID]
    said = dict(zip(claims.ids.tolist(), claims.classes.tolist(), strict=True))
    votes = (rows.changed(classes=said.get(id_, np.bincount(rows.classes).argmax())) for id_, rows in named.by_id())
    return Tracks.concat([named[:0], *votes]).in_order()


def _merged_ids(claims: Tracks, claims_by_track: list[Array], previous: Tracks) -> Array:
    """An object that was drawn afresh on several frames has several ids. It keeps the first."""
    ids, counts = claims.ids.copy(), Counter(claims.ids.tolist())
    reviewed = set(previous.ids.tolist())
    for rows in (rows[rows >= 0] for rows in claims_by_track):
        for row in (row for row in rows[1:] if counts[ids[row]] == 1 and ids[row] not in reviewed):
            first = rows[0]
            if (
                claims.classes[first] == claims.classes[row]
                and claims.frames[row] not in claims.frames[ids == ids[first]]
            ):
                ids[row] = ids[first]
    return ids


def _claimed_ids(found: Tracks, groups: list[Array], claim: Array, claims: Tracks) -> Array:
    """Each box takes the id of the nearest claim on its track. Of two boxes that want one id, the nearer wins."""
    ids, distance = np.full(len(found), NO_ID), np.full(len(found), np.inf)
    for rows in groups:
        if len(marks := rows[claim[rows] >= 0]):
            mark = marks[nearest(marks, rows)]
            ids[rows], distance[rows] = claims.ids[claim[mark]], np.abs(rows - mark)
    order = np.lexsort((distance, found.frames, ids))
    ids[order[1:][(np.diff(ids[order]) == 0) & (np.diff(found.frames[order]) == 0)]] = NO_ID
    return ids


def _name_the_rest(found: Tracks, groups: list[Array], ids: Array, earlier: Array, next_id: int) -> None:
    """Fill in `ids`: the id that a track mostly had in the reviewed prediction if it is free, else a new one."""
    unnamed = [rest for rows in groups if len(rest := rows[ids[rows] == NO_ID]) >= min(len(rows), 3) and len(rest)]
    for rows in sorted(unnamed, key=len, reverse=True):
        for id_, votes in Counter(earlier[rows][earlier[rows] != NO_ID].tolist()).most_common(3):
            free = ~np.isin(found.frames[rows], found.frames[ids == id_])
            if votes >= 0.2 * len(rows) and free.mean() > 0.9:
                ids[rows[free]] = id_
                break
    for rows in sorted(unnamed, key=lambda rows: found.frames[rows[0]]):
        if (ids[rows] == NO_ID).all():
            ids[rows], next_id = next_id, next_id + 1
