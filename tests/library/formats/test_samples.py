"""Files as other tools write them. samples/expected.tsv has each one's boxes as `frame left top right bottom`."""

import csv
from pathlib import Path

import numpy as np
import pytest

import popcat
from popcat.evaluation.truth import read_truth
from popcat.formats.seeds import describe
from tests.clips import moving

SAMPLES = Path(__file__).parent / "samples"
EXPECTED = {
    row["file"]: [[float(value) for value in box.split()] for box in row["boxes"].split(";")]
    for row in csv.DictReader((SAMPLES / "expected.tsv").read_text().splitlines(), delimiter="\t")
}


@pytest.mark.parametrize("name", EXPECTED)
def test_as_seeds(rows, name):
    assert sorted(rows(SAMPLES / name)) == sorted(EXPECTED[name])


@pytest.mark.parametrize("name", sorted(set(EXPECTED) - {"imagej_points.csv"}))
def test_as_truth(full_hd, name):
    truth = read_truth(SAMPLES / name, open_video=lambda: full_hd)
    found = np.column_stack([truth.objects.frames + 1, truth.objects.xyxy]).round(2).tolist()
    # Truth has a track's box on every frame that the editor shows it on.
    shown = {"studio_interpolated": range(1, 6), "studio_no_frames_count": range(101, 301)}
    frames = (shown | {"studio_min_two_annotations": range(7, 301)}).get(Path(name).stem)
    assert sorted(found) == ([[f, *EXPECTED[name][0][1:]] for f in frames] if frames else sorted(EXPECTED[name]))
    assert not len(truth.ignored)


@pytest.mark.parametrize(
    ("name", "ids", "labels"),
    [
        ("class_id_and_name.csv", [1], ["person"]),
        ("excel_cp1252.csv", [-1], ["Käfer"]),
        ("ultralytics_track.txt", [1, 2], ["0", "0"]),
        ("studio_interpolated.json", [1, 1], ["car", "car"]),
        ("studio_no_frames_count.json", [-1], ["car"]),
        ("coco.json", [-1], ["car"]),
    ],
)
def test_ids_and_classes(rows, name, ids, labels):
    rows(SAMPLES / name)
    assert (rows.seeds.ids.tolist(), rows.labels) == (ids, labels)


def test_the_public_reader_takes_a_videos_path(clip):
    seeds = popcat.read_seeds(str(SAMPLES / "yolo_from_macos"), str(clip.path))
    np.testing.assert_allclose(seeds.xyxy, [[144, 76.8, 176, 115.2]])


@pytest.mark.parametrize(
    ("seeds", "sentence"),
    [
        (popcat.Tracks.of(), "Read no boxes."),
        (moving(1, [119], name="cat"), "Read 1 box on frame 120, of the class 'cat' (1)."),
        (
            popcat.Tracks.concat([moving(1, [0], size=(0, 0), name="egg"), moving(2, [0, 39], name="hen")]),
            "Read 2 boxes and 1 point on frames 1 and 40, of the classes 'hen' (2) and 'egg' (1).",
        ),
        (moving(1, range(1200)), "Read 1,200 boxes on 1,200 frames from 1 to 1200, of the class 'object' (1,200)."),
    ],
)
def test_describe(seeds, sentence):
    assert describe(seeds) == sentence


@pytest.mark.parametrize("name", [name for name in EXPECTED if (SAMPLES / name).is_file()])
def test_a_damaged_file_is_read_or_refused_and_never_crashes(full_hd, tmp_path, name):
    random, whole = np.random.default_rng(0), (SAMPLES / name).read_bytes()
    refused = 0
    for _ in range(20):
        start = random.integers(len(whole))
        patch = random.choice(["", "0", "-", "9" * 30, ",", '"', "\n", "null", "[]", "x", "#", "1e99"]).encode()
        (tmp_path / name).write_bytes(whole[:start] + patch + whole[start + random.integers(1, 6) :])
        try:
            assert np.isfinite(popcat.read_seeds(tmp_path / name, full_hd).xyxy).all()
        except popcat.InputError:
            refused += 1
    assert refused
