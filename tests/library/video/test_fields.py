"""Interlaced H.264 as camcorders store it, a field to a packet. No encoder at hand writes it, so it is spelled out."""

from fractions import Fraction

import pytest

from popcat import open_video
from popcat.video import check_video
from tests.library.video.files import remux

COUNT = 40


def golomb(number):
    return f"{number + 1:b}".zfill(2 * (number + 1).bit_length() - 1)


def as_bytes(bits):
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


def unit(kind, body):
    return b"\0\0\0\1" + bytes([0x60 | kind]) + body.replace(b"\0\0", b"\0\0\3")


def field_coded():
    """Pictures of 16x32 at 25 a second. Each field is one uncompressed block, of a level that rises with the frame."""
    timing = "0000" + "1" + f"{1:032b}{50:032b}" + "1" + "0000"
    sequence = f"{77:08b}{0:08b}{30:08b}" + "".join(map(golomb, (0, 4, 2, 2))) + "0" + "11" + "0010" + "1" + timing
    stream = b""
    for number in range(COUNT):
        if number % 10 == 0:
            stream += unit(7, as_bytes(sequence + "1")) + unit(8, as_bytes("11" + "00" + "111" + "000111000" + "1"))
        for bottom in (0, 1):
            is_key = number % 10 == 0 and not bottom
            header = golomb(0) + golomb(7) + golomb(0) + f"{number % 10:08b}" + f"1{bottom}"
            header += (golomb(number // 10) + "00" if is_key else "0") + golomb(0)
            block = as_bytes(header + golomb(25)) + bytes([30 + 5 * number] * 256 + [128] * 128)
            stream += unit(5 if is_key else 1, block + b"\x80")
    return stream


@pytest.mark.parametrize("suffix", ["h264", "m2ts", "mp4", "mkv"])
def test_two_fields_are_one_frame(tmp_path, suffix):
    def timed(row, packet):
        packet.time_base, packet.pts, packet.dts, packet.duration = Fraction(1, 50), row, row, 1
        return packet

    (raw := tmp_path / "a.h264").write_bytes(field_coded())
    video = open_video(raw if suffix == "h264" else remux(raw, tmp_path / f"a.{suffix}", timed))
    assert (len(video), video.fps, check_video(video)) == (COUNT, pytest.approx(25), [])
    for wanted in (range(COUNT), [10], [25, 39]):
        levels = [picture[:2, 0, 1] * (219 / 255) + 16 for _, picture in video.frames(wanted)]
        assert [((level - 30) / 5).round().tolist() for level in levels] == [[index, index] for index in wanted]
