"""One model from many videos. The networks are stand-ins here; test_pipeline.py trains a real one."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import popcat
from popcat import InputError, Settings, Tracks
from popcat.core import boxes
from popcat.models.model import ModelFacts
from popcat.progress import unwatched
from popcat.train import project
from popcat.train.excerpt import NEIGHBOURS, Excerpt, LabelledVideo

NO_SAM = Settings(segmenter="none")


def excerpt_of(labelled, folder):
    return project.excerpt_maker(NO_SAM, 1)(labelled, folder, "key", unwatched)


@pytest.fixture(scope="module")
def excerpt(clip, tmp_path_factory):
    """Of a video that is gone. Its first 30 frames are truth, the rest guesses, and two frames are held out."""
    folder, truth = tmp_path_factory.mktemp("excerpt"), clip.truth.frames < 30
    video = popcat.open_video(shutil.copy(clip.path, folder))
    made = excerpt_of(LabelledVideo(video, clip.truth[truth], clip.truth[~truth], [10, 27]), folder / "kept")
    video.path.unlink()
    return Excerpt.read(made.folder)


def examples_of(excerpts, side=248):
    names = list(dict.fromkeys(name for each in excerpts for name in each.summary.class_names))
    return project.examples_of_all(excerpts, names, ModelFacts(frame_side=side), unwatched), names


def test_an_excerpt_gives_back_its_pictures_and_labels(excerpt, clip):
    (objects, is_truth), summary = excerpt.labels(), excerpt.summary
    assert (is_truth == (objects.frames < 30)).all() and (objects.has_polygon == is_truth).all()
    for frame, picture in excerpt.video().frames([*summary.pictured, *summary.held_out]):
        ((_, original),) = clip.video.frames([frame])
        assert np.abs(picture.astype(int) - original).mean() < 3
        np.testing.assert_array_equal(objects.on_frame(frame).in_order().xyxy, clip.truth.on_frame(frame).xyxy)


def test_nothing_is_taught_on_or_beside_a_held_out_frame(excerpt):
    examples, _ = examples_of([excerpt])
    apart = [frame for frame in range(45) if min(abs(frame - 10), abs(frame - 27)) > NEIGHBOURS]
    assert [frame.index for frame in examples.frames] == excerpt.summary.pictured == apart
    assert [frame.drawn for frame in examples.frames] == [frame < 30 for frame in apart]
    assert excerpt.summary.held_out == [10, 27] and examples.cutouts


def test_examples_are_bounded_and_keep_a_rare_class(excerpt, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(project, "MOST_FRAMES", 12)
    monkeypatch.setattr(project, "MOST_CUTOUTS", 40)
    rare = clip.seeds.changed(classes=0, class_names=("rare",))
    oldest = excerpt_of(LabelledVideo(clip.video, rare, rare[:0]), tmp_path / "rare")
    examples, names = examples_of([oldest, *[excerpt] * 200])
    assert len(examples.frames) == 12 and len(examples.cutouts) <= 40
    assert {names[cutout.class_index] for cutout in examples.cutouts} == {"rare", *clip.truth.class_names}
    monkeypatch.setattr(project, "MOST_PIXELS", 3 * 500**2)
    assert len(examples_of([excerpt] * 200, side=500)[0].frames) == 3


def test_a_video_with_no_truth_has_nothing_to_teach(clip, tmp_path):
    assert not excerpt_of(LabelledVideo(clip.video, clip.truth[:0], clip.truth), tmp_path / "a").summary.class_names


def shifted(rows):
    return rows.changed(xyxy=rows.xyxy + np.tile(boxes.sizes(rows.xyxy) * (0.2, 0), 2))


@pytest.mark.parametrize(
    ("fault", "score"),
    [
        (lambda rows: rows, 100),
        (lambda rows: rows[:0], 0),
        (lambda rows: rows[rows.classes > 0], 200 / 3),
        (lambda rows: rows.changed(classes=(rows.classes + 1) % 3), 0),
        (shifted, 40),  # An overlap of 2/3 passes four of the ten thresholds.
    ],
)
def test_a_models_score_is_the_mean_over_classes(excerpt, clip, monkeypatch, fault, score):
    frames, facts = iter([10, 27, 10]), ModelFacts(frame_side=2 * np.sqrt(320 * 192))
    detector = SimpleNamespace(detect=lambda _: [fault(clip.truth.on_frame(next(frames)).scaled(2))])
    monkeypatch.setattr(project, "load_model", lambda _: SimpleNamespace(facts=facts))
    monkeypatch.setattr(project, "box_detector", lambda *_: detector)
    assert project.score_model("model", [(excerpt, [10, 27]), (excerpt, [10])]) == pytest.approx(score, abs=0.1)


def test_training_needs_boxes_and_overwrites_only_a_model(clip, tmp_path):
    empty = clip.as_run(tmp_path / "empty", Tracks.of())
    for runs in ([], [empty]):
        with pytest.raises(InputError, match="nothing to train on"):
            popcat.train_model(runs, tmp_path / "model", NO_SAM)
    assert not (tmp_path / "model").exists()
    (tmp_path / "weights.pt").write_text("someone's own")
    with pytest.raises(InputError, match="would overwrite"):
        popcat.train_model([clip.as_run(tmp_path / "run")], tmp_path, NO_SAM)
