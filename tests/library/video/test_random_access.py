"""Frame N is picture N, whichever other frames are read, in every container and codec."""

import zlib
from fractions import Fraction

import cv2
import numpy as np
import pytest

from popcat import open_video
from popcat.video import check_video
from popcat.video.decoder import Decoder
from tests.library.video.files import SIZE, barred, encode, number_on, numbers_in, remux, shifted

COUNT = 70


def x264(parameters):
    return "libx264", {"x264-params": f"keyint=12:scenecut=0:b-adapt=0:{parameters}"}


def x265(parameters):
    quiet = "log-level=none:pools=none:frame-threads=1"
    return "libx265", {"x265-params": f"{quiet}:keyint=12:{parameters}", "preset": "ultrafast"}


CODECS = {
    "h264": (*x264("bframes=3"), "mp4 mov mkv avi ts m2ts mpg flv mxf h264"),
    "h264 without B-frames": (*x264("bframes=0"), "mp4 mkv avi ts mpg asf h264"),
    "h264 open GOP": (*x264("bframes=4:open-gop=1"), "mp4 mkv avi ts mpg flv h264"),
    "h264 intra refresh": (*x264("bframes=0:intra-refresh=1:ref=1"), "mp4 mkv avi ts flv h264"),
    "h264 interlaced": (*x264("bframes=2:tff=1"), "mp4 avi ts"),
    "hevc": (*x265("open-gop=0"), "mp4 ts hevc"),
    "hevc open GOP": (*x265("open-gop=1:bframes=4"), "mp4 mkv ts hevc"),
    "hevc intra refresh": (*x265("intra-refresh=1:bframes=0:ref=1"), "mp4 ts"),
    "mpeg2": ("mpeg2video", {"g": "12", "bf": "2", "qmax": "4"}, "mpg vob ts mxf mkv avi m2v"),
    "mpeg1": ("mpeg1video", {"g": "12", "bf": "2", "qmax": "4"}, "mpg"),
    "mpeg4": ("mpeg4", {"g": "12", "bf": "2", "qmax": "4"}, "mp4 avi mkv ts asf"),
    "wmv": ("wmv2", {"g": "12"}, "wmv"),
    "sorenson": ("flv", {"g": "12"}, "flv"),
    "vp8": ("libvpx", {"g": "12", "deadline": "realtime"}, "webm ogg"),
    "vp9": ("libvpx-vp9", {"g": "24", "cpu-used": "8"}, "webm mp4"),
    "av1": ("libsvtav1", {"g": "24", "preset": "12"}, "mp4 webm"),
    "mjpeg": ("mjpeg", {}, "avi mov"),
    "prores": ("prores", {}, "mov mxf"),
    "ffv1": ("ffv1", {"g": "12"}, "mkv"),
    "uncompressed": ("rawvideo", {}, "avi"),
    "gif": ("gif", {}, "gif"),
}
PIXELS = {"mjpeg": "yuvj420p", "prores": "yuv422p10le", "gif": "rgb8", "rawvideo": "bgr24"}


def made(folder, kind, suffix, **extras):
    codec, options, _ = CODECS[kind]
    return encode(folder / f"made.{suffix}", COUNT, codec, options, pixels=PIXELS.get(codec, "yuv420p"), **extras)


def assert_reads(path, numbers=range(COUNT), rate=25):
    video, random = open_video(path), np.random.default_rng(zlib.crc32(path.name.encode()))
    played = [picture for _, picture in video.frames()]
    assert [number_on(picture) for picture in played] == list(numbers)
    np.testing.assert_allclose(np.diff(video.times), 1 / rate, atol=1.1e-3)
    assert video.fps == pytest.approx(rate, rel=1e-3)
    assert check_video(video) == []
    # Those around a keyframe are where decoders differ.
    alone = [[index] for index in (0, 11, 12, 13, 23, 24, len(video) - 1, *random.integers(len(video), size=4))]
    for wanted in alone + [random.choice(len(video), count, replace=False) for count in (2, 4, 15)]:
        for index, picture in video.frames(wanted):
            assert np.array_equal(picture, played[index]), f"frame {index} of {sorted(wanted)}"


@pytest.mark.parametrize(("kind", "suffix"), [(kind, suffix) for kind in CODECS for suffix in CODECS[kind][2].split()])
def test_any_frames_are_the_ones_that_playing_gives(tmp_path, kind, suffix):
    assert_reads(made(tmp_path, kind, suffix))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts", "mpg", "flv", "mxf", "h264"])
