import numpy as np
import pytest

from popcat import InputError, Tracks
from popcat.core.tracks import Provenance
from popcat.corrections.edits import Edits, Shown
from popcat.corrections.facts import END, EVERY_FRAME, Move
from popcat.corrections.pointing import mend, pointed_at
from popcat.corrections.reading import with_edits
from popcat.corrections.record import Corrections
from tests.clips import moving

# They meet on frames 30 and 70.
STRAIGHT = moving(1, range(100), (50, 100))
WEAVING = moving(2, range(100), (50, 100))
WEAVING = WEAVING.changed(xyxy=WEAVING.xyxy + np.outer(4 * np.abs(np.abs(WEAVING.frames - 50) - 20), [0, 1, 0, 1]))
BOTH = Tracks.concat([STRAIGHT, WEAVING])


@pytest.mark.parametrize(
    ("frame", "drawn_on", "swapped"),
    [
        (50, [], range(30, END)),
        (90, [], range(70, END)),
        (10, [], range(30)),
        (50, [0, 99], range(30, 70)),
        (50, [99], range(70)),
    ],
)
def test_a_swap_starts_at_the_last_meeting_and_stops_short_of_drawn_boxes(frame, drawn_on, swapped):
    tracks = BOTH.changed(provenance=np.isin(BOTH.frames, drawn_on) * Provenance.DRAWN)
    assert mend(tracks, 1, 2, frame) == (Move(2, swapped, 1), Move(1, swapped, 2))


def test_tracks_that_are_never_there_together_are_joined():
    assert mend(Tracks.concat([STRAIGHT[:40], WEAVING[60:]]), 1, 2, 80) == (Move(2, EVERY_FRAME, 1),)


@pytest.mark.parametrize(("frame", "id_", "points"), [(50, 1, True), (31, 1, False), (50, 2, False), (50, 9, False)])
def test_only_a_tracks_box_that_leaves_its_place_points_at_another(frame, id_, points):
    assert pointed_at(WEAVING[[frame]].changed(ids=id_), BOTH).tolist() == [100 + frame if points else -1]


def test_a_swap_starts_where_the_object_got_a_new_track_beside_ours():
    assert mend(Tracks.concat([STRAIGHT, WEAVING[31:]]), 1, 2, 90)[0] == Move(2, range(31, END), 1)


def read(tracks, **edits):
    shown = Shown(Tracks.concat(tracks))
    record = with_edits(Corrections(), Edits("a", shown, **{"finishes": False} | edits), shown)
    return record.said.boxes, " ".join(record.submissions[0].reading)


def test_a_box_for_an_object_that_is_hidden_behind_another_swaps_nothing():
    hidden = STRAIGHT[np.abs(STRAIGHT.frames - 30) > 3]
    held, reading = read([hidden, WEAVING], drawn=STRAIGHT[[30]])
    assert reading == "Corrected 1." and np.array_equal(held[held.ids == 2].xyxy, WEAVING.xyxy)


def test_a_stretch_of_another_track_that_fills_a_gap_is_taken_back():
    in_gap = np.abs(STRAIGHT.frames - 50) <= 8
    other = moving(2, [*range(38), *range(63, 100)], (50, 140))
    held, reading = read([STRAIGHT[~in_gap], other, STRAIGHT[in_gap].changed(ids=2)], drawn=STRAIGHT[[50]])
    assert reading.startswith("Swapped 1 and 2") and (held.frames == 50).sum() == 1


FADING, RISING = moving(1, range(60), score=0.6), moving(2, range(50, 100), (53, 52))
JOIN = (Move(2, EVERY_FRAME, 1),)


@pytest.mark.parametrize(
    "edits",
    [
        {"drawn": RISING[[15]].changed(ids=1)},
        {"drawn": Tracks.concat([RISING[[15]].changed(ids=1), FADING[[-1]].changed(frames=70, xyxy=RISING.xyxy[20])])},
        {"moves": JOIN},
    ],
    ids=["dragged", "dragged twice", "typed"],
)
def test_two_tracks_that_lie_on_one_object_are_joined_with_the_surer_boxes(edits):
    held, reading = read([FADING, RISING], **edits)
    assert reading == "Kept one box where 1 and 2 had two, on 10 frames. Joined 2 to 1."
    assert set(held.ids) == {1} and np.allclose(held.in_order().xyxy, Tracks.concat([FADING[:50], RISING]).xyxy)


def test_two_tracks_that_are_dragged_onto_each_other_are_joined_once():
    drags = Tracks.concat([FADING[[40]].changed(ids=2), RISING[[15]].changed(ids=1)])
    held, reading = read([FADING, RISING], drawn=drags)
    assert reading.count("Joined") == 1 and set(held.ids) == {2} and sorted(held.frames) == list(range(100))


@pytest.mark.parametrize(
    ("other", "finishes"), [(RISING, True), (moving(2, range(50, 100), (50, 150)), False)], ids=["Done", "apart"]
)
def test_a_join_drops_no_box_of_another_object_or_of_a_finished_video(other, finishes):
    with pytest.raises(InputError, match="both have a box on frame 51 to 60"):
        read([FADING, other], moves=JOIN, finishes=finishes)


def test_a_join_keeps_a_drawn_box_over_a_surer_one():
    shown, drawn = Shown(Tracks.concat([FADING, RISING])), FADING[[55]]
    record = with_edits(Corrections(), Edits("a", shown, drawn=drawn, finishes=False), shown)
    shown = Shown(shown.tracks, record.numbers)
    held = with_edits(record, Edits("b", shown, moves=JOIN, finishes=False), shown).said.boxes
    assert np.allclose(held.in_order().xyxy, Tracks.concat([FADING, RISING[10:]]).xyxy)
