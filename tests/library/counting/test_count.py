"""Counts of whole runs, and of runs cut into consecutive files."""

import csv
from itertools import pairwise

import cv2
import numpy as np
import pytest

import popcat
from popcat import Tracks
from popcat.core import boxes
from popcat.formats import mot
from popcat.runs.folder import Report, VideoFacts, write_report
from tests.clips import Clip, moving, numbered_video

LINE, ZONE = (0, 240, 640, 240), (100, 150, 540, 330)


def run_of(folder, tracks, frames, *, video=None, width=640):
    """A run at 25 frames a second whose video is gone."""
    folder.mkdir(parents=True)
    facts = VideoFacts(path=video or folder.with_suffix(".mp4"), width=width, height=480, frames=frames, fps=25)
    mot.write_tracks(folder / "tracks.txt", tracks)
    write_report(folder, Report(video=facts, class_names=list(tracks.class_names)))
    return folder


def cut(folder, tracks, bounds, random):
    """A run for each part, with ids of its own."""
    runs = []
    for number, (start, stop) in enumerate(pairwise(bounds), 1):
        part = tracks[(tracks.frames >= start) & (tracks.frames < stop)]
        part = part.changed(frames=part.frames - start, ids=random.permutation(100)[part.ids] + 1)
        runs.append(run_of(folder / f"part-{number}", part, stop - start))
    return runs


