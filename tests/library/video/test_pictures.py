"""Folders of pictures, TIFF stacks, and the contrast of deep pictures."""

import os

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from popcat import InputError, open_video
from tests.library.video.files import barred, encode, numbers_in

HUGE = {"imagej": True, "truncate": True}  # As ImageJ saves over 4 GB: only the first page is listed.


def grey(number):
    return barred(number)[..., 0]


def fading(dtype, dark, bright):
    """A small spot on a dark ground, at full, half and no brightness, with one hot pixel."""
    pictures = np.full((3, 64, 64), dark, dtype)
    pictures[0, 30:34, 30:34], pictures[1, 30:34, 30:34] = bright, (dark + bright) / 2
    pictures[:, 5, 5] = np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else np.nan
    return pictures


def assert_one_stretch(video):
    pictures = [picture for _, picture in video.frames()]
    assert {(picture.dtype.name, picture.shape) for picture in pictures} == {("uint8", (64, 64, 3))}
    np.testing.assert_allclose([picture[31, 31, 0] for picture in pictures], [255, 128, 0], atol=3)
    assert np.array_equal(next(open_video(video.path).frames([1]))[1], pictures[1])


@pytest.mark.parametrize(
    ("dtype", "dark", "bright"),
    [("u2", 200, 4000), ("u2", 20, 120), ("i2", -500, 900), ("u4", 10, 100_000), ("f4", 0, 0.001), ("f8", -3, 3e4)],
)
@pytest.mark.parametrize("as_stack", [False, True])
def test_deep_tiffs_get_one_stretch(tmp_path, dtype, dark, bright, as_stack):
    pictures = fading(dtype, dark, bright)
    if as_stack:
        tifffile.imwrite(tmp_path / "a.tif", pictures, photometric="minisblack", compression="lzw")
    else:
        for number, picture in enumerate(pictures):
            tifffile.imwrite(tmp_path / f"{number}.tif", picture)
    assert_one_stretch(open_video(tmp_path / "a.tif" if as_stack else tmp_path))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_deep_pngs_get_one_stretch(tmp_path, channels):
    for number, picture in enumerate(fading("u2", 20, 120)):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.dstack([picture] * channels))
    assert_one_stretch(open_video(tmp_path))


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mkv", "ffv1", "gray16le"),
        ("a.avi", "ffv1", "gray12le"),
        ("a.mkv", "ffv1", "gbrp16le"),
        ("a.mkv", "ffv1", "yuv444p16le"),
        ("a.mov", "png", "gray16be"),
    ],
)
def test_deep_video_gets_one_stretch(tmp_path, name, codec, pixels):
    pictures = list(fading("u2", 320, 3520))
    assert_one_stretch(open_video(encode(tmp_path / name, pictures, codec, pixels=pixels, given="gray16le")))


@pytest.mark.parametrize(
    ("name", "codec", "pixels"), [("a.mov", "prores", "yuv422p10le"), ("a.mp4", "libx264", "gray10le")]
)
def test_ten_bit_footage_and_what_a_browser_plays_are_not_stretched(tmp_path, name, codec, pixels):
    pictures = [cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) for picture in fading("u1", 60, 120)]
    _, picture = next(open_video(encode(tmp_path / name, pictures, codec, pixels=pixels)).frames())
    assert picture[50, 50, 0] == pytest.approx(60, abs=10)


