from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from popcat import Guidance, Settings
from popcat.train import lessons, loop, quality
from popcat.train.examples import Examples
from popcat.train.quality import agreement_of
from popcat.train.start import new_model


def test_finding_undrawn_look_alikes_is_no_fault(clip):
    drawn, undrawn = clip.seeds[:2], clip.seeds[2:]
    (frame,) = lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(drawn)).frames
    everything = clip.seeds.changed(scores=[0.6] * 2 + [0.9] * len(undrawn))
    detector = SimpleNamespace(detect=lambda _: [everything])
    assert agreement_of(detector, Examples([frame])) < 0.85
    assert agreement_of(detector, Examples([replace(frame, unknown=undrawn.xyxy)])) > 0.99


@pytest.mark.parametrize(("every", "forgotten"), [(1, False), (3, True)])
def test_a_model_that_misses_what_the_last_one_tracked_has_forgotten(clip, monkeypatch, every, forgotten):
    tracked = clip.truth.changed(scores=0.8, provenance=0)
    monkeypatch.setattr(quality, "box_detector", lambda *_: None)
    monkeypatch.setattr(quality, "observe", lambda *_: SimpleNamespace(boxes=tracked[tracked.ids % every == 0]))
    assert quality.has_forgotten(None, None, None, clip.video, tracked) == forgotten


@pytest.mark.parametrize(("failing", "steps"), [(True, 3), (False, 6)])
def test_a_training_that_is_failing_ends_early(clip, failing, steps):
    settings, done = Settings(steps=6, segmenter="none", device="cpu"), []
    network = new_model(clip.seeds.class_names, 200, settings).network
    examples = lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(clip.seeds))
    loop.trained_copy(network, examples, 1, settings, np.random.default_rng(0), done.append, lambda _: failing)
    assert len(done) == steps
