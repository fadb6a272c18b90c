import json

import numpy as np
import pytest

from popcat import InputError, Tracks
from popcat.core import boxes
from popcat.core.tracks import Provenance
from popcat.corrections.seeds import check_boxes, numbered, with_size
from popcat.formats import cvat, label_studio, mot, polygons, yolo_text
from popcat.formats.seeds import read_seeds
from popcat.formats.video_regions import Player
from tests.clips import moving, random_tracks

CLEAN = "1,4,10.5,20,30,40,1,2,-1\n3,7,50,60,15,25,1,5,-1\n"
EXPECTED = [(0, "2", [10.5, 20, 40.5, 60]), (2, "5", [50, 60, 65, 85])]
NAMES = ("gear, large", 'the "other"', "=1+1", "ねこ")


@pytest.fixture
def read(tmp_path, clip):
    def read_text(text, name="seed.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_seeds(tmp_path / name, clip.video)

    return read_text


def rows_of(tracks):
    columns = zip(tracks.frames.tolist(), tracks.classes, tracks.xyxy.astype(float).round(2).tolist(), strict=True)
    return [(frame, tracks.class_names[index], box) for frame, index, box in columns]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ", "),
        CLEAN + "2,9,1,1,5,5,0,8,-1\n",
        "Frame,ID,Left,Top,Width,Height,Score,Class,Visibility\n" + CLEAN,
        "sep=,\nMy boxes\n\nframe,id,bb_left,bb_top,bb_width,bb_height,conf,class,vis\n" + CLEAN,
        "LABEL;Y2;X2;Y1;X1;FRAME\n2;60;40.5;20;10.5;1\n5;85;65;60;50;3\n",
        'frame,class,cx,cy,w,h\n"1","2.0","25.5","40","30","40"\n3,5,57.5,72.5,15,25\n',
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text):
    assert rows_of(read(text)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no boxes"),
        ("frame,x,y\n", "no boxes"),
        ("1,1,5,5,9,9\n1,2,five,5,9,9\n", "line 2: left must be a number, not 'five'"),
        ("1,1,5,5,9,9\n\n1,2,5,5,9\n", "line 3: height is missing"),
        ("1,1,5,5,nan,9\n", "line 1: width must be a number"),
        ("-2,1,5,5,9,9\n", "line 1: there is no frame -2"),
        ("1.5,1,5,5,9,9\n", "whole number"),
        ("1;1;1,234;5;9;9\n", "line 1: left '1,234' is ambiguous"),
        ("10,20,30,40\n", "unclear what the columns are"),
        ("1,1,5,5,9,9,1,cat\n1,2,5,5,9,9\n", "line 2: the box has no class"),
        ("1,1,5,5,9,9,0\n", "score of 0"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        ('[{"data": ', "not valid JSON"),
        ("[1]", "not a Label Studio export"),
        ("<annotations><image", "not valid XML"),
        ("<View/>", "not a CVAT file"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("text", ["x,y\n30,40\n", "30,40\n", "Frame;X;Y\n1;30;40\n"])
def test_points_take_the_box_size(read, clip, text):
    assert rows_of(with_size(read(text), (10, 20))) == [(0, "object", [25, 30, 35, 50])]
    with pytest.raises(InputError, match="give a box size"):
        check_boxes(read(text), clip.video)


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        (Tracks.of(), "no boxes"),
        (moving(1, [0], name="a\0"), "control character"),
        (Tracks.of([400, 10, 420, 30]), r"\(400, 10\) on frame 1 is outside the 320x192 picture"),
        (Tracks.of([10, 10, 20, 30], frames=45), "past the end"),
        (Tracks.of([[10, 10, 20, 30]] * 2, ids=3), "Id 3 has two boxes on frame 1"),
        (Tracks.concat([moving(1, [0]), moving(1, [1], name="other")]), "more than one class"),
        (Tracks.of([[10, 10, 20, 30]] * 2001), "the limit is 2000"),
    ],
)
def test_seeds_that_cannot_work(clip, seeds, message):
    with pytest.raises(InputError, match=message):
        check_boxes(seeds, clip.video)


def test_a_label_in_another_letter_case_is_the_same_class(read):
    assert read("x,y,label\n1,1,Gear\n2,2,gear\n3,3,gear\n").class_names == ("gear",)


def test_a_box_may_pass_the_edge_and_gets_an_id(clip):
    seeds, new = numbered(Tracks.of([[-10, -10, 20, 30], [50, 50, 60, 60]], ids=[-1, 5]))
    check_boxes(seeds, clip.video)
    assert seeds.ids.tolist() == [6, 5] and new == {6} and seeds.xyxy[0].tolist() == [-10, -10, 20, 30]


@pytest.mark.parametrize("seed", range(8))
def test_round_trips(tmp_path, clip, seed):
    video = clip.video
    tracks = random_tracks(np.random.default_rng(seed), len(video), video.size_wh, NAMES)
    mot.write_tracks(tmp_path / "tracks.txt", tracks)
    polygons.write(tmp_path / "polygons.jsonl", tracks, len(video))
    cvat.write(tmp_path / "cvat.xml", tracks, video)
    yolo_text.write_data_yaml(tmp_path / "data.yaml", NAMES)
    for folder in ("boxes", "outlines"):
        (tmp_path / folder).mkdir()
        for frame, rows in tracks.by_frame():
            lines = yolo_text.label_lines(rows, video.size_wh, polygons=folder == "outlines")
            (tmp_path / folder / f"video_{frame + 1:06d}.txt").write_text(lines)

    from_mot = polygons.read(tmp_path / "polygons.jsonl", mot.read_tracks(tmp_path / "tracks.txt", NAMES))
    from_cvat, from_boxes, from_outlines = (
        read_seeds(tmp_path / name, video) for name in ("cvat.xml", "boxes", "outlines")
    )
    for again in (from_mot, from_cvat.in_order(), from_boxes, from_outlines):
        assert [row[:2] for row in rows_of(again)] == [row[:2] for row in rows_of(tracks)]
        np.testing.assert_allclose(again.xyxy, tracks.xyxy, atol=0.02)
    assert from_mot.ids.tolist() == from_cvat.in_order().ids.tolist() == tracks.ids.tolist()
    for again in (from_mot, from_outlines):
        np.testing.assert_allclose(np.stack(again.polygons), np.stack(tracks.polygons), atol=0.06)


@pytest.mark.parametrize(
    ("name", "frame"), [("labels.txt", 0), ("camera2.txt", 0), ("video_12.txt", 11), ("frame_000012.txt", 12)]
)
def test_which_frame_a_yolo_file_is_for(read, name, frame):
    assert rows_of(read("0 0.5 0.5 0.25 0.5\n", name)) == [(frame, "0", [120, 48, 200, 144])]


def test_cvat_images_and_keyframes(read):
    images = """<annotations><image id="2"><box label="a" xtl="0" ytl="10" xbr="40" ybr="30" rotation="90"/>
    <polygon label="b" points="1,2;9,2;9,8"/></image></annotations>"""
    assert rows_of(read(images)) == [(2, "a", [10, 0, 30, 40]), (2, "b", [1, 2, 9, 8])]
    box = '<box frame="{}" keyframe="{}" outside="{}" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    track = "".join(box.format(*flags) for flags in ((0, 1, 0), (1, 0, 0), (2, 1, 1)))
    assert read(f'<annotations><track id="0" label="a">{track}</track></annotations>').frames.tolist() == [0]


def test_label_studio_exports(read, clip):
    seeds = clip.truth.on_frame(20)
    result = label_studio.regions(seeds.changed(provenance=Provenance.DRAWN), Player(clip.video, 24))
    for region in result:
        region["value"]["sequence"][0]["enabled"] = True
    skipped = {"result": [], "was_cancelled": True, "updated_at": "2"}
    task = {
        "data": {"video": "/data/upload/1/0a1b2c3d-video.mp4"},
        "annotations": [{"result": result, "updated_at": "1"}, skipped],
    }
    other = {"data": {"video": "/data/upload/1/0a1b2c3d-other.mp4"}, "annotations": []}
    minimal = {"video": "video.mp4", "box": [region["value"] for region in result]}
    for document in ([other, task], task, [minimal]):
        again = read(json.dumps(document))
        assert [row[:2] for row in rows_of(again)] == [row[:2] for row in rows_of(seeds)]
        assert boxes.paired_iou(again.xyxy, seeds.xyxy).min() > 0.999
    with pytest.raises(InputError, match="none of them is named video"):
        read(json.dumps([other, other | {"annotations": task["annotations"]}]))
    with pytest.raises(InputError, match="2 tasks for video"):
        read(json.dumps([task, task]))