@pytest.mark.parametrize("value", [0, 700, np.nan])
def test_a_blank_deep_video_is_black(tmp_path, value):
    tifffile.imwrite(tmp_path / "a.tif", np.full((2, 16, 16), value, "f4"))
    assert [picture.max() for _, picture in open_video(tmp_path / "a.tif").frames()] == [0, 0]


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"bigtiff": True}, {"byteorder": ">"}, HUGE])
@pytest.mark.parametrize("draw", [grey, barred])
def test_a_tiffs_pages_are_frames(tmp_path, options, draw):
    tifffile.imwrite(tmp_path / "a.tif", np.array([draw(number) for number in range(8)]), **options)
    video = open_video(tmp_path / "a.tif")
    assert numbers_in(video) == numbers_in(open_video(tmp_path)) == list(range(8)) and numbers_in(video, [6, 2]) == [
        2,
        6,
    ]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "CMYK"])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_every_kind_of_page_looks_as_in_a_picture_viewer(tmp_path, mode, compression):
    pages = [Image.fromarray(barred(number)).convert(mode) for number in range(2)]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:], compression=compression)
    _, picture = next(open_video(tmp_path / "a.tif").frames([1]))
    np.testing.assert_allclose(picture[..., ::-1], np.array(pages[1].convert("RGB")), atol=1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_opencv_turns_it(tmp_path, orientation):
    tifffile.imwrite(tmp_path / "a.tif", barred(3)[:, :96], extratags=[(274, "H", 1, orientation, True)])
    assert np.array_equal(next(open_video(tmp_path).frames())[1], cv2.imread(str(tmp_path / "a.tif")))


def test_stacks_in_a_folder_follow_one_another_without_their_thumbnails(tmp_path):
    for part in range(2):
        with tifffile.TiffWriter(tmp_path / f"part{part}.tif") as file:
            for number in range(3):
                file.write(grey(3 * part + number))
            file.write(grey(0)[::8, ::8], subfiletype=1)
    assert numbers_in(open_video(tmp_path)) == list(range(6))


@pytest.mark.parametrize("axes", ["TCYX", "CTYX"])
def test_a_microscopes_channels_are_the_colours_of_one_frame(tmp_path, axes):
    stack = np.array([[np.full((16, 16), 10 * time + channel, "u1") for channel in (1, 2)] for time in range(5)])
    stack = stack if axes == "TCYX" else stack.swapaxes(0, 1)
    tifffile.imwrite(tmp_path / "a.tif", stack, ome=True, metadata={"axes": axes})
    colours = [picture[0, 0].tolist() for _, picture in open_video(tmp_path / "a.tif").frames()]
    assert colours == [[0, 10 * time + 2, 10 * time + 1] for time in range(5)]


def test_a_stack_over_both_time_and_depth_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 6, 16, 16), "u2"), imagej=True, metadata={"axes": "TZYX"})
    with pytest.raises(InputError, match="5 T x 6 Z"):
        open_video(tmp_path / "a.tif")


@pytest.mark.parametrize(
    "options", [{}, HUGE, {"imagej": True}, {"metadata": None}, {"metadata": None, "compression": "lzw"}]
)
def test_a_truncated_stack_is_refused(tmp_path, options):
    tifffile.imwrite(path := tmp_path / "a.tif", np.array([grey(number) for number in range(8)]), **options)
    os.truncate(path, path.stat().st_size // 2)
    for source in (path, tmp_path):
        with pytest.raises(InputError, match="truncated"):
            open_video(source)


@pytest.mark.parametrize(
    "names",
    [
        "0 0.04 0.08 0.12 0.2 1 1.04 10.5",
        "t_0.0s t_0.25s t_0.5s t_0.75s t_1.0s",
        "0.04 0.10 0.2 0.24",
        "1700000000.96 1700000001.0 1700000001.04 1700000001.2",
        "0.040 0.080 0.120 10.000",
        "cam1.1 cam1.2 cam1.10 cam1.11 cam2.1",
        "cam1.1 cam1.6 cam1.11",
        "cam1.08 cam1.09 cam1.10 cam1.99 cam1.100",
        "2024.1.5 2024.1.12 2024.2.1",
        "a2_9 a2_10 a10_1",
    ],
)
def test_pictures_are_ordered_by_the_numbers_in_their_names(tmp_path, names):
    for number, name in enumerate(names.split()):
        cv2.imwrite(str(tmp_path / f"{name}.png"), barred(number))
    assert numbers_in(open_video(tmp_path)) == list(range(len(names.split())))
