import numpy as np
import pytest

from popcat.core.tracks import Provenance
from popcat.corrections.facts import END
from popcat.corrections.parting import left_behind
from tests.clips import moving
from tests.library.corrections.test_pointing import STRAIGHT, read

BESIDE = moving(1, [50], (130, 135), (0, 0))


def astray(frames, faint=()):
    """STRAIGHT, but on an object below it for these frames."""
    xyxy = STRAIGHT.xyxy + np.outer(np.isin(STRAIGHT.frames, frames), [0, 40, 0, 40])
    return STRAIGHT.changed(xyxy=xyxy, scores=np.where(np.isin(STRAIGHT.frames, faint), 0.3, 0.9))


@pytest.mark.parametrize(("drawn_on", "other"), [([], range(47, END)), ([0], range(47, END)), ([99], range(51))])
def test_a_track_that_is_dragged_back_from_an_object_with_no_track_leaves_that_its_boxes(drawn_on, other):
    track = STRAIGHT.changed(provenance=np.isin(STRAIGHT.frames, drawn_on) * Provenance.DRAWN)
    assert left_behind(track, BESIDE) == other


def test_a_track_that_was_only_lost_for_a_while_is_not_split():
    assert not left_behind(astray(range(45, 56), faint=range(45, 56)), STRAIGHT[[50]])


def test_a_track_that_comes_back_leaves_only_the_frames_between_and_is_filled_in():
    track = astray(range(45, 56), faint=[44, 56])
    held, reading = read([track], drawn=STRAIGHT[[50]])
    assert reading == "Split 1 from frame 46 up to frame 56, as 2. Corrected 1."
    assert np.array_equal(held[held.ids == 2].xyxy, track.xyxy[45:56])
    assert np.allclose(held[held.ids == 1].in_order().xyxy, STRAIGHT.xyxy, atol=0.01)


def test_the_guesses_between_two_objects_do_not_go_to_the_second():
    track = astray([], faint=range(46, 54))
    track = track.changed(xyxy=track.xyxy + np.outer(np.interp(track.frames, [45, 54], [0, 80]), [0, 1, 0, 1]))
    assert left_behind(track, STRAIGHT[[50]]) == range(54, END)
