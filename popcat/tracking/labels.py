"""The one function from observations and corrections to labels. Predictions, exports and training all use it."""

from dataclasses import dataclass, replace

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import covered_share, matching_rows, nearest_in_time, neighbours_in_time, stretches, taken
from popcat.core.tracks import NO_ID, Provenance, Tracks
from popcat.corrections import fixes
from popcat.corrections.edits import Shown
from popcat.corrections.facts import END
from popcat.corrections.fragments import fragments_of
from popcat.corrections.record import Corrections
from popcat.corrections.said import FIXED, Said
from popcat.detect.observations import Observations
from popcat.tracking.evidence import with_what_was_said
from popcat.tracking.identities import ids_for_the_rest, nearest_claims, same_objects
from popcat.tracking.lifespans import held_boxes
from popcat.tracking.polygons import with_polygons
from popcat.tracking.rare_classes import is_rare
from popcat.tracking.tracker import PEER_SHARE, SHORTEST, build_tracks

SAME_OBJECT = 0.5  # IoU from which a newer model's box is averaged with an accepted one: two models err differently.
SAME_SHAPE = 0.6  # IoU. A box behind a larger one overlaps it less.
DOUBLE = 0.4  # The share of a new box that a person's box covers, from which it is taken for the same object.
CLEAR_SHARE = 0.9  # Of the usual score. Fainter additions to a reviewed result are false more often than not.
REVIEWED_HOLD = 5  # Frames. A box drawn past the end of a reviewed track seldom has its object there for longer.
UNMOVED = 0.98  # IoU. A box differs by less than this from its copy in a file.
FINISHED_SCORE = 0.99  # Only a drawn box scores 1.
UNCONFIRMED_SCORE = 0.4  # For an accepted box that the tracker does not find, so that it sorts early for review.


def label_video(
    seen: Observations,
    corrections: Corrections,
    earlier: Shown | None = None,
    *,
    only_seeded: bool = False,
    objects: int | None = None,
) -> Tracks:
    """Track what was observed, then put in what people said, exactly. No picture is read.

    Objects keep the ids that they have in the `earlier` result. New ones get ids above any that it gave out.
    """
    said, frame_count = corrections.said, int(seen.frames[-1]) + 1
    # `held` is the boxes that people have spoken for, and `last` the other boxes of the earlier result.
    held = said.labelled
    followed = seen.followed.from_boxes(held[held.drawn])
    held = _at_their_real_size(held, followed)
    last = corrections.still_standing(earlier.tracks.without_polygons(), earlier.known) if earlier else Tracks.of()
    is_fresh = _is_fresh(held, said, last)
    last = last[~last.among(held) & ~last.among(said.rejected)]
    highest_id = max(earlier.highest_id if earlier else 0, said.highest_id, int(last.ids.max(initial=0)))

    if said.is_finished(np.arange(frame_count)).all():
        tracked = seen.boxes[:0]
    else:
        # With `only_seeded`, an object stays wanted after its drawn box is removed from one frame.
        wanted = last[np.isin(last.ids, list(said.classes) if only_seeded else [])]
        vouched = Tracks.concat([held[held.vouched], wanted.changed(provenance=Provenance.ACCEPTED)])
        only_drawn = only_seeded and bool(said.classes)
        tracked = _tracked(seen, vouched.with_used_classes(), followed, said.rejected, only_drawn, objects)
    found = _placed(tracked, held, last, said.rejected)

    merged = same_objects(found.boxes, found.claims, held, said.unnamed)
    held, followed = merged.of(held), merged.of(followed)
    added = _added(found, held, is_fresh, said, seen.generation, highest_id)
    held = _tightened(held, found, said, seen.generation)
    # A bridged box of the record only holds a place, until tracking has a box for it.
    labels = _classified(Tracks.concat([held[held.vouched | ~held.among(added)], added]), said, seen.boxes.class_names)
    labels = Tracks.concat([labels, _while_hidden(labels, said, frame_count, seen.size_wh)])
    labels = with_polygons(labels, followed, seen.boxes).in_order()
    check_facts(labels, held, said)
    return labels


