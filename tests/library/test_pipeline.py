"""Whole jobs, with the real models."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import popcat
from popcat import Guidance, Settings, Tracks
from popcat.core.matching import matching_rows
from popcat.detect import choose
from popcat.formats import mot
from popcat.models import yolo
from popcat.synthetic.conveyor import Conveyor
from popcat.train import lessons, self_training
from popcat.train.examples import turns_freely
from popcat.train.quality import Quality
from popcat.train.survey import box_detector
from popcat.video.write import write_video
from tests.clips import BIN, QUICK, Clip, numbered_video


def command(*arguments):
    return subprocess.run([BIN / "popcat", *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def trained(clip, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    done = command("annotate", clip.path, "--seed", clip.seed_file, "--out", out, "--steps", 250, "--tracker", "flow")
    assert done.returncode == 0, done.stderr
    assert all(stage in done.stderr for stage in ("refine", "propagate", "train", "label"))
    return popcat.read_run(out)


def test_the_accuracy_floor(trained, clip):
    scores = json.loads(command("evaluate", trained.folder, "--truth", clip.folder / "gt.txt", "--json").stdout)
    assert scores["overall"]["map50"] >= 95 and scores["tracking"]["hota"] >= 80
    assert len(scores["by_class"]) == 3 and all(row["f1"] >= 85 for row in scores["by_class"].values())
    assert trained.tracks.has_polygon.all() and set(trained.tracks.ids) > set(clip.seeds.ids)
    np.testing.assert_allclose(trained.tracks[trained.tracks.scores == 1].xyxy, clip.seeds.in_order().xyxy, atol=0.02)


def test_stock_ultralytics_runs_the_model(trained, clip):
    script = f"""
