from dataclasses import replace

import numpy as np
import pytest
import torch

from popcat.core import boxes
from popcat.corrections.guidance import Guidance
from popcat.models import yolo
from popcat.synthetic.conveyor import Conveyor
from popcat.train import lessons
from popcat.train.crops import Batches
from popcat.train.examples import Examples
from popcat.train.look_alikes import LookAlikes
from tests.clips import Clip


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


@pytest.mark.parametrize("layout", [None, "yolo26n.yaml"])
def test_an_unknown_area_teaches_nothing(clip, layout):
    frame = lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(clip.seeds)).frames[0]
    network = (yolo.network_from(layout, ["part"]) if layout else yolo.new_network(["part"], masks=False)).train()

    def loss(unknown):
        empty = replace(frame, objects=frame.objects[:0], unknown=np.reshape(unknown, (-1, 4)))
        batch = Batches(Examples([empty]), np.random.default_rng(0)).next()
        return yolo.loss_function(network)(network(yolo.as_input(batch["img"])), batch).item()

    assert loss([]) > loss([-2000, -2000, 160, 2000]) > loss([-2000, -2000, 2000, 2000]) == 0
