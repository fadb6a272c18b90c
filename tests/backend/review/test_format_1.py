"""What commit 1fdcb38 stored carries on: `tests/backend/format_1/make.py` made these fixtures with its code."""

import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from popcat_backend.review.training import reviewed_videos

import popcat
from popcat import Tracks
from popcat.runs.folder import VideoFacts, write_report
from popcat.synthetic.conveyor import Conveyor
from tests.backend.review import world as worlds
from tests.backend.review.world import Film, World, box_of, labels, spans
from tests.clips import Clip

FIXTURES = Path(__file__).parent.parent / "format_1"
STORED = json.loads((FIXTURES / "label-studio.json").read_text())


@pytest.fixture(scope="module")
def old_clip(tmp_path_factory):
    return Clip.make(tmp_path_factory.mktemp("old"), Conveyor(frames=20, size_wh=(192, 128), parts=4, random_seed=3))


@pytest.fixture
def upgraded(tmp_path, monkeypatch, old_clip):
    """The world of the task with this name, and the run that format 1 exported for it."""
    video = old_clip.video
    pictures = np.array([picture for _, picture in video.frames()])
    film = Film(video.size_wh, video.times, video.duration, video.path, True, pictures, {})
    monkeypatch.setattr(worlds, "SIZE", video.size_wh)
    world = World(tmp_path, monkeypatch, film, old_clip.truth.changed(scores=0.9), **json.loads(STORED["settings"]))
    api, world.project_id = world.api, STORED["projects"][0]["id"]
    api.projects, api.task_rows, api.annotations, api.predictions = (
        {row["id"]: row for row in json.loads(json.dumps(STORED[name]))}
        for name in ("projects", "tasks", "annotations", "predictions")
    )
    api.ids, api.connected_at = count(1000), STORED["projects"][0]["created_at"]
    shutil.copytree(FIXTURES / "data", world.config.data_dir)
    for model in world.config.data_dir.rglob("model"):
        shutil.rmtree(model)

    def task(name):
        world.task = STORED["names"][name]
        return world, popcat.read_run(FIXTURES / "export" / f"task-{world.task}")

    return task


def assert_same(ours, theirs):
    assert spans(ours) == spans(theirs) and labels(ours) == labels(theirs)
    np.testing.assert_allclose(ours.xyxy, theirs.xyxy, atol=0.02)


@pytest.mark.parametrize("name", ["seeded", "reviewed", "done"])
def test_each_task_exports_as_it_did_and_the_upgrade_trains_nothing(upgraded, name):
    world, before = upgraded(name)
    for run in (world.exported(), world.settle().exported()):
        assert_same(run.tracks, before.tracks)
        assert run.report.reviewed == (name == "done") and run.tracks.has_polygon.all()
    assert not {"label", "train"} & set(world.jobs) and len(world.project.predictions(world.task)) == 1
    assert world.status().startswith("done" if name == "done" else "ready")


def test_a_submitted_polygon_is_still_exported_and_taught(upgraded):
    world, before = upgraded("done")
    (row,) = (row for row, polygon in enumerate(before.tracks.polygons) if len(polygon) == 3)
    np.testing.assert_allclose(world.exported().tracks.polygons[row], before.tracks.polygons[row], atol=0.11)
    taught = next(video for video in reviewed_videos(world.project) if video.task == world.task).load().truth
    assert len(taught) == len(before.tracks) and len(taught.polygons[row]) == 3


def test_a_review_that_was_open_is_understood_and_earlier_corrections_stay(upgraded):
    world, before = upgraded("reviewed")
    editor, last = world.open(), int(before.tracks.ids.max())
    fixed = box_of(before.tracks, 3, 5) + np.array([0, 0, 14, 14])
    editor.delete(last).drag(3, 5, fixed).submit()
    run = world.settle().exported()
    assert "older copy" not in world.status()
    assert world.trainings == 1 and labels(run.tracks) == labels(before.tracks[before.tracks.ids != last])
    drawn = before.tracks[before.tracks.drawn & (before.tracks.ids != last)]
    np.testing.assert_allclose(run.tracks.xyxy[drawn.rows_in(run.tracks)], drawn.xyxy, atol=0.02)
    np.testing.assert_allclose(box_of(run.tracks, 3, 5), fixed, atol=0.02)


def test_a_run_folder_is_corrected_on_the_command_line(tmp_path, old_clip):
    run = popcat.read_run(shutil.copytree(FIXTURES / "export" / f"task-{STORED['names']['seeded']}", tmp_path / "run"))
    write_report(run.folder, run.report.model_copy(update={"video": VideoFacts.of(old_clip.video)}))
    assert run.tracks.drawn.sum() == len(old_clip.seeds)
    seeds = Tracks.concat(
        [run.tracks[run.tracks.drawn], run.tracks.on_frame(10)[:1].changed(ids=-1)]
    ).without_polygons()
    corrected = popcat.annotate(old_clip.path, seeds, run.folder, popcat.Settings(**run.report.settings))
    assert_same(corrected.tracks, run.tracks)
    assert corrected.report.seed_frames == [1, 11] and corrected.tracks.has_polygon.all()
