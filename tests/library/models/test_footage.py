"""A model tells its own camera's footage from other footage, by way of its folder."""

import json
from dataclasses import replace

import numpy as np
import pytest

import popcat
from popcat.models import footage, yolo
from popcat.models.model import FACTS, Model, ModelFacts, load_model
from popcat.tracking.trust import UNFAMILIAR
from tests.clips import QUICK, numbered_video

pytestmark = pytest.mark.model
NOISE = list(np.random.default_rng(0).integers(0, 255, (2, 90, 120, 3), np.uint8))


@pytest.fixture(scope="module")
def model():
    return Model(yolo.new_network(["part"], masks=False), ModelFacts(frame_side=200))


def test_later_frames_are_familiar_and_other_footage_is_not_until_it_is_learnt(model, clip):
    early, late = (list(footage.sampled(clip.video, frames, 2)) for frames in (range(15), range(30, 45)))
    learnt = footage.having_seen(model, early)
    assert footage.unfamiliarity(learnt, late) < 0.05 and footage.unfamiliarity(learnt, NOISE) > 0.3
    both = footage.having_seen(learnt, [*early, *NOISE])
    assert len(both.facts.footage) == 4 and footage.unfamiliarity(both, [*early, *NOISE]) == 0


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 4000, 3), (64, 64, 3)])
def test_a_blank_or_odd_picture_has_a_distance_too(model, shape):
    assert 0.3 < footage.unfamiliarity(footage.having_seen(model, NOISE), [np.zeros(shape, np.uint8)]) <= 1


def test_a_model_without_fingerprints_cannot_tell(model):
    assert footage.unfamiliarity(model, NOISE) is None
    other = replace(model, network=yolo.network_from("yolo11n.yaml", ["part"]))
    assert footage.unfamiliarity(footage.having_seen(other, NOISE), NOISE) is None


def test_an_applied_model_warns_of_other_footage(clip, tmp_path):
    run = popcat.annotate(clip.path, clip.seeds, tmp_path / "run", popcat.Settings(**QUICK))
    own = popcat.apply(run.model, clip.path, tmp_path / "own", popcat.Settings.checked(end="3")).report
    other = popcat.apply(run.model, numbered_video(tmp_path / "other.mp4"), tmp_path / "other").report
    assert own.unfamiliarity < 0.05 and UNFAMILIAR not in [*run.report.warnings, *own.warnings]
    assert other.warnings[0] == UNFAMILIAR

    facts = json.loads((run.model / FACTS).read_text())
    (run.model / FACTS).write_text(json.dumps(facts | {"footage": ["cut short"]}))
    with pytest.raises(popcat.InputError, match=FACTS):
        load_model(run.model)
    del facts["footage"]
    (run.model / FACTS).write_text(json.dumps(facts))
    assert popcat.apply(run.model, tmp_path / "other.mp4", tmp_path / "older").report.unfamiliarity is None