import ultralytics
model = ultralytics.YOLO({str(trained.model / "weights.pt")!r})
print(len(next(model({str(clip.path)!r}, stream=True, conf=0.5)).masks))"""
    env = {"YOLO_OFFLINE": "1", "YOLO_VERBOSE": "False", "YOLO_CONFIG_DIR": str(trained.folder)}
    output = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=True)
    assert abs(int(output.stdout.split()[-1]) - len(clip.seeds)) <= 2


@pytest.mark.parametrize("quantised", [False, True])
def test_the_model_labels_another_video_at_another_size(trained, tmp_path, monkeypatch, quantised):
    monkeypatch.setattr(choose, "WORTH_QUANTISING", 0 if quantised else np.inf)
    other = Clip.make(tmp_path, Conveyor(frames=30, size_wh=(640, 384), parts=7, random_seed=8))
    run = popcat.apply(trained.model, other.path, tmp_path / "run")
    assert popcat.evaluate(run, tmp_path / "gt.txt").overall.map50 >= 90 and run.tracks.has_polygon.all()


def test_a_hub_model_runs_beside_a_trained_one(trained, clip, tmp_path):
    write_video(tmp_path / "short.mp4", (picture for _, picture in clip.video.frames(range(7))), 30)
    detectors = [trained.model, "facebook/detr-resnet-50"]
    run = popcat.track(tmp_path / "short.mp4", detectors, tmp_path / "run", classes=["2", "Person"])
    gears = clip.truth[(clip.truth.frames < 7) & (clip.truth.classes == 1)]
    assert run.report.class_names == ["2", "person"] and (matching_rows(gears, run.tracks) >= 0).mean() > 0.8
    assert (matching_rows(clip.truth[clip.truth.classes != 1], run.tracks) < 0).all()


def test_more_seed_frames_keep_the_ids(trained, clip, tmp_path):
    out = shutil.copytree(trained.folder, tmp_path / "run")
    mot.write_tracks(tmp_path / "seed.txt", Tracks.concat([clip.seeds, clip.truth.on_frame(40).changed(ids=-1)]))
    again = popcat.annotate(clip.path, tmp_path / "seed.txt", out, Settings(**QUICK | {"steps": 60}))
    match = matching_rows(trained.tracks, again.tracks)
    assert (np.r_[again.tracks.ids, -1][match] == trained.tracks.ids).mean() > 0.9
    assert again.report.seed_frames == [1, 41] and "keeping its track ids" in again.report.notes[0]


def test_the_same_input_gives_the_same_output(clip, tmp_path):
    settings = Settings(**QUICK | {"steps": 10, "self_training": True})
    runs = [popcat.annotate(clip.path, clip.seeds, tmp_path / name, settings) for name in "ab"]
    assert len({(run.folder / "tracks.txt").read_text() for run in runs}) == 1
    first, second = (yolo.load(run.model / "weights.pt").state_dict() for run in runs)
    assert all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("layout", ["yolov8n.yaml", "yolo11n-seg.yaml", "yolo26n-seg.yaml"])
def test_any_ultralytics_model_can_be_the_start(clip, tmp_path, layout):
    settings = Settings(**QUICK | {"detector": layout, "steps": 2})
    first = popcat.annotate(clip.path, clip.truth.on_frame(0), tmp_path / "a", settings)
    renamed = clip.seeds.changed(class_names=("gear", "new", "other"))
    second = popcat.annotate(
        clip.path, renamed, tmp_path / "b", settings.model_copy(update={"detector": str(first.model / "weights.pt")})
    )
    network = yolo.load(second.model / "weights.pt")
    assert list(network.names.values()) == ["gear", "new", "other"] and yolo.has_masks(network) == ("seg" in layout)


def test_a_round_that_makes_the_model_worse_is_not_kept(clip, tmp_path, monkeypatch):
    weights = []

    def detector(model, device):
        weights.append(model.network.model[-1].cv2[0][2].weight.detach().clone())
        return box_detector(model, device)

    monkeypatch.setattr(self_training, "box_detector", detector)
    monkeypatch.setattr(self_training, "quality_of", lambda *_: Quality(agreement=1 / len(weights), steadiness=1))
    run = popcat.annotate(clip.path, clip.seeds, tmp_path, Settings(**QUICK | {"self_training": True}))
    kept = yolo.load(run.model / "weights.pt").model[-1].cv2[0][2].weight
    assert torch.equal(kept, weights[0]) and not torch.equal(kept, weights[-1])
    assert [note.partition(" made the model worse")[0] for note in run.report.notes[1:]] == [
        "Self-training round 1",
        "Self-training round 2",
    ]


def test_a_known_class_keeps_what_was_learnt(trained):
    network = yolo.load(trained.model / "weights.pt")
    old, new = network.model[-1].cv3[0][2], yolo.for_classes(network, ["new", "3"]).model[-1].cv3[0][2]
    assert torch.equal(new.weight[1], old.weight[2]) and not torch.equal(new.weight[0], old.weight[0])


def test_a_video_of_one_frame(tmp_path):
    run = popcat.annotate(
        numbered_video(tmp_path / "a.mp4", count=1),
        Tracks.of([2, 2, 18, 18]),
        tmp_path / "run",
        Settings(**QUICK | {"self_training": True}),
    )
    assert run.tracks.on_frame(0).xyxy[0].tolist() == [2, 2, 18, 18]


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


@pytest.mark.parametrize(
    ("seed", "video", "option", "message"),
    [
        ("1,1,900,900,5,5", "video.mp4", (), "outside the 320x192 picture"),
        ("1,1,9,9,5,5", "missing.mp4", (), "does not exist"),
        ("1,1,9,9,5,5", "video.mp4", ("--steps", 0), "Setting steps"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(clip, tmp_path, seed, video, option, message):
    (tmp_path / "seed.txt").write_text(seed)
    done = command("annotate", clip.folder / video, "--seed", tmp_path / "seed.txt", "--out", tmp_path / "run", *option)
    assert done.returncode == 1 and message in done.stderr and len(done.stderr.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["seed.txt"]


def test_a_pickle_is_not_run(clip, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"model": Touch()}, tmp_path / "bad.pt")
    with pytest.raises(popcat.InputError, match="not an Ultralytics checkpoint"):
        popcat.track(clip.path, [tmp_path / "bad.pt"], tmp_path / "run")
    assert not (tmp_path / "ran").exists()


def test_help_imports_nothing_heavy():
    script = "import sys, popcat.cli, popcat_backend.cli; print({'torch', 'cv2', 'av', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_a_run_overwrites_only_an_earlier_run(clip, tmp_path):
    (tmp_path / "model").mkdir()
    with pytest.raises(popcat.InputError, match="would overwrite"):
        popcat.annotate(clip.path, clip.seeds, tmp_path)
    run = clip.as_run(tmp_path / "run")
    with pytest.raises(popcat.InputError, match="would overwrite"):
        popcat.annotate(clip.path, run.folder / "tracks.txt", run.folder)
