from dataclasses import replace
from types import SimpleNamespace

from popcat import Guidance
from popcat.train import lessons
from popcat.train.examples import Examples
from popcat.train.quality import agreement_of


def test_finding_undrawn_look_alikes_is_no_fault(clip):
    drawn, undrawn = clip.seeds[:2], clip.seeds[2:]
    (frame,) = lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(drawn)).frames
    everything = clip.seeds.changed(scores=[0.6] * 2 + [0.9] * len(undrawn))
    detector = SimpleNamespace(detect=lambda _: [everything])
    assert agreement_of(detector, Examples([frame])) < 0.85
    assert agreement_of(detector, Examples([replace(frame, unknown=undrawn.xyxy)])) > 0.99