@dataclass(frozen=True)
class _Found:
    """The tracker's boxes, under its own ids, and what each lies on.

    claims: the row of the drawn or accepted box there, or -1. last_ids: the id that the last result had there, if any.
    """

    boxes: Tracks
    claims: Array
    last_ids: Array


def _placed(tracked: Tracks, held: Tracks, last: Tracks, rejected: Tracks) -> _Found:
    """All three compete for the tracker's boxes, so that each goes to its own object. Removed ones are left out."""
    vouched = np.flatnonzero(held.vouched)
    match = matching_rows(tracked, Tracks.concat([held[vouched], last, rejected]))
    stays = match < len(vouched) + len(last)
    match = match[stays]
    claims = taken(vouched, np.where(match < len(vouched), match, -1), -1)
    return _Found(tracked[stays], claims, taken(last.ids, np.maximum(match - len(vouched), -1), NO_ID))


def _tracked(
    seen: Observations, vouched: Tracks, followed: Tracks, rejected: Tracks, only_seeded: bool, objects: int | None
) -> Tracks:
    """The tracker's result, in order of track and frame. Observations that are tracks already stay as they are."""
    stored = seen.boxes[seen.boxes.ids != NO_ID].without_polygons()
    evidence = with_what_was_said(seen.only(seen.boxes.ids == NO_ID), vouched, followed, rejected)
    found = build_tracks(evidence, only_seeded=only_seeded, objects=objects)
    stored = stored.changed(ids=np.unique(stored.ids, return_inverse=True)[1] + found.ids.max(initial=-1) + 1)
    return Tracks.concat([found[matching_rows(found, stored) < 0], stored[np.argsort(stored.keys)]])


def _at_their_real_size(held: Tracks, followed: Tracks) -> Tracks:
    """A drawn point has the size that SAM found for it. For a drawn box, that size is its own."""
    followed = followed[followed.scores == 1]
    rows, xyxy = held.rows_in(followed), held.xyxy.copy()
    sized = held.drawn & (rows >= 0) & ~held.has_polygon
    sized[sized] = boxes.paired_iou(xyxy[sized], followed.xyxy[rows[sized]]) < 0.99
    xyxy[sized] = followed.xyxy[rows[sized]]
    return replace(held, xyxy=xyxy)


def _is_fresh(held: Tracks, said: Said, last: Tracks) -> Array:
    """Which boxes a person has drawn or shaped since the last result."""
    is_fresh = said.generations == FIXED
    is_fresh[is_fresh] = matching_rows(held[is_fresh], last[last.vouched], UNMOVED) < 0
    return is_fresh


def _added(found: _Found, held: Tracks, is_fresh: Array, said: Said, generation: int, highest_id: int) -> Tracks:
    """The tracker's boxes that nobody has spoken for: more of people's tracks, and other tracks."""
    nearest = nearest_claims(found.boxes, found.claims, held.changed(ids=np.where(held.vouched, held.ids, NO_ID)))
    named = found.boxes.changed(ids=taken(held.ids, nearest, NO_ID))
    is_new = _may_be_added(found, named, held, is_fresh, said, generation)
    named = named[is_new & (nearest >= 0) & ~_is_between_two(found, held)]
    others = _are_objects(found, is_new & (nearest < 0), held, said)
    ids = ids_for_the_rest(found.boxes[others], found.last_ids[others], Tracks.concat([held, named]), highest_id)
    added = Tracks.concat([named, found.boxes[others].changed(ids=ids)])
    return added[~added.among(said.rejected) & ~_bridges_a_gap(added, held, said)]


def _may_be_added(found: _Found, named: Tracks, held: Tracks, is_fresh: Array, said: Said, generation: int) -> Array:
    """`named` is the found boxes under the ids of people's tracks."""
    frames, was_shown = found.boxes.frames, found.last_ids != NO_ID
    # Where people have reviewed these very observations, only what they drew can have changed the picture.
    sides = neighbours_in_time(named, held)
    grows = np.any([taken(is_fresh, side, False) for side in sides], axis=0)
    # An older fix lets a new object grow by whatever a new model sees, and a reviewed track only by firm boxes.
    is_by_a_fix = np.any([taken(said.generations, side, 0) == FIXED for side in sides], axis=0)
    is_new_object = ~np.isin(named.ids, held.ids[held.provenance == Provenance.ACCEPTED])
    grows |= is_by_a_fix & (is_new_object | _is_clear(found, PEER_SHARE))
    # Each new model takes other specks for a rare class.
    is_clear = _is_clear(found, CLEAR_SHARE) & ~is_rare(found.boxes, held)
    is_news = grows | ~said.has_seen(frames, 0) | (~said.has_seen(frames, generation) & is_clear)
    was_removed = matching_rows(found.boxes, said.rejected) >= 0
    return (found.claims < 0) & ~said.is_finished(frames) & (was_shown | (is_news & ~was_removed))


