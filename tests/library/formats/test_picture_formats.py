"""CVAT, COCO, Label Studio and YOLO: formats that name their pictures, and folders and zips of them."""

import json
import zipfile

import cv2
import numpy as np
import pycocotools.mask
import pytest

from popcat import InputError, open_video
from popcat.evaluation.truth import read_truth

YOLO, CENTRAL = "0 0.5 0.5 0.1 0.2\n", [864, 432, 1056, 648]
PERCENT = {"x": 45, "y": 40, "width": 10, "height": 20}
CVAT_BOX = '<box label="a" xtl="864" ytl="432" xbr="1056" ybr="648" {}/>'


def as_cvat(names, size=(1920, 1080)):
    image = '<image id="{}" name="{}" width="{}" height="{}">{}</image>'
    images = (image.format(id_, name, *size, CVAT_BOX.format("")) for id_, name in enumerate(names))
    return f"<annotations>{''.join(images)}</annotations>"


def as_coco(names, size=(1920, 1080), **fields):
    return {
        "images": [{"id": i, "file_name": name, "width": size[0], "height": size[1]} for i, name in enumerate(names)],
        "annotations": [
            {"image_id": i, "category_id": 3, "bbox": [864, 432, 192, 216]} | fields for i in range(len(names))
        ],
        "categories": [{"id": 3, "name": "a"}],
    }


def as_studio(names, size=(1920, 1080), result=None):
    region = {"type": "rectanglelabels", "original_width": size[0], "original_height": size[1], "value": PERCENT}
    return [
        {"data": {"image": f"/data/local-files/?d={name}"}, "annotations": [{"result": result or [region]}]}
        for name in names
    ]


def as_csv(names, size=(1920, 1080)):
    lines = (f"{name},{size[0]},{size[1]},864,432,1056,648\n" for name in names)
    return "filename,width,height,xmin,ymin,xmax,ymax\n" + "".join(lines)


def folder_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def zip_of(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.fixture(params=[as_cvat, as_coco, as_studio, as_csv, "yolo"])
def frames_for(request, rows, tmp_path):
    """The frames that each format gives to pictures of these names."""

    def read(names, **options):
        if request.param == "yolo":
            content = folder_of(tmp_path / "labels", {name.rsplit(".", 1)[0] + ".txt": YOLO for name in names})
        else:
            content = request.param(names)
        return sorted(row[0] for row in rows(content, **options))

    return read


@pytest.mark.parametrize(
    ("names", "frames"),
    [
        (["snapshot.png"], [1]),
        (["camera2.png"], [1]),
        (["shot_12.png"], [12]),
        (["frame_000012.PNG", "frame_000020.PNG"], [13, 21]),
        (["0.jpg", "12.jpg"], [1, 13]),
        (["img0012.jpg", "img0020.jpg"], [12, 20]),
        (["train/video_000012.jpg", "val/video_000020.jpg"], [12, 20]),
        (["other_0.jpg", "video_frame_12.jpg"], [12]),
        (["other/0001.jpg", "video/0012.jpg"], [12]),
        (["0a1b2c3d-video_12.jpg", "12345678-video_20.jpg"], [12, 20]),
        (["video_mp4-0012_jpg.rf.9c1e2b47.jpg", "other_mp4-0003_jpg.rf.9c1e2b48.jpg"], [12]),
    ],
)
def test_every_format_finds_a_pictures_frame_alike(frames_for, names, frames):
    assert frames_for(names) == frames


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["dawn.jpg", "dusk.jpg"], "unclear which frame .*dawn"),
        (["a_1.jpg", "b_2.jpg"], r"several videos \('a' and 'b'\)"),
        (["video_1.jpg", "frame_2.jpg"], "unclear which of them .*frame_2"),
        (["video/a_1.jpg", "video/b_2.jpg"], r"several videos \('a' and 'b'\)"),
        (["v_1_jpg.rf.aa.jpg", "v_1_jpg.rf.bb.jpg"], "are both frame 1"),
    ],
)
def test_every_format_refuses_unclear_pictures(frames_for, names, message):
    with pytest.raises(InputError, match=message):
        frames_for(names)


def test_in_a_folder_of_frames_a_picture_is_found_by_its_name(frames_for, tmp_path):
    (tmp_path / "frames").mkdir()
    for name in ("t_100", "t_200", "t_300"):
        cv2.imwrite(str(tmp_path / "frames" / f"{name}.png"), np.zeros((18, 32, 3), np.uint8))
    video = open_video(tmp_path / "frames")
    assert frames_for(["t_200.png", "t_300.png"], video=video) == [2, 3]
    with pytest.raises(InputError, match=r"t_2\.\w+, which is not in frames"):
        frames_for(["t_200.png", "t_2.png"], video=video)


@pytest.mark.parametrize("write", [as_cvat, as_coco, as_studio, as_csv])
def test_another_picture_size_is_scaled_and_another_shape_refused(rows, write):
    assert rows(write(["a.jpg"], (3840, 2160))) == [[1, *(CENTRAL if write is as_studio else [432, 216, 528, 324])]]
    with pytest.raises(InputError, match=r"pictures of 1080x1920, which is not the shape of video.mp4 \(1920x1080\)"):
        rows(write(["a.jpg"], (1080, 1920)))


