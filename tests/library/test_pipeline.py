"""Whole jobs, with the real models."""

import json
import shutil
import subprocess
import sys
from importlib.resources import files

import cv2
import numpy as np
import pytest
import torch

import popcat
from popcat import Settings, Tracks
from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.core.sampling import fully_visible
from popcat.detect import choose
from popcat.formats import mot
from popcat.models import yolo
from popcat.models.model import load_model
from popcat.synthetic.conveyor import Conveyor
from popcat.train import loop, self_training
from popcat.train.start import new_model
from popcat.video.write import write_video
from tests.clips import BIN, QUICK, Clip, numbered_video

pytestmark = pytest.mark.model


def command(*arguments):
    return subprocess.run([BIN / "popcat", *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def trained(clip, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    done = command("annotate", clip.path, "--seed", clip.seed_file, "--out", out, "--steps", 250, "--tracker", "flow")
    assert done.returncode == 0, done.stderr
    assert all(stage in done.stderr for stage in ("refine", "propagate", "train", "label"))
    return popcat.read_run(out)


@pytest.fixture(scope="module")
def short_clip(tmp_path_factory):
    """For jobs that need not learn anything."""
    return Clip.make(tmp_path_factory.mktemp("short"), Conveyor(frames=6, size_wh=(160, 96), parts=4))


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
    """The left of the belt is covered by Ultralytics' sample picture, of people before a bus."""
    people = cv2.resize(
        cv2.imread(str(files("ultralytics") / "assets" / "bus.jpg")), (144, 192), interpolation=cv2.INTER_AREA
    )
    pictures = (np.hstack([people, picture[:, 144:]]) for _, picture in clip.video.frames(range(3)))
    write_video(tmp_path / "short.mp4", pictures, 30)
    detectors = [trained.model, "facebook/detr-resnet-50"]
    run = popcat.track(tmp_path / "short.mp4", detectors, tmp_path / "run", classes=["2", "Person"])
    assert run.report.class_names == ["2", "person"]
    persons, parts = (
        run.tracks[run.tracks.classes == 1].on_frame(1),
        clip.truth[clip.truth.xyxy[:, 0] > 144].on_frame(1),
    )
    assert len(persons) >= 3 and persons.xyxy[:, 2].max() < 150
    assert boxes.iou(persons.xyxy, np.array([[9, 71, 44, 160]])).max() > 0.7
    assert (parts.classes == 1).any() and ((matching_rows(parts, run.tracks) >= 0) == (parts.classes == 1)).all()


def test_more_seed_frames_keep_the_ids(trained, clip, tmp_path):
    out = shutil.copytree(trained.folder, tmp_path / "run")
    mot.write_tracks(tmp_path / "seed.txt", Tracks.concat([clip.seeds, clip.truth.on_frame(40).changed(ids=-1)]))
    again = popcat.annotate(clip.path, tmp_path / "seed.txt", out, Settings(**QUICK | {"steps": 60}))
    match = matching_rows(trained.tracks, again.tracks)
    assert (np.r_[again.tracks.ids, -1][match] == trained.tracks.ids).mean() > 0.9
    assert again.report.seed_frames == [1, 41]


def test_the_same_input_gives_the_same_output(short_clip, tmp_path):
    settings = Settings(**QUICK | {"self_training": True})
    runs = [popcat.annotate(short_clip.path, short_clip.seeds, tmp_path / name, settings) for name in "ab"]
    assert len({(run.folder / "tracks.txt").read_text() for run in runs}) == 1
    first, second = (yolo.load(run.model / "weights.pt").state_dict() for run in runs)
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_effort_sets_the_steps_the_rounds_and_the_scale(short_clip, tmp_path, monkeypatch):
    steps, sides = [], []
    monkeypatch.setattr(loop, "_fit", lambda _network, _batches, count, *_: steps.append(count))
    for effort in ("quick", "auto", "best"):
        settings = Settings(effort=effort, segmenter="none", tracker="flow", only_seeded=True, device="cpu")
        run = popcat.annotate(short_clip.path, short_clip.seeds, tmp_path / effort, settings)
        sides.append(load_model(run.model).facts.frame_side)
    assert steps == [54, 108, 90, 90, 180, 180, 180, 360]
    assert sides[0] < sides[1] < sides[2]


def test_tight_boxes_are_taught_from_loose_seeds_which_stay_as_drawn(clip, tmp_path, monkeypatch):
    true = clip.seeds[fully_visible(clip.seeds, clip.video.size_wh)]
    loose = true.changed(xyxy=boxes.clip(true.xyxy + np.array([-5, -5, 5, 5]), clip.video.size_wh))
    taught = []
    monkeypatch.setattr(loop, "Batches", lambda examples, *_, **__: taught.append(examples.frames))
    monkeypatch.setattr(loop, "_fit", lambda *_: None)
    settings = Settings(boxes="tight", tracker="flow", only_seeded=True, self_training=False, end="3")
    run = popcat.annotate(clip.path, loose, tmp_path, settings)
    (drawn,) = (frame for frame in taught[0] if frame.drawn)
    as_taught = drawn.objects.scaled(np.divide(clip.video.size_wh, drawn.picture.shape[1::-1]))
    assert boxes.iou(true.xyxy, as_taught.xyxy).max(axis=1).mean() > 0.85
    assert boxes.paired_iou(true.xyxy, loose.xyxy).mean() < 0.7
    np.testing.assert_allclose(run.tracks[run.tracks.drawn].xyxy, loose.in_order().xyxy, atol=0.01)
    with pytest.raises(popcat.InputError, match="tight boxes need SAM"):
        Settings.checked(boxes="tight", segmenter="none")


def test_one_model_is_trained_from_several_runs(clip, short_clip, tmp_path):
    bolts = short_clip.truth.changed(classes=0, scores=0.9, class_names=("bolt",))
    runs = [clip.as_run(tmp_path / "a").folder, short_clip.as_run(tmp_path / "b", bolts)]
    model = popcat.train_model(runs, tmp_path / "model", Settings(**QUICK))
    assert popcat.apply(model, short_clip.path, tmp_path / "run").report.class_names == [
        *clip.truth.class_names,
        "bolt",
    ]


@pytest.mark.parametrize("layout", ["yolov8n.yaml", "yolo11n-seg.yaml", "yolo26n-seg.yaml"])
def test_any_ultralytics_model_can_be_the_start(short_clip, tmp_path, layout):
    settings = Settings(**QUICK | {"detector": layout, "steps": 2, "only_seeded": True})
    first = popcat.annotate(short_clip.path, short_clip.truth.on_frame(0), tmp_path, settings)
    settings = settings.model_copy(update={"detector": str(first.model / "weights.pt")})
    network = new_model(["gear", "new", "other"], 200, settings).network
    assert list(network.names.values()) == ["gear", "new", "other"] and yolo.has_masks(network) == ("seg" in layout)


@pytest.mark.parametrize(("bad_round", "starts", "kept"), [(1, [0, 1, 1], 3), (2, [0, 1, 2], 2)])
def test_a_round_that_makes_the_model_worse_is_the_last(short_clip, tmp_path, monkeypatch, bad_round, starts, kept):
    """Each training stamps the network with its own number."""
    stamps, lessons = [], []

    def stamp_of(network):
        return network.model[-1].cv2[0][2].bias.data[:1]

    def fit(network, batches, *_):
        stamps.append(int(stamp_of(network)))
        lessons.append(len(batches.examples.frames))
        stamp_of(network).fill_(len(stamps))

    monkeypatch.setattr(loop, "_fit", fit)
    monkeypatch.setattr(self_training, "has_forgotten", lambda *_, **__: False)
    monkeypatch.setattr(self_training, "is_worse", lambda *_: len(stamps) == bad_round + 1)
    run = popcat.annotate(short_clip.path, short_clip.seeds, tmp_path, Settings(**QUICK | {"self_training": True}))
    assert stamps == starts and stamp_of(yolo.load(run.model / "weights.pt")) == kept
    assert (lessons[2] == lessons[0]) == (bad_round == 1)
    assert run.report.notes[-1].startswith(f"Self-training round {bad_round} made the model worse")


def test_a_video_of_one_frame(tmp_path):
    run = popcat.annotate(
        numbered_video(tmp_path / "a.mp4", count=1),
        Tracks.of([2, 2, 18, 18]),
        tmp_path / "run",
        Settings(**QUICK | {"self_training": True}),
    )
    assert run.tracks.on_frame(0).xyxy[0].tolist() == [2, 2, 18, 18]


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
