from dataclasses import replace

import pytest

from popcat import Guidance, Tracks
from popcat.tracking.labels import label_video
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
