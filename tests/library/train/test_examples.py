from dataclasses import replace

import numpy as np
import pytest

from popcat import Guidance, Tracks
from popcat.core import boxes
from popcat.train import lessons
from popcat.train.amendments import with_mistakes, with_unmoved
from popcat.train.crops import Batches
from popcat.train.examples import Examples, TrainingFrame, turns_freely
from tests.library.tracking.test_tracker import sightings


def test_a_frame_with_one_box_teaches_no_background(clip):
    later = clip.truth.on_frame(40)
    seeds = Tracks.concat([clip.truth.on_frame(0), later[[int(np.abs(later.xyxy[:, 0] - 140).argmin())]]])
    examples = lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(seeds))
    alone = lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(clip.truth.on_frame(0)))
    assert len(examples.frames) == 1 and len(examples.cutouts) == len(alone.cutouts) + 1


def test_every_class_is_cut_out_even_if_its_only_object_touches_another(clip):
    players = Tracks.of([[20, 20, 60, 100], [120, 20, 160, 100]], class_names=("player",))
    players = players.changed(polygons=[boxes.corners(box) for box in players.xyxy])
    in_front = [[30, 80, 40, 90]]
    seeds = Tracks.concat([players, players[:1].changed(xyxy=in_front), Tracks.of(in_front, class_names=("ball",))])
    cutouts = lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(seeds)).cutouts
    assert [cutout.class_index for cutout in cutouts] == [0, 0, 1]


def test_a_drawn_object_that_has_not_moved_keeps_its_box_in_a_lesson(clip):
    known = lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(clip.seeds))
    (drawn,), (_, later) = known.frames, next(clip.video.frames([40]))
    parked = drawn.objects[[int(np.abs(drawn.objects.xyxy[:, 0] - 140).argmin())]]
    left, top, right, bottom = parked.xyxy[0].round().astype(int)
    later[top:bottom, left:right] = drawn.picture[top:bottom, left:right]
    for guessed in (parked[:0], parked.changed(frames=40, xyxy=parked.xyxy + 3)):
        lesson = Examples([TrainingFrame(40, later, guessed, np.zeros((0, 4)), drawn=False)])
        np.testing.assert_array_equal(with_unmoved(lesson, known, parked[:0]).frames[0].objects.xyxy, parked.xyxy)
    assert not len(
        with_unmoved(Examples([replace(lesson.frames[0], objects=parked[:0])]), known, guessed).frames[0].objects
    )


def test_crops_dwell_on_what_the_model_took_for_an_object(clip):
    picture, speck = np.zeros((1000, 1000, 3), np.uint8), [700, 700, 710, 710]
    picture[700:710, 700:710] = 255
    frame = TrainingFrame(0, picture, Tracks.of([100, 100, 140, 140]), np.array([[300, 300, 400, 400]]), drawn=True)
    seen = replace(
        sightings(Tracks.of([speck, [102, 102, 140, 140], [320, 320, 360, 360]], ids=1)), size_wh=(1000, 1000)
    )
    examples = with_mistakes(Examples([frame]), seen)
    assert examples.frames[0].mistakes.tolist() == [speck]
    assert not len(with_mistakes(Examples([replace(frame, drawn=False)]), seen).frames[0].mistakes)

    def crops_with_the_speck(examples):
        batches = Batches(examples, np.random.default_rng(0))
        return sum(int((batches.next()["img"].flatten(1).amax(dim=1) > 190).sum()) for _ in range(12))

    assert crops_with_the_speck(examples) > 10 + crops_with_the_speck(Examples([frame]))


@pytest.mark.parametrize(("degrees", "turns"), [((0, 5, -8, 3), False), ((0, 40, 90, 130), True), ((45,), False)])
def test_turning_is_learnt_from_the_outlines(degrees, turns):
    rod = np.array([-3 - 20j, 3 - 20j, 3 + 20j, -3 + 20j])
    turned = (rod * np.exp(1j * np.radians(angle)) for angle in degrees)
    assert turns_freely([np.column_stack([points.real, points.imag]).astype(np.float32) for points in turned]) == turns
