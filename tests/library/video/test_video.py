import os
import subprocess
import sys
from fractions import Fraction

import cv2
import numpy as np
import pytest

from popcat import InputError, open_video
from popcat.video import base
from popcat.video.write import write_video
from tests.clips import number_in, numbered_video

FILES = {
    "h264.mp4": {},
    "h264.mov": {},
    "h264.mkv": {},
    "h264.avi": {},
    "h264.ts": {},
    "hevc.mp4": {"codec": "libx265", "options": {"x265-params": "log-level=none"}},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "av1.mp4": {"codec": "libsvtav1"},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"qmax": "2"}},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "odd.mkv": {"size": (97, 65), "pixels": "yuv444p"},
    "grey.mkv": {"codec": "ffv1", "pixels": "gray"},
    "ten-bit.mp4": {"pixels": "yuv420p10le"},
    "sound.mp4": {"audio": True},
    "sound.mkv": {"audio": True},
    "late.mp4": {"times": range(5000, 5480, 40)},
    "late.mkv": {"times": range(5000, 5480, 40)},
    "variable.mp4": {"times": [0, 33, 66, 100, 133, 166, 233, 300, 366, 433, 500, 566]},
    "one.mp4": {"count": 1},
    "café au lait: 100%d.mp4": {},
}


@pytest.mark.parametrize("name", FILES)
def test_every_frame_is_read_in_order(tmp_path, name):
    options = FILES[name]
    video = open_video(numbered_video(tmp_path / name, **options))
    count = options.get("count", 12)
    assert (len(video), video.size_wh) == (count, options.get("size", (96, 64)))
    assert [number_in(picture) for _, picture in video.frames()] == list(range(count))
    assert [(i, number_in(p)) for i, p in video.frames([count - 1], (48, 32))] == [(count - 1, count - 1)]
    if "times" in options:
        np.testing.assert_allclose(np.diff(video.times), np.diff(options["times"]) / 1000, atol=1e-3)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_tags_that_are_not_utf_8_do_no_harm(tmp_path, name):
    path = numbered_video(tmp_path / name)
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Café".encode("cp1252")))
    assert [number_in(picture) for _, picture in open_video(path).frames()] == list(range(12))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_seeking_finds_the_same_pictures_as_playing(tmp_path, name):
    video = open_video(numbered_video(tmp_path / name, count=29, options={"g": "5", "bf": "2"}))
    random = np.random.default_rng(0)
    for _ in range(10):
        wanted = sorted(random.choice(29, 3, replace=False).tolist())
        assert [number_in(picture) for _, picture in video.frames(wanted)] == wanted


@pytest.mark.parametrize(
    ("degrees", "size", "corner"), [(-90, (64, 96), (0, -1)), (90, (64, 96), (-1, 0)), (180, (96, 64), (-1, -1))]
)
def test_a_rotation_tag_is_applied(tmp_path, degrees, size, corner):
    video = open_video(numbered_video(tmp_path / "phone.mp4", rotation=degrees))
    _, picture = next(video.frames())
    assert video.size_wh == picture.shape[1::-1] == size
    assert picture[corner].min() > 200 and picture[0, 0].max() < 100


def test_non_square_pixels_are_shown_as_a_browser_shows_them(tmp_path):
    video = open_video(numbered_video(tmp_path / "wide.mp4", aspect=Fraction(4, 3)))
    assert video.size_wh == next(video.frames())[1].shape[1::-1] == (128, 64)


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"f{number}.PNG"), np.full((8, 8, 3), 20 + 8 * number, np.uint8))
    (tmp_path / "._f1.png").write_text("left by macOS")
    assert [number_in(picture) for _, picture in open_video(tmp_path).frames()] == [1, 2, 10]


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("b.mp4", {"movflags": "+faststart"}), ("c.mkv", {}), ("d.avi", {})]
)
def test_a_truncated_file_is_refused(tmp_path, name, options):
    path = numbered_video(
        tmp_path / name, count=29, size=(640, 480), codec="mpeg4", options={"g": "1"}, container_options=options
    )
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(InputError, match="truncated"):
        open_video(path)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "hello",
        "ffconcat version 1.0\nfile real.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.mp4\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["video.mp4", "video.m3u8"])
def test_text_and_playlists_are_not_videos(tmp_path, name, text):
    numbered_video(tmp_path / "real.mp4")
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="not a video"):
        open_video(tmp_path / name)


@pytest.mark.parametrize(("limit", "message"), [("MOST_FRAMES", "more than 10 frames"), ("MOST_PIXELS", "96x64")])
def test_limits(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(base, limit, 10)
    with pytest.raises(InputError, match=message):
        open_video(numbered_video(tmp_path / "a.mp4"))


def test_written_video_plays_in_a_browser_and_keeps_its_times(tmp_path):
    times = [0, 0.04, 0.2, 0.24]
    write_video(tmp_path / "a.mp4", (np.full((33, 47, 3), 20 + 8 * n, np.uint8) for n in range(4)), 25, times)
    video = open_video(tmp_path / "a.mp4")
    assert video.plays_in_browser and [number_in(picture) for _, picture in video.frames()] == [0, 1, 2, 3]
    np.testing.assert_allclose(video.times, times, atol=1e-3)


def test_two_pictures_with_the_same_time_are_both_written(tmp_path):
    pictures = (np.full((32, 48, 3), 20 + 8 * n, np.uint8) for n in range(4))
    write_video(tmp_path / "a.mp4", pictures, 25, [0, 0.04, 0.04, 0.08])
    assert [number_in(picture) for _, picture in open_video(tmp_path / "a.mp4").frames()] == [0, 1, 2, 3]


def test_writing_does_not_take_memory_for_every_frame(tmp_path):
    script = """
import pathlib, psutil, sys
from popcat.synthetic.conveyor import Conveyor, _Scene
from popcat.video.write import write_video
used = []
def pictures():
    for picture in _Scene(Conveyor(300, (1280, 720), 8)).pictures([]):
        used.append(psutil.Process().memory_info().rss)
        yield picture
write_video(pathlib.Path(sys.argv[1]), pictures(), 30)
print((used[-1] - used[99]) / 200 / (1280 * 720 * 3))"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "a.mp4"], capture_output=True, check=True)
    assert float(done.stdout) < 0.3