def test_a_cvat_project_numbers_each_subsets_tasks_on_end(rows):
    task = "<task><id>{}</id><name>{}</name><source>{}</source><subset>{}</subset><size>50</size>{}</task>"
    half_size = "<original_size><width>3840</width><height>2160</height></original_size>"
    tasks = [
        task.format(1, "first", "a.mp4", "test", ""),
        task.format(2, "second", "b.mp4", "train", "<start_frame>5</start_frame><frame_filter>step=2</frame_filter>"),
        task.format(3, "third", "video.mp4", "train", half_size),
    ]
    box = CVAT_BOX.format('frame="107"')
    tracks = "".join(f'<track id="{id_}" label="a" task_id="{id_}">{box}</track>' for id_ in (1, 2, 3))
    text = f"<annotations><meta><project><tasks>{''.join(tasks)}</tasks></project></meta>{tracks}</annotations>"
    assert rows(text) == [[3, 432, 216, 528, 324]]
    with pytest.raises(InputError, match="'first', 'second' and 'third'"):
        rows(text.replace("video.mp4", "c.mp4"))


def test_cvat_shapes(rows):
    def on_image(shape):
        return rows(f'<annotations><image id="0"><tag label="day"/>{shape}</image></annotations>')

    assert on_image('<ellipse label="a" cx="50" cy="50" rx="20" ry="10" rotation="90"/>') == [[1, 40, 30, 60, 70]]
    assert on_image('<mask label="a" rle="6, 3, 2, 3, 2, 3, 1" left="10" top="20" width="5" height="4"/>') == [
        [1, 11, 21, 14, 24]
    ]
    assert rows.seeds.has_polygon.all()
    for kind in ("polyline", "cuboid", "skeleton"):
        with pytest.raises(InputError, match=f"has a {kind}"):
            on_image(f'<{kind} label="a" points="1,1;5,5"/>')
    with pytest.raises(InputError, match="not a number"):
        on_image(CVAT_BOX.format("").replace("864", "nan"))
    with pytest.raises(InputError, match="Pascal VOC"):
        rows("<annotation/>")


def test_what_cvat_interpolated_is_truth_but_no_seed(rows, tmp_path):
    track = "".join(CVAT_BOX.format(f'frame="{n}" keyframe="{int(n != 1)}" outside="{int(n == 2)}"') for n in range(3))
    assert rows(f'<annotations><track id="0" label="a">{track}</track></annotations>') == [[1, *CENTRAL]]
    assert read_truth(tmp_path / "seed.txt").objects.frames.tolist() == [0, 1]


def test_coco_outlines_masks_and_ids(rows):
    triangle = [864, 432, 1056, 432, 864, 648]
    assert rows(as_coco(["a.jpg"], segmentation=[triangle], attributes={"track_id": 4})) == [[1, *CENTRAL]]
    assert (rows.seeds.polygons[0].ravel().tolist(), rows.seeds.ids.tolist()) == (triangle, [4])
    rows(as_coco(["a.jpg"], segmentation=[[864, 432, 1056, 432, 1056, 648, 864, 648]]))
    assert not rows.seeds.has_polygon.any()
    pixels = np.zeros((9, 16), np.uint8, order="F")
    pixels[2:6, 1:4] = 1
    for counts in (pycocotools.mask.encode(pixels)["counts"].decode(), [11, 4, 5, 4, 5, 4, 111]):
        masked = as_coco(["a.jpg"], (16, 9), bbox=[], segmentation={"size": [9, 16], "counts": counts})
        assert rows(masked) == [[1, 120, 240, 480, 720]]


def test_coco_videos_and_crowds(rows, tmp_path, full_hd):
    document = as_coco(["x.jpg", "y.jpg", "z.jpg"]) | {"videos": [{"id": 1, "name": "b"}, {"id": 2, "name": "video"}]}
    for image, video, frame in zip(document["images"], (1, 2, 2), (0, 30, 60), strict=True):
        image |= {"video_id": video, "frame_id": frame}
    document["annotations"][2]["iscrowd"] = 1
    assert rows(document) == [[30, *CENTRAL]]
    assert read_truth(tmp_path / "seed.txt", open_video=lambda: full_hd).ignored.frames.tolist() == [59]


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"image_id": 9}, "no such image"), ({"category_id": 9}, "no such category"), ({"bbox": [1, 2]}, "not a COCO")],
)
def test_damaged_coco(rows, fields, message):
    with pytest.raises(InputError, match=message):
        rows(as_coco(["a.jpg"], **fields))


