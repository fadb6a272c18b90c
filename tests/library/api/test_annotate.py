"""`annotate` around its training, which is scripted here: correcting a run, parts of a video, and failures."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

import popcat
from popcat import InputError, Settings, Tracks, pipeline
from popcat.api import learning
from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.formats import mot
from popcat.runs.folder import claimed
from popcat.video.part import MASK_GREY, Part, Stretch
from tests.clips import timeline
from tests.library.tracking.test_tracker import Replay


@pytest.fixture
def trainings(clip, monkeypatch):
    """What each training was given. Its model finds the clip's true objects."""
    given = []

    def annotate(job, out, _start, checkpoint):
        given.append(job._to_learn_from())
        checkpoint.mkdir()
        detector = Replay(clip.truth, job.part.frames)
        return job._write(out, job._observe(detector), job._about(), checkpoint)

    monkeypatch.setattr(pipeline.Job, "annotate", annotate)
    monkeypatch.setattr(learning, "load_model", lambda folder: folder)
    return given


@pytest.fixture
def first(clip, trainings, tmp_path):
    return popcat.annotate(clip.path, clip.seeds, tmp_path / "run")


def with_more(clip, first, rows):
    return popcat.annotate(clip.path, Tracks.concat([clip.seeds, rows]), first.folder)


def middle(tracks, frame):
    rows = tracks.on_frame(frame).without_polygons()
    return rows[np.argsort(np.abs(rows.xyxy[:, 0] - 150))]


def test_a_box_that_the_detector_has_is_applied_with_no_training_and_clears_the_preview(clip, first, trainings):
    (first.folder / "preview.mp4").touch()
    fix = middle(first.tracks, 30)[:1]
    run = with_more(clip, first, fix.changed(ids=-1, xyxy=fix.xyxy + 1))
    assert run.tracks.keys.tolist() == first.tracks.keys.tolist() and len(trainings) == 1
    np.testing.assert_array_equal(run.tracks.xyxy[fix.rows_in(run.tracks)], fix.xyxy + 1)
    assert run.report.seed_frames == [1, 31] and not (run.folder / "preview.mp4").exists() and run.tracks.vouched.all()


def test_a_correction_on_the_command_line_does_not_wait_for_torch(clip, trainings, tmp_path, monkeypatch):
    monkeypatch.setattr(clip, "truth", clip.truth.changed(class_names=("1", "2", "3")))
    first = popcat.annotate(clip.path, clip.seed_file, tmp_path / "run")
    mot.write_tracks(tmp_path / "seed.txt", Tracks.concat([clip.seeds, middle(first.tracks, 30)[:1]]))
    arguments = [str(clip.path), str(tmp_path / "seed.txt"), str(first.folder)]
    script = f"import popcat, sys; print(len(popcat.annotate(*{arguments}).report.seed_frames), 'torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["2", "False"], done.stderr


def test_a_frame_drawn_in_full_removes_what_it_lacks_and_a_new_object_is_learnt(clip, first, trainings):
    rows = middle(first.tracks, 30)
    added = Tracks.of([100, 1, 130, 12], frames=30, class_names=rows.class_names)
    run = with_more(clip, first, Tracks.concat([rows[1:], added]))
    assert not rows[:1].among(run.tracks).any() and (matching_rows(added, run.tracks, 0.99) >= 0).all()
    assert len(trainings) == 2 and len(trainings[1][1].previous) > 200


def test_a_tracks_id_on_another_object_swaps_them_and_an_unused_id_renames_its_track(clip, first):
    rows = middle(first.tracks, 40)
    later = rows[~np.isin(rows.ids, clip.seeds.ids)][:1]
    seeded = rows[np.isin(rows.ids, clip.seeds.ids)][:2]
    run = with_more(clip, first, Tracks.concat([seeded[:1].changed(ids=seeded.ids[1]), later.changed(ids=77)]))
    assert run.tracks.ids[matching_rows(seeded, run.tracks)].tolist() == seeded.ids[::-1].tolist()
    assert (run.tracks.ids == 77).sum() == (first.tracks.ids == later.ids[0]).sum() and len(run.tracks) == len(
        first.tracks
    )


def test_a_second_run_into_the_same_folder_is_refused_while_the_first_goes_on(clip, trainings, tmp_path):
    with claimed(tmp_path / "run"), pytest.raises(InputError, match="Another run is writing"):
        popcat.annotate(clip.path, clip.seeds, tmp_path / "run")
    assert not trainings and not list(tmp_path.iterdir())


def test_a_late_failure_keeps_the_trained_model(clip, trainings, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "observe", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        popcat.annotate(clip.path, clip.seeds, tmp_path / "run")
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["unfinished-model"]


def test_a_part_keeps_the_videos_numbers_and_its_export_is_masked(clip, trainings, tmp_path):
    settings = Settings(start="0:00.5", end=40, region=(60, 0, 220, 192))
    run = popcat.annotate(clip.path, clip.truth.on_frame(10), tmp_path / "run", settings)
    across = boxes.centres(run.tracks.xyxy)[:, 0]
    assert set(run.tracks.frames) == set(range(15, 40)) and across.min() >= 60 and across.max() <= 220
    wanted = clip.truth[Part.of(settings, clip.video).holds(clip.truth)]
    assert (matching_rows(wanted, run.tracks, 0.7) >= 0).mean() > 0.95
    ((video, said),) = trainings
    assert (video.first, len(video), set(said.seeds.frames)) == (
        10,
        30,
        {0},
    ) and "only learnt from" in run.report.notes[0]

    pictures = sorted((popcat.export(run, "coco", tmp_path / "coco", every=10) / "images").iterdir())
    assert [path.stem[-2:] for path in pictures] == ["16", "26", "36"]
    picture, ((_, source),) = cv2.imread(str(pictures[0])).astype(int), clip.video.frames([15])
    assert np.abs(picture[:, :48] - MASK_GREY).max() < 3 and np.abs(picture - source)[:, 64:216].mean() < 3
    sequence = popcat.export(run, "mot", tmp_path / "mot", every=10) / "video"
    assert (
        set(np.loadtxt(sequence / "gt" / "gt.txt", delimiter=",")[:, 0])
        == {1, 2, 3}
        == {int(p.stem) for p in sequence.glob("img1/*")}
    )


@pytest.mark.parametrize(
    ("start", "end", "frames"),
    [
        (None, None, range(100)),
        (5, 5, range(4, 5)),
        ("0:01", "0:02", range(25, 51)),
        ("0:00:01.01", 999, range(26, 100)),
    ],
)
def test_both_ends_of_a_part_are_included(start, end, frames):
    assert Part.of(Settings(start=start, end=end), timeline()).frames == frames


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"start": "ten"}, "a time such as 0:10"),
        ({"start": 0}, "from 1"),
        ({"start": "0:05"}, "past the end"),
        ({"start": 9, "end": 8}, "comes before"),
        ({"region": [1, 2, 3]}, "two opposite corners"),
        ({"region": [700, 0, 800, 50]}, "covers none"),
    ],
)
def test_a_part_that_cannot_be_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        Part.of(Settings.checked(**values), timeline())


def test_a_stretch_shows_the_videos_own_pictures(clip):
    ((_, ours),), ((_, theirs),) = Stretch.of(clip.video, range(10, 20)).frames([3]), clip.video.frames([13])
    assert np.array_equal(ours, theirs) and Stretch.of(clip.video, range(10, 20)).fps == pytest.approx(30)
