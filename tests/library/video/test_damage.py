import os
import re

import cv2
import numpy as np
import pytest

from popcat import InputError, open_video
from popcat.video import check_video
from tests.library.video.files import barred, blanked, encode, numbers_in, remux

IN_ORDER = {"x264-params": "keyint=12:scenecut=0:bframes=0"}
REORDERED = {"x264-params": "keyint=12:scenecut=0:bframes=3:b-adapt=0"}


def damaged(folder, rows, options=IN_ORDER, codec="libx264", suffix="mp4", **extras):
    return remux(
        encode(folder / f"whole.{suffix}", 60, codec, options, **extras), folder / f"a.{suffix}", blanked(rows)
    )


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("row", [11, 30, 58, 59])
def test_a_lost_frame_is_named_and_costs_no_other_its_number(tmp_path, suffix, row):
    video, shares = open_video(damaged(tmp_path, [row], suffix=suffix)), []
    (note,) = check_video(video, shares.append)
    assert f"a.{suffix} is damaged at frame {row + 1}." in note and shares[-1] == 1
    sound = [index for index in range(60) if not row <= index < row // 12 * 12 + 12]
    played = numbers_in(video)
    assert len(video) == 60 and [played[index] for index in sound] == numbers_in(video, sound) == sound
    assert played[row] == row - 1 and numbers_in(video, [row]) == [row - 1]


def test_frames_built_from_a_lost_one_are_named_with_it(tmp_path):
    # The 26th packet is frame 29, and the three shown before it are stored after it.
    video = open_video(damaged(tmp_path, [25], REORDERED))
    assert "frames 26 to 29." in check_video(video)[0]
    assert numbers_in(video)[:25] + numbers_in(video)[36:] == [*range(25), *range(36, 60)]


@pytest.mark.parametrize("suffix", ["avi", "mov"])
def test_where_every_frame_stands_alone_only_the_lost_ones_change(tmp_path, suffix):
    video = open_video(damaged(tmp_path, [0, 7, 8, 40], {}, "mjpeg", suffix, pixels="yuvj420p"))
    assert "frames 1, 8 to 9, 41." in check_video(video)[0]
    assert numbers_in(video) == [{0: 1, 7: 6, 8: 6, 40: 39}.get(index, index) for index in range(60)]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("row", [0, 24])
def test_a_lost_keyframe_costs_no_more_than_the_frames_up_to_the_next(tmp_path, row, suffix):
    video = open_video(damaged(tmp_path, [row], suffix=suffix))
    assert f" {row + 1}" in check_video(video)[0].split("damaged at")[1][:12]
    assert len(video) == 60 and numbers_in(video)[row + 12 :] == list(range(row + 12, 60))


@pytest.mark.parametrize("suffix", ["mkv", "avi", "ts", "flv", "mxf"])
@pytest.mark.parametrize("options", [IN_ORDER, REORDERED])
def test_packets_that_vanish_with_their_headers_are_named_and_keep_their_numbers(tmp_path, suffix, options):
    muxer = {"cluster_time_limit": "400"} if suffix == "mkv" else {}
    path = encode(tmp_path / f"a.{suffix}", 120, options=options, muxer=muxer)
    start, end = open_video(path).packets.offsets[[43, 46]].astype(int)
    with path.open("r+b") as file:
        file.seek(start - 16)
        file.write(bytes(end - start - 16))
    video = open_video(path)
    assert re.search(r"damaged at frames? 4\d", check_video(video)[0]) and len(video) == 120
    assert numbers_in(video)[60:] == list(range(60, 120)) and numbers_in(video, [10, 100]) == [10, 100]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts", "flv"])
def test_a_stall_is_not_damage(tmp_path, suffix):
    times = [40 * number + 400 * (number >= 36) for number in range(60)]
    video = open_video(encode(tmp_path / f"a.{suffix}", options=IN_ORDER, times=times, sound=3 * (suffix == "mkv")))
    assert numbers_in(video) == list(range(60)) and check_video(video) == []
    np.testing.assert_allclose(video.times - video.times[0], np.array(times) / 1000, atol=1e-3)


def test_a_frame_that_the_decoder_patches_up_is_named(tmp_path):
    def half_blank(row, packet):
        if row == 24:
            packet.update(bytes(packet)[: packet.size // 2].ljust(packet.size, b"\0"))
        return packet

    video = open_video(remux(encode(tmp_path / "whole.mp4", options=IN_ORDER), tmp_path / "a.mp4", half_blank))
    assert "frame 25." in check_video(video)[0]


def test_a_video_that_is_mostly_damage_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"40 of its 60 frames cannot be read \(frames 21 to 60\)"):
        check_video(open_video(damaged(tmp_path, range(20, 60))))


def test_a_long_list_of_frames_is_cut_short(tmp_path):
    video = open_video(damaged(tmp_path, range(1, 60, 4), {}, "mjpeg", "avi", pixels="yuvj420p"))
    assert "42, 46 and 3 more." in check_video(video)[0]


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_an_unreadable_picture_in_a_folder_is_one_frame(tmp_path, suffix, kept):
    for number in range(9):
        cv2.imwrite(str(tmp_path / f"{number}.{suffix}"), barred(number))
    for file in (tmp_path / f"0.{suffix}", tmp_path / f"5.{suffix}"):
        os.truncate(file, int(file.stat().st_size * kept))
    video = open_video(tmp_path)
    assert "frames 1, 6." in check_video(video)[0]
    assert numbers_in(video) == [1, 1, 2, 3, 4, 4, 6, 7, 8] and numbers_in(video, [5]) == [4]


def test_a_picture_of_another_size_is_found_by_the_check(tmp_path):
    for number in range(4):
        cv2.imwrite(str(tmp_path / f"{number}.png"), barred(number)[: 90 if number == 3 else 96])
    with pytest.raises(InputError, match=r"3\.png has a picture of 128x90.*128x96"):
        check_video(open_video(tmp_path))


def test_a_frame_past_the_end_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no frame 6: its frames are 1 to 5"):
        open_video(encode(tmp_path / "a.mp4", 5)).frames([1, 5])


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts", "mpg", "flv", "mxf", "h264"])
def test_random_damage_gives_every_frame_or_a_clear_error(tmp_path, suffix):
    whole, random = encode(tmp_path / f"whole.{suffix}", options=REORDERED).read_bytes(), np.random.default_rng(1)
    read = 0
    for _ in range(8):
        start, junk = random.integers(len(whole)), random.choice([bytes(300), random.bytes(300)])
        (path := tmp_path / f"a.{suffix}").write_bytes(whole[:start] + junk.ljust(300, b"\0") + whole[start + 300 :])
        try:
            video = open_video(path)
            check_video(video)
        except InputError as error:
            assert path.name in str(error)
            continue
        assert len(numbers_in(video)) == len(video) and len(numbers_in(video, [len(video) // 2])) == 1
        read += 1
    assert read
