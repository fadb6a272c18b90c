"""What a later model may change in a result that people have reviewed."""

from dataclasses import replace

import numpy as np
import pytest

from popcat import Guidance, Tracks
from popcat.corrections.edits import Shown
from popcat.tracking.labels import label_video
from tests.clips import moving
from tests.library.tracking.test_tracker import sightings

OTHERS = Tracks.concat(moving(n, range(100), (50, 50 * n)) for n in (1, 2, 3))


def after_learning(left, drawn, detected, generation=2):
    """Track 4, once a review has been answered, and a new model has found `detected`."""
    corrections = Guidance(drawn, previous=Tracks.concat([OTHERS, left])).as_corrections()
    answer = Shown(label_video(sightings(OTHERS, left), corrections), corrections.numbers)
    labels = label_video(replace(sightings(OTHERS, detected), generation=generation), corrections, answer)
    return labels[labels.ids == 4]


@pytest.mark.parametrize(("reviewed", "score", "last"), [(37, 0.5, 45), (37, 0.8, 99), (0, 0.5, 99)])
def test_a_faint_stretch_extends_a_new_object_but_not_a_reviewed_track(reviewed, score, last):
    path = moving(4, range(100), (50, 300))
    found = path.changed(scores=np.where(path.frames > 40, score, 0.9))
    assert after_learning(path[:reviewed], path[[40]], found).frames.max() == last


@pytest.mark.parametrize(("generation", "moved"), [(2, 3), (3, 2), (6, 1)])
def test_each_later_model_moves_a_box_less(generation, moved):
    left = moving(4, range(100), (50, 300), score=0.5)
    labels = after_learning(left, left[:1], moving(4, range(100), (50, 306)), generation)
    assert labels.xyxy[60] - left.xyxy[60] == pytest.approx([0, moved, 0, moved], abs=0.05)