def test_a_late_frame_is_read_without_decoding_the_early_ones(tmp_path, monkeypatch, suffix):
    video, rows, start_at = open_video(made(tmp_path, "h264", suffix)), [], Decoder.pictures_from
    monkeypatch.setattr(Decoder, "pictures_from", lambda self, row: rows.append(row) or start_at(self, row))
    assert numbers_in(video, [65]) == [65] and rows == [60]


@pytest.mark.parametrize(("kind", "suffix"), [("h264", "h264"), ("hevc", "hevc"), ("mpeg2", "m2v"), ("h264", "mpg")])
def test_a_stream_without_timestamps_has_the_rate_that_it_states(tmp_path, kind, suffix):
    assert_reads(made(tmp_path, kind, suffix, rate=Fraction(30000, 1001)), rate=30000 / 1001)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_raw_stream_wrapped_with_times_in_the_order_of_storage(tmp_path, suffix):
    def in_stored_order(row, packet):
        packet.pts = packet.dts = row * packet.duration
        return packet

    assert_reads(remux(made(tmp_path, "h264", "mp4"), tmp_path / f"a.{suffix}", in_stored_order))


@pytest.mark.parametrize("kind", ["h264", "mpeg4", "hevc"])
def test_a_file_that_calls_every_packet_a_keyframe(tmp_path, kind):
    def as_keyframe(_, packet):
        packet.is_keyframe = True
        return packet

    assert_reads(remux(made(tmp_path, kind, "mp4"), tmp_path / "a.mp4", as_keyframe))


@pytest.mark.parametrize("kind", ["h264", "h264 open GOP", "h264 without B-frames", "hevc open GOP"])
@pytest.mark.parametrize("suffix", ["ts", "mkv", "raw"])
def test_a_recording_that_starts_between_keyframes_has_the_frames_that_decode(tmp_path, kind, suffix):
    path = tmp_path / f"a.{kind[:4] if suffix == 'raw' else suffix}"
    assert_reads(remux(made(tmp_path, kind, "ts"), path, lambda row, p: p if row > 2 else None), range(12, COUNT))


@pytest.mark.parametrize("kind", ["h264", "h264 without B-frames"])
@pytest.mark.parametrize(
    ("suffix", "seconds"), [("mkv", -0.4), ("ts", -0.4), ("ts", 2**33 / 90_000 - 1), ("mpg", 2**33 / 90_000 - 1)]
)
def test_a_clock_that_starts_below_zero_or_wraps_loses_nothing(tmp_path, kind, suffix, seconds):
    path = tmp_path / f"a.{suffix}"
    source = made(tmp_path, kind, "mp4" if suffix == "mkv" else "ts")
    assert_reads(remux(source, path, shifted(seconds), {"avoid_negative_ts": "disabled"}))


def test_pictures_before_zero_keep_the_others_on_the_browsers_clock_and_call_for_converting(tmp_path):
    source = made(tmp_path, "h264", "mp4")
    video = open_video(remux(source, tmp_path / "a.mkv", shifted(-0.4), {"avoid_negative_ts": "disabled"}))
    assert video.times[10] == pytest.approx(0) and not video.plays_in_browser


@pytest.mark.parametrize(("name", "writer"), [("MJPG.avi", cv2.CAP_OPENCV_MJPEG), ("XVID.avi", 0), ("mp4v.mp4", 0)])
def test_what_opencv_writes(tmp_path, name, writer):
    file = cv2.VideoWriter(str(tmp_path / name), writer, cv2.VideoWriter.fourcc(*name[:4]), 25, SIZE)
    for number in range(COUNT):
        file.write(barred(number))
    file.release()
    assert_reads(tmp_path / name)


def test_an_avi_without_its_index(tmp_path):
    path = made(tmp_path, "mpeg4", "avi")
    path.write_bytes(path.read_bytes().rpartition(b"idx1")[0])
    assert_reads(path)


def test_frames_that_an_edit_list_hides_are_left_out_as_in_a_browser(tmp_path):
    assert_reads(remux(made(tmp_path, "h264", "mp4"), tmp_path / "a.mp4", shifted(-0.2)), range(5, COUNT))


@pytest.mark.parametrize("seconds", [0, 5000])
def test_joined_recordings_play_one_after_the_other(tmp_path, seconds):
    first = made(tmp_path, "h264", "ts")
    second = remux(first, tmp_path / "second.ts", shifted(seconds))
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert_reads(tmp_path / "a.ts", [*range(COUNT), *range(COUNT)])
