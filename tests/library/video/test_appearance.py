"""Pictures are turned and coloured as Chromium shows them."""

import base64
import shutil
from fractions import Fraction

import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from benchmarks.browser import QUIET
from popcat import open_video
from popcat.formats.video_regions import Player, rate_of
from popcat.video.write import write_video
from tests.library.video.files import encode, number_on, numbers_in, remux, shifted

COLOURS = np.array([[(40, 60, 200), (50, 190, 40)], [(200, 70, 50), (90, 90, 90)]], np.uint8)
SHOW = """async ([data, seconds]) => {
    const video = document.createElement("video"), canvas = document.createElement("canvas"), pictures = [];
    const event = name => new Promise((done, fail) => { video["on" + name] = done; video.onerror = fail; });
    video.src = URL.createObjectURL(await (await fetch("data:video/mp4;base64," + data)).blob());
    await event("loadeddata");
    [canvas.width, canvas.height] = [video.videoWidth, video.videoHeight];
    for (const second of seconds) {
        const drawn = new Promise(done => video.requestVideoFrameCallback(done) && setTimeout(done, 500));
        video.currentTime = second;
        await event("seeked");
        await drawn;
        canvas.getContext("2d").drawImage(video, 0, 0);
        pictures.push(canvas.toDataURL().split(",")[1]);
    }
    return pictures;
}"""


def quarters(height=96):
    return [cv2.resize(COLOURS, (128, height), interpolation=cv2.INTER_NEAREST)] * 2


def colours_of(picture):
    height, width = picture.shape[:2]
    return picture[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


def first_picture(path):
    return next(open_video(path).frames())[1]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_display_matrix_turns_and_mirrors(tmp_path, suffix, degrees, mirrored):
    picture = first_picture(encode(tmp_path / f"a.{suffix}", quarters(), turn=(degrees, mirrored)))
    expected = np.rot90(quarters()[0], degrees // 90)[:, :: -1 if mirrored else 1]
    assert picture.shape == expected.shape
    np.testing.assert_allclose(colours_of(picture), colours_of(expected), atol=6)


@pytest.mark.parametrize("height", [96, 720])
def test_written_video_keeps_its_colours(tmp_path, height):
    write_video(tmp_path / "a.mp4", quarters(height), 25)
    np.testing.assert_allclose(colours_of(first_picture(tmp_path / "a.mp4")), COLOURS, atol=6)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()

        def show(path, seconds):
            pictures = page.evaluate(SHOW, [base64.b64encode(path.read_bytes()).decode(), seconds])
            return [cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), cv2.IMREAD_COLOR) for png in pictures]

        yield show


def test_turns_and_colours_are_chromiums(tmp_path, chromium):
    bt709 = {"colorspace": 1, "color_primaries": 1, "color_trc": 1}
    paths = [
        encode(tmp_path / "small.mp4", quarters()),
        encode(tmp_path / "tall.mp4", quarters(720)),
        encode(tmp_path / "tall-vp8.webm", quarters(720), "libvpx"),
        encode(tmp_path / "tall-vp9.webm", quarters(720), "libvpx-vp9"),
        encode(tmp_path / "tagged.mp4", quarters(), tags=bt709 | {"color_range": 1}),
        encode(tmp_path / "full.mp4", quarters(), tags=bt709 | {"color_range": 2}),
        encode(tmp_path / "mirrored.mkv", quarters(), turn=(0, True)),
        encode(tmp_path / "narrow.mp4", quarters(), turn=(90, True), tags={"sample_aspect_ratio": Fraction(3, 4)}),
        tmp_path / "written.mp4",
    ]
    write_video(paths[-1], quarters(720), 25)
    for path in paths:
        ours, (theirs,) = first_picture(path), chromium(path, [0.042])
        assert ours.shape == theirs.shape, path.name
        np.testing.assert_allclose(colours_of(ours), colours_of(theirs), atol=8, err_msg=path.name)


def test_the_editors_frames_show_chromiums_pictures(tmp_path, chromium):
    steady = encode(tmp_path / "steady.mp4", 30, options={"g": "10"})
    for path in (
        encode(tmp_path / "variable.mp4", 30, times=np.cumsum(np.random.default_rng(0).integers(20, 60, 30))),
        encode(tmp_path / "sound.mkv", 30, sound=2),
        remux(steady, tmp_path / "early.mp4", shifted(-0.2)),
        remux(steady, tmp_path / "late.mkv", shifted(0.5)),
    ):
        video = open_video(path)
        player, numbers = Player(video, rate_of(video)), numbers_in(video)
        steps = np.linspace(len(player.shown) - 3, 3, 4).astype(int)
        seconds = (np.round(steps / player.rate / 0.002) + 1) * 0.002  # As the editor seeks.
        shown = [number_on(picture) for picture in chromium(path, seconds.tolist())]
        assert shown == [numbers[index] for index in player.shown[steps]], path.name