def test_label_studio_image_regions(rows):
    result = [
        {"id": "a", "type": "rectangle", "value": PERCENT},
        {"id": "a", "type": "labels", "value": PERCENT | {"labels": ["hen"]}},
        {"id": "a", "type": "choices", "value": PERCENT | {"choices": ["brown"]}},
        {"id": "b", "type": "keypointlabels", "value": {"x": 50, "y": 50, "width": 0.2, "keypointlabels": ["egg"]}},
        {"id": "c", "type": "ellipse", "value": {"x": 50, "y": 50, "radiusX": 5, "radiusY": 10}},
        {"id": "d", "type": "polygon", "value": {"points": [[45, 40], [55, 40], [45, 60]]}},
        {"id": "e", "type": "choices", "value": {"choices": ["sunny"]}},
    ]
    assert rows(as_studio(["a.jpg"], result=result)) == [[1, *CENTRAL], [1, 960, 540, 960, 540], *[[1, *CENTRAL]] * 2]
    assert rows.labels == ["hen", "egg", "object", "object"]
    minimal = {"image": "/data/upload/1/0a1b2c3d-video_9.jpg", "id": 1, "annotation_id": 1}
    assert rows([minimal | {"label": [PERCENT | {"rectanglelabels": ["hen"]}]}]) == [[9, *CENTRAL]]
    with pytest.raises(InputError, match="of the kind brushlabels"):
        rows(as_studio(["a.jpg"], result=[{"type": "brushlabels", "value": {"rle": [0]}}]))


@pytest.mark.parametrize(
    ("key", "data", "frame"),
    [
        ({"time": 101 / 24}, {}, 105),
        ({"time": 100 / 25}, {}, 101),
        ({"time": 101 / 10}, {}, 251),
        ({"time": 101 / 24}, {"fps": 25}, 105),
        ({}, {"fps": 50}, 51),
        ({}, {}, None),
    ],
)
def test_the_rate_that_a_region_was_drawn_at(rows, key, data, frame):
    value = {"labels": ["a"], "sequence": [PERCENT | {"frame": 101} | key]}
    task = {"data": data, "annotations": [{"result": [{"type": "videorectangle", "value": value}]}]}
    if frame:
        assert rows(task) == [[frame, *CENTRAL]]
    else:
        with pytest.raises(InputError, match="does not say at what rate"):
            rows(task)


@pytest.mark.parametrize(
    ("ends", "ids"),
    [
        (["0.9", "1"], [-1, 1]),
        (["1", "1"], [-1, -1]),
        (["0", "1"], [0, 1]),
        (["0.9 1", "0.8 12"], [1, 12]),
        (["0.9", "0.8 3"], [-1, 3]),
    ],
)
def test_a_yolo_line_may_end_in_a_confidence_and_an_id(rows, ends, ids):
    assert rows("".join(f"{YOLO.strip()} {end}\n" for end in ends)) == [[1, *CENTRAL]] * 2
    assert rows.seeds.ids.tolist() == ids


def test_a_yolo_polygon_may_end_on_the_edge(rows):
    assert rows("0 0.5 0.5 0.6 0.5 0.6 1 0.5 1\n") == [[1, 960, 540, 1152, 1080]]


def test_a_number_in_a_lone_yolo_files_name_may_not_be_a_frame(rows):
    with pytest.raises(InputError, match=r"unclear whether seed_2.txt is for frame 2. If so, name it video_2.txt"):
        rows(YOLO, "seed_2.txt")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "\ufeffno\r\n007 \r\n\r\n"),
        ("obj.names", "no\n007"),
        ("data.yaml", "names: [no, 007]"),
        ("data.yaml", "names:\n  1: 007\n  0: no\n"),
    ],
)
def test_class_lists(rows, tmp_path, name, text):
    rows(folder_of(tmp_path / "set", {name: text, "labels/train/1.txt": YOLO + "1" + YOLO[1:]}))
    assert rows.labels == ["no", "007"]


@pytest.mark.parametrize(
    "files",
    [
        {"annotations.xml": as_cvat(["frame_000004.PNG"]), "__MACOSX/._annotations.xml": "\0", "images/a.PNG": "\0"},
        {"annotations/instances_default.json": json.dumps(as_coco(["frame_000004.PNG"])), "README.txt": "Hello"},
        {"obj.names": "a", "train.txt": "a.png", "obj_train_data/frame_000004.txt": YOLO, "notes.json": "{}"},
        {"gt/gt.txt": "5,1,864,432,192,216,1,2,1.0", "gt/labels.txt": "b\na\n"},
    ],
)
def test_a_download_zipped_or_unpacked(rows, tmp_path, files):
    for path in (zip_of(tmp_path / "task.zip", files), folder_of(tmp_path / "task", files)):
        assert (rows(path), rows.labels) == ([[5, *CENTRAL]], ["a"])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.xml": "", "b.json": ""}, "several files that may hold boxes: a.xml and b.json"),
        ({"a.png": ""}, "task.zip has no file of boxes"),
        ({"xl/workbook.xml": ""}, "Save its sheet as CSV"),
        ({"1.txt": YOLO, "2.txt": "to do"}, "2.txt has no YOLO line"),
        ({"1.txt": YOLO * 99}, "holds more than"),
    ],
)
def test_a_zip_that_cannot_be_read(rows, tmp_path, monkeypatch, files, message):
    monkeypatch.setattr("popcat.formats.text.MOST_SEED_FILE_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        rows(zip_of(tmp_path / "task.zip", files))
