from dataclasses import replace

import pytest

from popcat import Guidance, Tracks
from popcat.tracking.labels import label_video
from popcat.tracking.questions import questions
from tests.clips import moving
from tests.library.tracking.test_tracker import sightings

NAMES = ("player", "ball")
PLAYERS = [moving(n, range(100), (50, 50 * n)).changed(class_names=NAMES) for n in (1, 2, 3)]


@pytest.mark.parametrize(("side", "second_score", "found"), [(8, 0.65, 1), (8, 0.85, 2), (30, 0.65, 2)])
def test_a_second_of_a_small_rare_class_must_be_about_as_clear_as_the_first(side, second_score, found):
    first, second = (
        moving(n, range(100), (50, 60 * n), size=(side, side), score=score).changed(classes=1, class_names=NAMES)
        for n, score in ((4, 0.9), (5, second_score))
    )
    drawn = Guidance(Tracks.concat(track[:1] for track in (*PLAYERS, first))).as_corrections()
    labels = label_video(sightings(*PLAYERS, first, second), drawn).on_frame(50)
    assert (labels.classes == 1).sum() == found and (labels.classes == 0).sum() == 3


@pytest.mark.parametrize(("side", "is_added"), [(8, False), (30, True)])
def test_a_new_model_adds_nothing_of_a_rare_class_to_a_reviewed_result(side, is_added):
    first, second = (
        moving(n, range(100), (50, 60 * n), size=(side, side)).changed(classes=1, class_names=NAMES) for n in (4, 5)
    )
    left = Tracks.concat([*PLAYERS, first])
    reviewed = Guidance(left.on_frame(0), previous=left[left.frames > 0]).as_corrections()
    labels = label_video(replace(sightings(left, second), generation=2), reviewed)
    assert len(labels.on_frame(50)) == 4 + is_added


@pytest.mark.parametrize(("side", "is_asked"), [(8, False), (30, True)])
def test_specks_of_a_rare_class_raise_no_question(side, is_asked):
    first, speck = (
        moving(n, range(100), (50, 60 * n), size=(side, side), score=score).changed(classes=1, class_names=NAMES)
        for n, score in ((4, 0.9), (5, 0.25))
    )
    seen = sightings(*PLAYERS, first, speck)
    drawn = Guidance(Tracks.concat(track[:1] for track in (*PLAYERS, first))).as_corrections()
    asked = questions(seen, label_video(seen, drawn), drawn.said, [])
    assert [question.reason for question in asked] == ["a look-alike has no box"] * is_asked


def test_an_undetected_box_is_not_held_if_its_class_moves_fast():
    ball = moving(4, range(60, 100), (-300, 300), (6, 0), (8, 8)).changed(classes=1, class_names=NAMES)
    unseen = [moving(n, [20], (400, 60 * n)).changed(classes=n % 2, class_names=NAMES) for n in (5, 6)]
    drawn = Guidance(Tracks.concat([*(track[:1] for track in (*PLAYERS, ball)), *unseen])).as_corrections()
    labels = label_video(sightings(*PLAYERS, ball), drawn)
    assert (labels.ids == 5).sum() == 1 < (labels.ids == 6).sum()
