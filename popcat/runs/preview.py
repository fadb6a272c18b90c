"""Pictures of a run: an overlay video and a contact sheet."""

import colorsys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.progress import Progress
from popcat.runs.folder import Run, read_run, staged
from popcat.video.base import resized
from popcat.video.write import write_video

LONG_SIDES = (640, 1280)  # Smaller videos are enlarged so that the captions can be read, and larger ones reduced.
SHEET_COLUMNS, SHEET_FRAMES, SHEET_WIDTH = 3, 12, 1920


def preview(run: Run | Path | str, *, progress: Progress | None = None) -> tuple[Path, Path]:
    """Write `preview.mp4` and `contact-sheet.jpg` into a run's folder, and return their paths."""
    run, progress = read_run(run), progress or Progress()
    video = run.open_video()
    scale = float(np.clip(max(video.size_wh), *LONG_SIDES)) / max(video.size_wh)
    size_wh, by_frame = video.size_at(scale), dict(run.tracks.by_frame())
    on_sheet = set(np.linspace(0, len(video) - 1, SHEET_FRAMES).round().astype(int).tolist())
    tile_wh = video.size_at(SHEET_WIDTH / SHEET_COLUMNS / video.size_wh[0])
    tiles = []

    with progress.stage("preview") as advance, staged(run.folder) as folder:

        def overlays() -> Iterator[Array]:
            for frame, picture in video.frames(size_wh=size_wh):
                draw(picture, by_frame.get(frame, run.tracks[:0]).scaled(scale))
                _caption(picture, f"frame {frame + 1}", (0, 0), (255, 255, 255))
                tiles.extend([resized(picture, tile_wh)] if frame in on_sheet else [])
                advance(frame / len(video))
                yield picture

        write_video(folder / "preview.mp4", overlays(), video.fps, quality=23)
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % SHEET_COLUMNS)
        rows = [np.hstack(tiles[start : start + SHEET_COLUMNS]) for start in range(0, len(tiles), SHEET_COLUMNS)]
        cv2.imwrite(str(folder / "contact-sheet.jpg"), np.vstack(rows))
    return run.folder / "preview.mp4", run.folder / "contact-sheet.jpg"


def draw(picture: Array, objects: Tracks) -> None:
    """Draw each object's box, polygon and caption, in a colour that follows its id."""
    for id_, box, polygon, index in zip(
        objects.ids.tolist(), objects.xyxy, objects.polygons, objects.classes, strict=True
    ):
        colour = tuple(round(255 * part) for part in colorsys.hsv_to_rgb(id_ * 0.618 % 1, 0.75, 1))
        left, top, right, bottom = box.round().astype(int).tolist()
        cv2.rectangle(picture, (left, top), (right, bottom), colour, 1)
        if polygon is not None:
            cv2.polylines(picture, [(polygon - 0.5).round().astype(np.int32)], True, colour, 2)
        name = f" {objects.class_names[index]}" if len(objects.class_names) > 1 else ""
        _caption(picture, f"{id_}{name}", (left, top - 13), colour)


def _caption(picture: Array, text: str, corner_xy: tuple[int, int], colour: tuple[int, ...]) -> None:
    x, y = max(corner_xy[0], 0), max(corner_xy[1], 0)
    label = _lettering(text, colour)
    area = picture[y : y + label.shape[0], x : x + label.shape[1]]
    area[:] = label[: area.shape[0], : area.shape[1]]


@lru_cache(4096)
def _lettering(text: str, colour: tuple[int, ...]) -> Array:
    font = ImageFont.load_default(11)
    label = Image.new("RGB", (round(font.getlength(text)) + 4, 13), colour)
    ImageDraw.Draw(label).text((2, -1), text, "black", font)
    return np.asarray(label)
