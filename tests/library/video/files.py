"""Video files whose pictures show their own number, made in the many ways that cameras and editors make them."""

from fractions import Fraction

import av
import cv2
import numpy as np

SIZE = 128, 96
_TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8), SIZE)


def barred(number):
    """Eight bars spell the number in binary, over a moving texture that makes each picture depend on others."""
    picture = np.roll(_TEXTURE, (number, 2 * number), (0, 1))
    picture[:32] = np.repeat([235 if number >> bit & 1 else 20 for bit in range(8)], SIZE[0] // 8)[:, None]
    return picture


def number_on(picture):
    height, width = picture.shape[:2]
    return sum(int(picture[height // 6, width * (2 * bit + 1) // 16].mean() > 128) << bit for bit in range(8))


def numbers_in(video, indices=None):
    return [number_on(picture) for _, picture in video.frames(indices)]


def encode(path, pictures=60, codec="libx264", options=None, *, rate=25, pixels="yuv420p", times=None, **extras):
    """`pictures` is a count or the pictures, `times` are in milliseconds, and `sound` is in seconds."""
    pictures = [barred(number) for number in range(pictures)] if isinstance(pictures, int) else pictures
    tick = 1 / Fraction(rate) if times is None else Fraction(1, 1000)
    with av.open(str(path), "w", format=extras.get("format"), options=extras.get("muxer", {})) as container:
        quick = {"preset": "veryfast"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate, quick | (options or {}))
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *pictures[0].shape[:2], pixels
        encoder.time_base, encoder.thread_count = tick, 1
        for name, value in extras.get("tags", {}).items():
            setattr(encoder, name, value)
        if "turn" in extras:
            stream.set_display_rotation(*extras["turn"])
        sound = container.add_stream("libopus", 48000, layout="mono") if extras.get("sound") else None
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, format=extras.get("given", "bgr24"))
            frame.pts, frame.time_base = number if times is None else int(times[number]), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = np.zeros((1, round(48000 * extras["sound"])), np.int16)
            samples = av.AudioFrame.from_ndarray(silence, format="s16", layout="mono")
            samples.sample_rate, samples.pts = 48000, 0
            container.mux([*sound.encode(samples), *sound.encode()])
    return path


def remux(source, path, change=lambda row, packet: packet, muxer=None):
    """Copy the packets, each through `change`, which may return None to leave it out."""
    with av.open(str(source)) as old, av.open(str(path), "w", options=muxer or {}) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for row, packet in enumerate(packet for packet in old.demux(video=0) if packet.size):
            if (changed := change(row, packet)) is not None:
                changed.stream = stream
                new.mux(changed)
    return path


def shifted(seconds):
    def change(row, packet):
        ticks = round(seconds / packet.time_base)
        packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
        return packet

    return change


def blanked(rows):
    """Zeros in place of these packets, as a bad sector leaves."""

    def change(row, packet):
        if row in rows:
            packet.update(bytes(packet.size))
        return packet

    return change
