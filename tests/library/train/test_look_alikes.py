import numpy as np
import pytest
import torch

from popcat.core import boxes
from popcat.corrections.guidance import Guidance
from popcat.synthetic.conveyor import Conveyor
from popcat.train import lessons
from popcat.train.look_alikes import LookAlikes
from tests.clips import Clip

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def half_drawn(tmp_path_factory):
    """The examples from every second part, what is learnt from them, and the other parts."""
    clip = Clip.make(tmp_path_factory.mktemp("belt"), Conveyor(frames=2, size_wh=(640, 384), parts=12, random_seed=3))
    whole = clip.seeds[boxes.clear_of_edge(clip.seeds.xyxy, (640, 384))]
    examples = lessons.from_seeds(clip.video, (640, 384), Guidance(whole[::2]))
    return examples, LookAlikes(examples, clip.video, torch.device("cpu")), whole[1::2]


def test_undrawn_parts_are_unknown_and_the_belt_is_not(half_drawn):
    examples, alike, undrawn = half_drawn
    unknown = alike.marked(examples).frames[0].unknown

    def covered(points):
        return boxes.coverage(boxes.from_centres(points, np.ones(2)), unknown).max(axis=1) > 0

    assert covered(boxes.centres(undrawn.xyxy)).all()
    assert covered(np.random.default_rng(0).uniform(0, (640, 384), (500, 2))).mean() < 0.3


def test_only_a_box_around_a_whole_part_holds_one(half_drawn):
    _, alike, undrawn = half_drawn
    part = undrawn[[boxes.areas(undrawn.xyxy).argmax()]]
    assert alike.holds_one(part)
    assert not alike.holds_one(part.changed(xyxy=boxes.from_centres(boxes.centres(part.xyxy), np.full(2, 4))))
    assert not alike.holds_one(part.changed(xyxy=np.array([[300.0, 0, 330, 20]])))
