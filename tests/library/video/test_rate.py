"""The editor's rate and length, from an open video and from a header."""

import io
from fractions import Fraction

import numpy as np
import pytest

from popcat import InputError, open_video
from popcat.formats.video_regions import Keyframes, Player, rate_of, value_of
from popcat.video import Header, read_header
from popcat.video.base import Timeline
from tests.clips import moving
from tests.library.video.files import encode, remux, shifted

STALLED = [40 * number + 1200 * (number >= 30) for number in range(60)]
JITTERED = np.cumsum(np.random.default_rng(0).integers(20, 60, 60)).tolist()


def timed(times, last=0.04):
    return Timeline((64, 48), np.array(times, float), times[-1] + last)


@pytest.mark.parametrize("rate", [1, 7, 23.976, 25, 29.97, 59.94, 120, 240])
@pytest.mark.parametrize("start", [0, 0.012, 0.08])
def test_a_steady_video_has_its_own_rate(rate, start):
    assert rate_of(timed(start + np.arange(500) / rate, 1 / rate)) == rate


@pytest.mark.parametrize("seed", range(40))
def test_the_editor_shows_every_picture_of_a_variable_rate(seed):
    random = np.random.default_rng(seed)
    steps = [random.uniform(0.008, 0.08, 200), random.choice([1 / 30, 1 / 15, 1], 200, p=[0.8, 0.18, 0.02])][seed % 2]
    video = timed(np.cumsum(np.r_[0, steps]).round(3 + seed % 4))
    assert set(Player(video, rate_of(video)).shown) == set(range(len(video)))
    assert rate_of(video) <= 1.4 / steps.min()


def test_a_stall_keeps_the_usual_rate():
    assert rate_of(timed(np.array(STALLED) / 1000)) == 25


def test_a_burst_does_not_make_the_rate_absurd():
    assert rate_of(timed([0, 0.04, 0.0401, 0.0402, 0.08])) <= 240


def test_a_time_lapse_is_not_given_a_rate_that_the_editor_would_invert():
    assert rate_of(timed(np.arange(20) * 4.0, 4)) == 1


def test_a_region_drawn_at_the_mean_rate_keeps_its_pictures():
    video = timed(np.array(STALLED) / 1000)
    value = {"framesCount": 60, "duration": 3.6, "sequence": [{"frame": 55, "x": 0, "y": 0, "width": 5, "height": 5}]}
    assert Keyframes.of(value, Player(video, rate_of(video))).drawn().frames.tolist() == [51]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_the_last_picture_stays_up_while_the_sound_plays(tmp_path, suffix):
    video = open_video(encode(tmp_path / f"a.{suffix}", 50, sound=3))
    player = Player(video, rate_of(video))
    assert (len(video), video.fps, player.shown.tolist()) == (50, pytest.approx(25), [*range(50), *[49] * 25])
    value = value_of(moving(1, range(50)), player)
    assert value["framesCount"] == value["sequence"][-1]["frame"] == 75
    value["sequence"] = [value["sequence"][0] | {"frame": 53}]
    assert Keyframes.of(value, player).drawn().frames.tolist() == [49]


class Counted(io.BytesIO):
    bytes_read = 0

    def read(self, count):
        self.bytes_read += len(data := super().read(count))
        return data


@pytest.mark.parametrize(
    "extras",
    [
        {},
        {"rate": Fraction(30000, 1001)},
        {"times": STALLED},
        {"times": JITTERED},
        {"times": JITTERED, "sound": 4},
        {"times": JITTERED, "codec": "libvpx-vp9"},
        {"times": JITTERED, "codec": "mpeg4", "options": {"bf": "2"}},
        {"times": JITTERED, "codec": "libsvtav1"},
        {"muxer": {"movflags": "+faststart"}},
    ],
)
def test_an_mp4s_header_tells_what_opening_it_does(tmp_path, extras):
    whole = encode(tmp_path / "a.mp4", **extras)
    for path in (whole, remux(whole, tmp_path / "cut.mp4", shifted(-0.2))) if "codec" not in extras else (whole,):
        video = open_video(path)
        with path.open("rb") as file:
            assert read_header(file, path.name) == Header(rate_of(video), video.plays_in_browser, is_exact=True)


@pytest.mark.parametrize(
    ("name", "muxer", "plays"),
    [
        ("a.mp4", {}, True),
        ("a.mp4", {"movflags": "+faststart"}, True),
        ("a.mov", {}, False),
        ("a.mkv", {}, True),
        ("a.avi", {}, False),
    ],
)
def test_a_header_takes_a_small_part_of_the_file(tmp_path, name, muxer, plays):
    noise = list(np.random.default_rng(0).integers(0, 256, (200, 96, 128, 3), np.uint8))
    path = encode(tmp_path / name, noise, options={"preset": "ultrafast", "crf": "1"}, muxer=muxer)
    file = Counted(path.read_bytes())
    header = read_header(file, name)
    assert (header.rate, header.plays_in_browser) == (25, plays)
    assert file.bytes_read < 300_000 < path.stat().st_size / 10


@pytest.mark.parametrize("flags", ["frag_keyframe", "frag_keyframe+empty_moov", "frag_keyframe+dash+global_sidx"])
def test_a_fragmented_mp4s_header_gives_the_nominal_rate(tmp_path, flags):
    path = encode(tmp_path / "a.mp4", options={"g": "10"}, muxer={"movflags": flags})
    assert read_header(io.BytesIO(path.read_bytes()), "a.mp4") == Header(25, True, is_exact=False)


@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"#EXTM3U\n#EXTINF:1,\nreal.mp4\n"])
def test_a_header_that_is_no_videos_is_refused(content):
    with pytest.raises(InputError, match=r"a\.mp4 is not a video"):
        read_header(io.BytesIO(content), "a.mp4")