def _is_clear(found: _Found, share: float) -> Array:
    """Whether a box is in a stretch, new to people, that scores at least this share of the usual score.

    What people leave stays. So if each new model added its guesses, a result would gather the mistakes of them all.
    """
    rows, clear = found.boxes, np.zeros(len(found.boxes), bool)
    least = share * np.median(rows.scores) if len(rows) else 0
    for stretch in stretches(rows, found.claims < 0):
        firm = np.flatnonzero(rows.scores[stretch] >= least)
        if len(firm) >= SHORTEST:
            without_faint_ends = stretch[firm[0] : firm[-1] + 1]
            clear[without_faint_ends] = rows.scores[without_faint_ends].mean() >= least
    return clear


def _are_objects(found: _Found, rest: Array, held: Tracks, said: Said) -> Array:
    """Which of the rows marked in `rest` make tracks: not scraps, doubles of people's boxes, or deleted things."""
    rows = found.boxes
    unseen = rest & ~np.isin(rows.ids, rows.ids[found.last_ids != NO_ID])
    # A fix moves a track off its detections, which must not come back as another object.
    doubles = unseen & said.has_seen(rows.frames, 0)
    doubles[doubles] = covered_share(rows[doubles], held) >= DOUBLE

    def in_its_track(marked: Array) -> Array:
        return np.bincount(rows.ids, marked)[rows.ids]

    is_scrap = in_its_track(rest) < np.minimum(in_its_track(np.ones(len(rows), bool)), SHORTEST)
    is_double = in_its_track(doubles) > in_its_track(rest) / 2
    deleted = said.rejected[np.isin(said.rejected.ids, list(said.deleted))]
    return rest & ~is_scrap & ~is_double & ~np.isin(rows.ids, fragments_of(deleted, rows[unseen]))


def _bridges_a_gap(added: Tracks, held: Tracks, said: Said) -> Array:
    """A gap that people saw and left in a track is filled only by a detection, or by a guess from a drawn box."""
    before, after = (taken(held.provenance, rows, Provenance.DRAWN) for rows in neighbours_in_time(added, held))
    in_gap = (before != Provenance.DRAWN) & (after != Provenance.DRAWN) & said.has_seen(added.frames, 0)
    return (added.provenance == Provenance.BRIDGED) & in_gap


def _is_between_two(found: _Found, held: Tracks) -> Array:
    """Guesses that lead from one of people's tracks to another."""
    rows, marks = found.boxes, np.flatnonzero(found.claims >= 0)
    ids = held.ids[found.claims[marks]]
    before, after = (taken(ids, side, NO_ID) for side in neighbours_in_time(rows, rows[marks]))
    return (rows.provenance == Provenance.BRIDGED) & (before != after) & (before != NO_ID) & (after != NO_ID)


def _while_hidden(labels: Tracks, said: Said, frame_count: int, size_wh: tuple[int, int]) -> Tracks:
    """Boxes for objects that are taken to be still there, where people have not said otherwise."""
    # A fix to the last box of a track does not say that the track goes on.
    is_fix = labels.drawn.copy()
    drawn, accepted = labels[labels.drawn], labels[labels.provenance == Provenance.ACCEPTED]
    is_fix[labels.drawn] = np.any([drawn.changed(frames=drawn.frames + step).among(accepted) for step in (-1, 1)], 0)
    sources = labels.without_polygons().changed(provenance=np.where(is_fix, Provenance.ACCEPTED, labels.provenance))
    rows = held_boxes(sources, frame_count, size_wh)
    way = np.abs(rows.frames - taken(drawn.frames, nearest_in_time(rows, drawn), 0))
    rows = rows[~said.has_seen(rows.frames, 0) | (way <= REVIEWED_HOLD)]
    was_removed = rows.among(said.rejected) | (matching_rows(rows, said.rejected) >= 0)
    # A hidden object's box lies within another's, but after a split the other track has the object itself.
    return rows[~said.is_finished(rows.frames) & ~was_removed & (matching_rows(rows, labels, SAME_SHAPE) < 0)]


