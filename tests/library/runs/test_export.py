"""Each format, read by its real consumer."""

import csv
import json
import os
import shutil
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
import trackeval
from pycocotools.coco import COCO

import popcat
from popcat.core import boxes
from popcat.formats.seeds import read_seeds

NAMES = ('=cmd|"a", b', "ねこ", "no")


@pytest.fixture
def run(clip, tmp_path):
    return clip.as_run(tmp_path / "run", clip.truth.changed(class_names=NAMES, scores=0.9)).folder


@pytest.mark.model
@pytest.mark.parametrize(("format", "model"), [("yolo", "yolov8n.yaml"), ("yolo-seg", "yolov8n-seg.yaml")])
def test_ultralytics_trains_on_it(run, tmp_path, format, model):
    out = popcat.export(run, format, tmp_path / "out", every=4)
    numbers = {side: [int(file.stem[-6:]) for file in (out / "images" / side).iterdir()] for side in ("train", "val")}
    assert min(numbers["val"]) - max(numbers["train"]) > 8
    # Ultralytics downloads a font unless it has one.
    (config := tmp_path / "config" / "Ultralytics").mkdir(parents=True)
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):
        shutil.copy(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf", config / font)
    script = f"""
import json, ultralytics
model = ultralytics.YOLO({model!r})
model.train(data={str(out / "data.yaml")!r}, epochs=1, imgsz=64, workers=0,
    plots=False, amp=False, project="runs", device="cpu")
boxes = sum(len(label["cls"]) for label in model.trainer.train_loader.dataset.labels)
print(json.dumps([list(model.names.values()), boxes]))"""
    env = os.environ | {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": str(config.parent), "YOLO_AUTOINSTALL": "False"}
    output = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    names, boxes = json.loads(output.stdout.splitlines()[-1])
    assert names == list(NAMES) and boxes == np.isin(popcat.read_run(run).tracks.frames + 1, numbers["train"]).sum()


def test_with_enough_videos_whole_ones_are_held_out(run, tmp_path):
    out = popcat.export([run] * 5, "yolo", tmp_path / "out", every=20)
    videos = {side: {file.stem[:-7] for file in (out / "labels" / side).iterdir()} for side in ("train", "val")}
    assert len(videos["train"]) == 4 and len(videos["val"]) == 1 and not videos["train"] & videos["val"]


def test_pycocotools_loads_it(run, clip, tmp_path):
    out = popcat.export(run, "coco", tmp_path / "out", every=10)
    coco, expected = COCO(out / "annotations.json"), clip.truth[clip.truth.frames % 10 == 0].in_order()
    assert [category["name"] for category in coco.cats.values()] == list(NAMES)
    assert [(coco.imgs[a["image_id"]]["frame_id"] - 1, a["track_id"]) for a in coco.anns.values()] == list(
        zip(expected.frames, expected.ids, strict=True)
    )
    assert all(coco.annToMask(a).sum() == pytest.approx(a["area"], rel=0.1) for a in coco.anns.values())
    assert all((out / "images" / image["file_name"]).exists() for image in coco.imgs.values())


def test_pycocotools_makes_a_mask_of_a_box_without_a_polygon(clip, tmp_path):
    run = clip.as_run(tmp_path / "run", clip.truth.on_frame(0).without_polygons())
    coco = COCO(popcat.export(run, "coco", tmp_path / "out", every=45) / "annotations.json")
    areas = [coco.annToMask(annotation).sum() for annotation in coco.anns.values()]
    assert areas == pytest.approx(boxes.areas(run.tracks.in_order().xyxy).tolist(), rel=0.1) and areas


def test_trackeval_loads_it(run, clip, tmp_path):
    out = popcat.export(run, "mot", tmp_path / "out", every=2)
    (tmp_path / "trackers" / "ours" / "data").mkdir(parents=True)
    shutil.copy(out / "video" / "gt" / "gt.txt", tmp_path / "trackers" / "ours" / "data" / "video.txt")
    config = {"GT_FOLDER": str(out), "TRACKERS_FOLDER": str(tmp_path / "trackers"), "SKIP_SPLIT_FOL": True}
    dataset = trackeval.datasets.MotChallenge2DBox(config | {"SEQ_INFO": {"video": None}, "PRINT_CONFIG": False})
    raw = dataset.get_raw_seq_data("ours", "video")
    assert raw["num_timesteps"] == len(list((out / "video" / "img1").iterdir())) == 23
    assert raw["gt_ids"][5].tolist() == sorted(clip.truth.on_frame(10).ids)


def test_cvat_reads_back(run, clip, tmp_path):
    again = read_seeds(popcat.export(run, "cvat", tmp_path / "out", every=5) / "video.xml", clip.video)
    assert len(again) == (clip.truth.frames % 5 == 0).sum() and set(again.class_names) == set(NAMES)


def test_counts_stay_text_in_a_spreadsheet(run, clip, tmp_path):
    out = popcat.export(run, "counts", tmp_path / "out")
    frames, totals = (
        list(csv.DictReader((out / name).read_text("utf-8-sig").splitlines())) for name in ("frames.csv", "totals.csv")
    )
    assert [row["class"] for row in totals] == ["'" + NAMES[0], *NAMES[1:]]
    assert sum(int(row["distinct_objects"]) for row in totals) == len(set(clip.truth.ids))
    assert sum(int(row["objects"]) for row in frames if row["frame"] == "7") == len(clip.truth.on_frame(6))


def test_nothing_is_overwritten_or_left_half_written(run, clip, tmp_path):
    with pytest.raises(popcat.InputError, match="exists already"):
        popcat.export(run, "counts", run)
    with pytest.raises(popcat.InputError, match="no polygons"):
        popcat.export(clip.as_run(tmp_path / "boxes", clip.truth.without_polygons()), "yolo-seg", tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["boxes", "run"]
