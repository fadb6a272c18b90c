import numpy as np
import pytest

from popcat import Tracks
from popcat.core.tracks import Provenance
from popcat.corrections.facts import END, EVERY_FRAME, Move
from popcat.corrections.pointing import left_behind, mend, pointed_at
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


@pytest.mark.parametrize(("drawn_on", "other"), [([], range(47, END)), ([0], range(47, END)), ([99], range(51))])
def test_a_track_that_is_dragged_back_from_an_object_with_no_track_leaves_that_its_boxes(drawn_on, other):
    track = STRAIGHT.changed(provenance=np.isin(STRAIGHT.frames, drawn_on) * Provenance.DRAWN)
    assert left_behind(track, moving(1, [50], (130, 135), (0, 0))) == other


@pytest.mark.parametrize(
    "track",
    [
        STRAIGHT.changed(scores=np.where(np.abs(STRAIGHT.frames - 50) < 15, 0.3, 0.9)),
        STRAIGHT.changed(xyxy=STRAIGHT.xyxy - 40 * (np.abs(STRAIGHT.frames - 50) < 5)[:, None]),
        STRAIGHT.changed(provenance=np.isin(STRAIGHT.frames, [0, 99]) * Provenance.DRAWN),
    ],
    ids=["faint", "out of line", "drawn on both sides"],
)
def test_a_track_that_was_only_lost_for_a_while_is_not_split(track):
    assert not left_behind(track, moving(1, [50], (130, 135), (0, 0)))
