import numpy as np
import pytest

from popcat.formats.label_configs import video_config
from popcat.formats.video_regions import TOLERANCE, Keyframes, Player, value_of
from popcat.video.base import Timeline
from tests.clips import ROOT, moving, random_tracks, timeline

VARIABLE = Timeline((640, 480), np.r_[np.arange(150) / 30, 5 + np.arange(150) / 15], 15)


@pytest.mark.parametrize(
    ("video", "rate", "number", "picture"),
    [
        (timeline(300, 25), 25, 100, 99),
        (timeline(300, 25), 24, 100, 103),
        (timeline(300, 30), 24, 100, 123),
        (timeline(3000, 30000 / 1001), 30, 100, 98),
        (timeline(3000, 30000 / 1001), 30, 2000, 1997),
        (VARIABLE, 30, 100, 99),
        (VARIABLE, 30, 300, 224),
    ],
)
def test_the_picture_that_the_editor_was_seen_to_show(video, rate, number, picture):
    assert Player(video, rate).picture_at(np.array([number])).tolist() == [picture]


@pytest.mark.parametrize("video", [timeline(90, 25), timeline(90, 30000 / 1001), timeline(90, 7), VARIABLE])
@pytest.mark.parametrize("rate", [24, 25, 29.97, 60])
def test_the_editor_shows_each_box_where_and_when_it_is(video, rate):
    player = Player(video, rate)
    for _, track in random_tracks(np.random.default_rng(round(rate)), len(video), video.size_wh).by_id():
        keys = Keyframes.of(value_of(track, player), player)
        numbers = np.arange(1, len(player.shown) + 1)
        before = np.searchsorted(keys.numbers, numbers, "right") - 1
        visible = (before >= 0) & (keys.enabled[before] | np.isin(numbers, keys.numbers))
        assert visible.tolist() == np.isin(player.shown, track.frames).tolist()
        drawn = np.column_stack([np.interp(numbers[visible], keys.numbers, side) for side in keys.xyxy.T])
        assert np.abs(drawn - track.xyxy[np.searchsorted(track.frames, player.shown[visible])]).max() < TOLERANCE + 0.01
        played = keys.played()
        assert set(np.intersect1d(played.frames, player.shown)) == set(np.intersect1d(track.frames, player.shown))


def test_a_straight_line_needs_two_keyframes_and_a_drawn_frame_stays_one():
    player, track = Player(timeline(), 25), moving(1, range(10, 60))
    assert [(key["frame"], key["enabled"]) for key in value_of(track, player)["sequence"]] == [(11, True), (60, False)]
    assert [key["frame"] for key in value_of(track, player, [30])["sequence"]] == [11, 31, 60]


def test_a_region_keeps_the_rate_it_was_drawn_at():
    video = timeline(300, 30)
    value = {"framesCount": 240, "duration": 10, "sequence": [{"frame": 100, "x": 0, "y": 0, "width": 5, "height": 5}]}
    assert Keyframes.of(value, Player(video, 30)).drawn().frames.tolist() == [123]


def test_a_turned_box_is_enclosed():
    value = {"sequence": [{"frame": 1, "x": 50, "y": 50, "width": 10, "height": 5, "rotation": 90}]}
    np.testing.assert_allclose(Keyframes.of(value, Player(timeline(), 25)).xyxy, [[296, 240, 320, 304]], atol=1e-6)


def test_the_shipped_label_config_is_the_one_that_connect_uses():
    assert (ROOT / "label_config.xml").read_text() == video_config(["object"])
