"""Batches, with a real network that has learnt nothing."""

import shutil

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import popcat
from popcat.api.batch import videos_in
from popcat.cli import app
from popcat.models import yolo
from popcat.models.model import Model, ModelFacts
from popcat.runs.folder import write_report
from tests.clips import numbered_video

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    Model(yolo.network_from("yolov8n.yaml", ["egg"]), ModelFacts(frame_side=64)).save(folder, (96, 64))
    return folder


@pytest.fixture
def videos(tmp_path):
    (folder := tmp_path / "videos").mkdir()
    for name, count in (("belt 2.mp4", 2), ("belt 10.MP4", 3)):
        numbered_video(folder / name, count=count)
    return folder


def names(paths):
    return [path.name for path in paths]


def test_a_bad_file_stops_nothing_and_is_named(model, videos, tmp_path, monkeypatch):
    (videos / "belt 3.mp4").write_bytes(b"not a video")
    (videos / "notes.txt").touch()
    loads, load = [], yolo.load
    monkeypatch.setattr(yolo, "load", lambda path: loads.append(path) or load(path))
    arguments = ["apply", str(model), str(videos), str(tmp_path / "missing.mp4"), "--out", str(tmp_path / "runs")]
    done = CliRunner().invoke(app, arguments)
    assert isinstance(done.exception, popcat.PopcatError) and len(loads) == 1
    assert "belt 3.mp4" in str(done.exception) and "missing.mp4" in str(done.exception)
    assert "2 labelled, 0 skipped and 2 failed" in done.stdout and "notes.txt" in done.stderr
    frames = {run.name: popcat.read_run(run).report.video.frames for run in (tmp_path / "runs").iterdir()}
    assert frames == {"belt 2": 2, "belt 10": 3}

    numbered_video(videos / "belt 3.mp4")
    again = popcat.apply_many(model, videos, tmp_path / "runs")
    assert names(again.labelled) == ["belt 3.mp4"] and names(again.skipped) == ["belt 2.mp4", "belt 10.MP4"]


def test_a_new_model_or_a_changed_video_is_not_finished_and_a_persons_run_is_kept(model, videos, tmp_path):
    out = tmp_path / "runs"
    popcat.apply_many(model, videos, out)
    popcat.preview(out, out)
    numbered_video(videos / "belt 2.mp4", count=4)
    assert names(popcat.apply_many(model, videos, out).labelled) == ["belt 2.mp4"]
    previews = [*out.rglob("index.html"), *out.rglob("preview.mp4"), *out.rglob("contact-sheet.jpg")]
    assert names(path.parent for path in previews) == ["belt 10"] * 3

    write_report(out / "belt 2", popcat.read_run(out / "belt 2").report.model_copy(update={"submissions": [1]}))
    other = shutil.copytree(model, tmp_path / "other")
    (other / "model.json").write_text(ModelFacts(frame_side=96).model_dump_json())
    assert names(popcat.apply_many(other, videos, out).labelled) == ["belt 10.MP4"]
    assert popcat.read_run(out / "belt 2").report.submissions == [1]


def test_other_options_label_again_and_a_corrected_run_is_not_replaced(model, videos, tmp_path):
    out, video = tmp_path / "runs", videos / "belt 2.mp4"
    for settings, labelled in ({}, 1), ({"region": (0, 0, 50, 50)}, 1), ({"region": (0, 0, 50, 50)}, 0):
        assert len(popcat.apply_many(model, video, out, popcat.Settings(**settings)).labelled) == labelled
    write_report(out / "belt 2", popcat.read_run(out / "belt 2").report.model_copy(update={"submissions": [1, 2]}))
    with pytest.raises(popcat.PopcatError, match="has a person's corrections"):
        popcat.apply(model, video, out / "belt 2")


def test_each_video_keeps_its_own_run_when_names_clash_or_it_moves(model, videos, tmp_path):
    out, namesake = tmp_path / "runs", numbered_video(tmp_path / "belt 2.mp4", count=5)
    popcat.apply_many(model, videos, out)
    assert popcat.apply_many(model, [namesake, videos], out).labelled == {namesake: out / "belt 2 (2)"}
    moved = videos.rename(tmp_path / "moved")
    assert names(popcat.apply_many(model, moved, out).labelled.values()) == ["belt 2", "belt 10"]
    assert popcat.read_run(out / "belt 2").report.video.path == moved / "belt 2.mp4"


def test_one_video_or_a_folder_of_frames_goes_straight_into_out(model, videos, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for number in range(3):
        cv2.imwrite(str(frames / f"{number}.png"), np.zeros((64, 96, 3), np.uint8))
    for source in (frames, videos / "belt 10.MP4"):
        assert (
            CliRunner().invoke(app, ["apply", str(model), str(source), "--out", str(tmp_path / "run")]).exit_code == 0
        )
        assert popcat.read_run(tmp_path / "run").report.video.path == source
    with pytest.raises(popcat.InputError, match="a single run"):
        popcat.apply_many(model, videos, tmp_path / "run")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([], []),
        (["1.jpg", "2.jpg"], []),
        (["1.jpg", "2.jpg", "source.mp4"], []),
        (["a.mp4"], ["a.mp4"]),
        (["a.mp4", "a.jpg", "b.MOV", "b.jpg", "._a.mp4", "logo.png"], ["a.mp4", "b.MOV"]),
        (["a/1.png", "b/1.png", "run/contact-sheet.jpg", "run/report.json"], ["a", "b"]),
    ],
)
def test_what_a_folder_holds(tmp_path, files, expected):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert names(videos_in(tmp_path)) == expected