def _tightened(held: Tracks, found: _Found, said: Said, generation: int) -> Tracks:
    """People's boxes with their scores.

    One that was left as older models had it moves towards a newer's, if that is surer and no fix is near. Each model
    counts alike: the second moves it half of the way, and the third a third.
    """
    rows, theirs = found.claims[found.claims >= 0], found.boxes[found.claims >= 0]
    finished, xyxy, scores = said.is_finished(held.frames), held.xyxy.copy(), np.full(len(held), UNCONFIRMED_SCORE)
    scores[rows] = theirs.scores
    moves = (said.generations[rows] < generation) & ~finished[rows] & (theirs.provenance == Provenance.DETECTED)
    moves &= boxes.paired_iou(xyxy[rows], theirs.xyxy) >= SAME_OBJECT
    drawn = held[held.drawn]
    from_a_fix = np.abs(held.frames - taken(drawn.frames, nearest_in_time(held, drawn), END))
    moves &= (theirs.scores > held.scores[rows]) & (from_a_fix[rows] > fixes.REACH)
    xyxy[rows[moves]] += (theirs.xyxy[moves] - xyxy[rows[moves]]) / max(generation, 2)
    return held.changed(
        xyxy=xyxy,
        scores=np.where(held.drawn, 1, np.where(finished, FINISHED_SCORE, scores)),
        provenance=np.where(finished & ~held.drawn, Provenance.ACCEPTED, held.provenance),
    )


def _classified(labels: Tracks, said: Said, detected: tuple[str, ...]) -> Tracks:
    """One class for each track: the one that people gave it, or else the one that most of its boxes have."""
    names = tuple(dict.fromkeys([*detected, *(labels.class_names[index] for index in np.unique(labels.classes))]))
    ids, tracks = np.unique(labels.ids, return_inverse=True)
    given = {track: said.classes[id_] for track, id_ in enumerate(ids.tolist()) if id_ in said.classes}
    names = tuple(dict.fromkeys([*names, *given.values()])) or ("object",)
    labels, votes = labels.with_class_names(names), np.zeros((len(ids), len(names)), int)
    np.add.at(votes, (tracks, labels.classes), 1)
    classes = votes.argmax(axis=1)
    classes[list(given)] = [names.index(name) for name in given.values()]
    return labels.changed(classes=classes[tracks])


def check_facts(labels: Tracks, held: Tracks, said: Said) -> None:
    """Fail loudly, rather than deliver labels that contradict a person. `held` is `said.boxes` under today's ids."""
    rows = held.rows_in(labels)
    if (rows < 0).any() or len(np.unique(labels.keys)) < len(labels):
        raise RuntimeError("A box that a person drew or accepted is missing from the labels, or is there twice.")
    ours, others = labels[rows], labels[~labels.among(held)]
    exact = (said.generations == FIXED) & ~held.drawn
    moved = held.vouched & (ours.xyxy != said.boxes.xyxy).any(axis=1)
    outlines = zip(ours.polygons[held.has_polygon], held.polygons[held.has_polygon], strict=True)
    holds = {
        "drawn box": (ours.xyxy == held.xyxy)[held.drawn].all() and ours.drawn[held.drawn].all(),
        "interpolated box": (ours.xyxy == said.boxes.xyxy)[exact].all(),
        "accepted box": (boxes.paired_iou(ours.xyxy, said.boxes.xyxy) >= SAME_OBJECT)[moved & ~held.drawn].all(),
        "outline": all(np.array_equal(*pair) for pair in outlines),
        "class": (np.array(ours.class_names)[ours.classes] == np.array(held.class_names)[held.classes]).all(),
        "deletion": not others.among(said.rejected).any(),
        "Done": not said.is_finished(others.frames).any(),
    }
    if broken := [name for name, is_true in holds.items() if not is_true]:
        raise RuntimeError(f"The labels contradict a person's {broken[0]}.")
