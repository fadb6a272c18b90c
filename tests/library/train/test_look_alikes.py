"""What DINOv2 and SAM make of a frame on which only some parts are drawn."""

import numpy as np
import pytest
import torch

from popcat import Guidance, Settings
from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.refine.choose import choose_segmenter
from popcat.refine.stage import Refiner, Style
from popcat.synthetic.conveyor import Conveyor
from popcat.train import lessons
from popcat.train.features import Dino
from popcat.train.look_alikes import LookAlikes
from popcat.train.undrawn import undrawn_objects
from tests.clips import Clip

pytestmark = pytest.mark.model
CPU, SIZE = torch.device("cpu"), (640, 384)


@pytest.fixture(scope="module")
def dino():
    return Dino(CPU)


@pytest.fixture(scope="module")
def segmenter():
    return choose_segmenter(Settings(), CPU)


@pytest.fixture(scope="module")
def belt(tmp_path_factory):
    return Clip.make(tmp_path_factory.mktemp("belt"), Conveyor(frames=2, size_wh=SIZE, parts=12, random_seed=3))


@pytest.fixture(scope="module")
def half_drawn(belt, dino):
    """The examples from every second part, what is learnt from them, and the other parts."""
    whole = belt.seeds[boxes.clear_of_edge(belt.seeds.xyxy, SIZE)]
    examples = lessons.from_seeds(belt.video, SIZE, Guidance(whole[::2]))
    return examples, LookAlikes(dino, examples), whole[1::2]


def test_undrawn_parts_are_unknown_and_the_belt_is_not(half_drawn):
    examples, alike, undrawn = half_drawn
    unknown = alike.marked(examples).frames[0].unknown

    def covered(points):
        return boxes.coverage(boxes.from_centres(points, np.ones(2)), unknown).max(axis=1) > 0

    assert covered(boxes.centres(undrawn.xyxy)).all()
    assert covered(np.random.default_rng(0).uniform(0, SIZE, (500, 2))).mean() < 0.3


def test_only_a_box_around_a_whole_part_holds_one(half_drawn):
    examples, alike, undrawn = half_drawn
    picture, part = examples.frames[0].picture, undrawn[[boxes.areas(undrawn.xyxy).argmax()]]
    assert alike.holds_one(picture, part)
    assert not alike.holds_one(picture, part.changed(xyxy=boxes.from_centres(boxes.centres(part.xyxy), np.full(2, 4))))
    assert not alike.holds_one(picture, part.changed(xyxy=np.array([[300.0, 0, 330, 20]])))


def test_the_frame_is_completed_with_the_drawn_kind_alone(belt, dino, segmenter):
    parts = belt.truth.on_frame(0)
    whole = parts[boxes.clear_of_edge(parts.xyxy, SIZE)]
    kind = np.bincount(whole.classes).argmax()
    drawn, undrawn = whole[whole.classes == kind][:2], whole[whole.classes == kind][2:]
    refiner = Refiner(belt.video, segmenter, Style.learn(drawn))
    found = undrawn_objects(refiner, dino, drawn)
    assert (matching_rows(undrawn, found, 0.8) >= 0).sum() >= max(len(undrawn) - 1, 2)
    assert (matching_rows(found, parts[parts.classes == kind]) >= 0).all() and (matching_rows(found, drawn) < 0).all()
    assert found.has_polygon.all() and found.scores.max() < 1 and not set(found.ids) & set(drawn.ids)


def test_a_few_left_out_of_many_stay_out(belt, dino, segmenter, monkeypatch):
    parts = belt.truth.on_frame(0)
    drawn, refiner = parts[np.argsort(boxes.areas(parts.xyxy))[:-1]], Refiner(belt.video, segmenter, Style.learn(parts))
    assert not len(undrawn_objects(refiner, dino, drawn))
    monkeypatch.setattr("popcat.train.undrawn.FEWEST_FOUND", 0.01)
    assert len(undrawn_objects(refiner, dino, drawn)) == 1