def traffic(random, frames):
    """Objects in lanes that come and go, tremble, turn back, and are sometimes missing for a few frames."""
    parts = []
    for lane in range(10):
        life = np.arange(random.integers(frames // 4), frames - random.integers(frames // 4))
        ys = 240 + random.uniform(5, 150) * np.sin(life / random.uniform(25, 60) + random.uniform(0, 7))
        centres = np.column_stack([np.full(len(life), 30 + 62 * lane), ys]) + random.normal(0, 1, (len(life), 2))
        xyxy = boxes.from_centres(centres, random.uniform(25, 35, 2))
        track = Tracks.of(xyxy, frames=life, ids=lane, classes=random.integers(2), class_names=("a", "b"))
        parts.append(track[~np.isin(life, random.integers(frames) + np.arange(3))])
    return Tracks.concat(parts)


def facts(counts):
    """All that does not depend on where the files end."""
    return (
        sorted((round(c.total_seconds, 2), c.class_name, c.direction) for c in counts.crossings),
        sorted(
            (round(v.total_seconds, 2), v.class_name, round(v.dwell_seconds, 2), v.inside_at_start, v.inside_at_end)
            for v in counts.visits
        ),
        len(counts.objects),
    )


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize("seed", range(25))
def test_any_cut_of_a_run_adds_up_to_the_whole(tmp_path, seed):
    random = np.random.default_rng(seed)
    tracks = traffic(random, 200)
    whole = popcat.count(run_of(tmp_path / "whole", tracks, 200), line=LINE, zone=ZONE)
    # Cuts at crossings are the hardest, and the one after makes a file of a single frame.
    at_crossing = random.choice([crossing.frame - 1 for crossing in whole.crossings])
    bounds = sorted({0, 200, at_crossing, at_crossing + 1, *random.integers(1, 200, random.integers(5))})
    parts = popcat.count(cut(tmp_path, tracks, bounds, random), line=LINE, zone=ZONE)
    assert facts(parts) == facts(whole) and len(whole.objects) == 10 and whole.visits


def test_a_conveyor_cut_on_any_frame_adds_up(clip, tmp_path):
    random, shapes = np.random.default_rng(0), {"line": (160, 0, 160, 192), "zone": (100, 0, 200, 192)}
    whole = popcat.count(run_of(tmp_path / "whole", clip.truth, 45), **shapes)
    sides = [boxes.centres(track.xyxy)[[0, -1], 0] >= 160 for _, track in clip.truth.by_id()]
    assert len(whole.crossings) == sum(first != last for first, last in sides) > 0
    for frame in range(1, 45):
        assert facts(popcat.count(cut(tmp_path / str(frame), clip.truth, [0, frame, 45], random), **shapes)) == facts(
            whole
        )


def test_the_tables(tmp_path):
    down = moving(7, range(100), start=(200, 41), step=(0, 4), name="=egg")
    up = moving(8, range(100), start=(400, 300), step=(0, -2), name="ねこ")
    runs = cut(tmp_path, Tracks.concat([down, up]), [0, 50, 100], np.random.default_rng(0))
    popcat.count(runs, tmp_path / "out", line=LINE, zone=ZONE)
    crossings, visits = table(tmp_path / "out" / "crossings.csv"), table(tmp_path / "out" / "visits.csv")
    second_run = popcat.read_run(runs[1], with_polygons=False).tracks
    assert int(crossings[1]["id"]) == second_run.ids[second_run.classes == 0][0]
    assert [[cell for column, cell in row.items() if column != "id"] for row in crossings + visits] == [
        ["part-1.mp4", "32", "1.24", "1.24", "ねこ", "up"],
        ["part-2.mp4", "1", "0.0", "2.0", "'=egg", "down"],
        ["part-1.mp4", "1", "0.0", "0.0", "ねこ", "3.04", "True", "False"],
        ["part-1.mp4", "29", "1.12", "1.12", "'=egg", "1.8", "False", "False"],
    ]
    assert (tmp_path / "out" / "summary.csv").read_text("utf-8-sig").splitlines() == [
        "video,class,objects,down,up,entries,visits,dwell_seconds",
        "part-1.mp4,'=egg,1,0,0,1,1,1.8",
        "part-1.mp4,ねこ,1,0,1,0,1,3.04",
        "part-2.mp4,'=egg,0,1,0,0,0,0",
        "part-2.mp4,ねこ,0,0,0,0,0,0",
    ]


def test_unrelated_videos_are_not_joined(tmp_path):
    def still(name, y):
        rows = Tracks.concat(moving(i, range(10), start=(100 * i, y), step=(0, 0)) for i in (1, 2, 3))
        return run_of(tmp_path / name, rows, 10)

    above, near, below, progress = still("a", 238), still("b", 241), still("c", 255), popcat.Progress()
    apart = popcat.count([above, below], line=LINE, zone=ZONE, progress=progress)
    assert not apart.crossings and len(apart.objects) == 6 and apart.totals()["object"]["entries"] == 0
    assert "c.mp4 does not carry on from a.mp4: counted apart from it." in progress.notes
    assert [len(popcat.count([above, near], line=LINE, separate=s).objects) for s in (False, True)] == [3, 6]


def test_an_object_that_was_long_out_of_view_crosses_nothing(tmp_path):
    tracks = Tracks.concat([moving(1, range(5), start=(50, 400)), moving(1, range(90, 95), start=(50, 50))])
    assert popcat.count(run_of(tmp_path / "run", tracks, 100), line=LINE).crossings == []


def test_a_folder_of_runs_and_the_shells_order_go_by_number(tmp_path):
    tracks = moving(1, range(120), start=(200, 1), step=(0, 4))
    runs = cut(tmp_path, tracks, range(0, 121, 10), np.random.default_rng(0))
    (tmp_path / "index.html").touch()
    for given in (tmp_path, sorted(tmp_path.iterdir()), [*runs, runs[0]]):
        counts = popcat.count(given, line=LINE)
        assert counts.videos == [f"part-{number}.mp4" for number in range(1, 13)]
        assert [(c.video, c.frame, c.total_seconds) for c in counts.crossings] == [("part-7.mp4", 1, 2.4)]


def test_runs_of_parts_of_one_video_keep_its_frame_numbers(tmp_path):
    tracks, video = moving(1, range(120), start=(200, 1), step=(0, 4)), tmp_path / "video.mp4"
    runs = [run_of(tmp_path / name, rows, 200, video=video) for name, rows in (("a", tracks[:60]), ("b", tracks[60:]))]
    counts = popcat.count(runs, line=LINE)
    assert [(c.video, c.frame, c.seconds) for c in counts.crossings] == [("b", 61, 2.4)] and len(counts.objects) == 1


def test_times_are_the_videos_own_and_the_line_is_drawn(tmp_path):
    numbered_video(tmp_path / "video.mp4", count=6, times=[0, 40, 80, 900, 940, 980])
    run = Clip(tmp_path, moving(1, range(6), start=(20, 30), step=(10, 0), size=(8, 8))).as_run(tmp_path / "run")
    counts = popcat.count(run, tmp_path / "out", line=(48, 0, 48, 64))
    assert [(crossing.frame, crossing.seconds) for crossing in counts.crossings] == [(4, 0.9)]
    red = cv2.imread(str(tmp_path / "out" / "count.jpg"))[40, :, 2]
    assert red[48] > 150 and red[70] < 50


def test_a_run_with_no_objects(tmp_path):
    counts = popcat.count(run_of(tmp_path / "run", Tracks.of(), 10), tmp_path / "out", line=LINE)
    assert counts.totals() == {"object": {"objects": 0, "down": 0, "up": 0}}


def test_only_an_earlier_count_is_replaced(tmp_path):
    run, out = run_of(tmp_path / "run", moving(1, range(5)), 5), tmp_path / "out"
    popcat.count(run, out, line=LINE)
    popcat.count(run, out, zone=ZONE)
    assert sorted(path.name for path in out.iterdir()) == ["count.json", "summary.csv", "visits.csv"]
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(popcat.InputError, match="would overwrite"):
        popcat.count(run, tmp_path, line=LINE)


def test_videos_of_two_sizes_are_refused(tmp_path):
    runs = [run_of(tmp_path / str(width), moving(1, range(5)), 5, width=width) for width in (640, 800)]
    with pytest.raises(popcat.InputError, match=r"800\.mp4 is 800x480"):
        popcat.count(runs, line=LINE)
