import numpy as np
import pytest

from popcat import Guidance, Tracks
from popcat.train import lessons
from popcat.train.examples import turns_freely


def test_a_frame_with_one_box_teaches_no_background(clip):
    later = clip.truth.on_frame(40)
    seeds = Tracks.concat([clip.truth.on_frame(0), later[[int(np.abs(later.xyxy[:, 0] - 140).argmin())]]])
    examples = lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(seeds))
    alone = lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(clip.truth.on_frame(0)))
    assert len(examples.frames) == 1 and len(examples.cutouts) == len(alone.cutouts) + 1


@pytest.mark.parametrize(("degrees", "turns"), [((0, 5, -8, 3), False), ((0, 40, 90, 130), True), ((45,), False)])
def test_turning_is_learnt_from_the_outlines(degrees, turns):
    rod = np.array([-3 - 20j, 3 - 20j, 3 + 20j, -3 + 20j])
    turned = (rod * np.exp(1j * np.radians(angle)) for angle in degrees)
    assert turns_freely([np.column_stack([points.real, points.imag]).astype(np.float32) for points in turned]) == turns
