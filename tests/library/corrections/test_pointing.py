import numpy as np
import pytest

from popcat import Tracks
from popcat.core.tracks import Provenance
from popcat.corrections.facts import END, EVERY_FRAME, Move
from popcat.corrections.pointing import mend, pointed_at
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
