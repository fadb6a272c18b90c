"""Pictures of a run: an overlay video, a contact sheet and a page."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.progress import Advance, Progress, part
from popcat.runs.export import write_picture
from popcat.runs.folder import REPORT, Run, read_run, staged
from popcat.runs.page.content import Content, Strips, colour_of, describe
from popcat.runs.page.document import PAGE, Entry, check_free, is_page, read_content, write_page
from popcat.runs.several import Runs, find_runs, run_names
from popcat.video.base import resized
from popcat.video.write import write_video

OVERLAY, SHEET = "preview.mp4", "contact-sheet.jpg"
LONG_SIDES = (640, 1280)  # Smaller videos are enlarged so that the captions can be read, and larger ones reduced.
FONT_SIZES = (11, 17)  # At those sides. The page shows the larger at two thirds of its size.
SHEET_COLUMNS, SHEET_FRAMES, SHEET_WIDTH = 3, 12, 1920


def preview(runs: Runs, out: Path | str | None = None, *, progress: Progress | None = None) -> tuple[Path, ...]:
    """Write `preview.mp4`, `contact-sheet.jpg` and `index.html` into each run's folder, and one page of all into `out`.

    For one run, returns the paths of the video and the sheet. For several, returns the page in `out`, or else each
    run's page; those that have an up-to-date preview are not drawn again.
    """
    reports, progress = find_runs(runs), progress or Progress()
    for folder in [*reports, *([Path(out)] if out else [])]:
        check_free(folder)
    if out and len(reports) > 1 and (Path(out) / REPORT).exists():
        raise InputError(f"{out} is the folder of one run. Choose another for a page of several.")
    entries = []
    with progress.stage("preview") as advance:
        for index, ((folder, report), name) in enumerate(zip(reports.items(), run_names(reports), strict=True)):
            if len(reports) > 1 and _is_up_to_date(folder):
                content = read_content(folder / PAGE)[0]
            else:
                run = read_run(runs if isinstance(runs, Run) else folder)
                content = _draw_run(run, part(advance, index / len(reports), (index + 1) / len(reports)))
                write_page(folder, [Entry(report.video.path.name, content, folder / OVERLAY)])
            entries.append(Entry(name, content, folder / OVERLAY))
        pages = [write_page(Path(out), entries)] if out else [folder / PAGE for folder in reports]
    return tuple(pages) if len(entries) > 1 else (entries[0].overlay, entries[0].overlay.with_name(SHEET))


def _is_up_to_date(folder: Path) -> bool:
    if not is_page(folder / PAGE) or not (folder / OVERLAY).exists():
        return False
    labels = (folder / name for name in (REPORT, "tracks.txt", "polygons.jsonl"))
    return all(path.stat().st_mtime < (folder / PAGE).stat().st_mtime for path in labels)


def _draw_run(run: Run, advance: Advance) -> Content:
    """Write the overlay and the sheet, and return what the page shows, all in one pass over the video."""
    video, strips = run.open_video(), Strips(run)
    scale = float(np.clip(max(video.size_wh), *LONG_SIDES)) / max(video.size_wh)
    size_wh, by_frame = video.size_at(scale), dict(run.tracks.by_frame())
    # A person's box is kept even outside the part that was labelled.
    wanted = np.append(run.tracks.frames, np.take(run.report.labelled_part.frames, [0, -1]))
    frames = range(wanted.min(), wanted.max() + 1)
    on_sheet = set(np.linspace(frames[0], frames[-1], SHEET_FRAMES).round().astype(int).tolist())
    tile_wh = video.size_at(SHEET_WIDTH / SHEET_COLUMNS / video.size_wh[0])
    tiles = []

    def overlays() -> Iterator[Array]:
        for frame, picture in video.frames(frames, size_wh):
            strips.cut_from(frame, picture)
            draw(picture, by_frame.get(frame, run.tracks[:0]).scaled(scale))
            _caption(picture, f"frame {frame + 1}", (0, 0), (255, 255, 255))
            if frame in on_sheet:
                tiles.append(resized(picture, tile_wh))
            advance((frame - frames.start) / len(frames))
            yield picture

    with staged(run.folder) as folder:
        write_video(folder / OVERLAY, overlays(), run.report.video.fps, quality=23)
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % SHEET_COLUMNS)
        rows = [np.hstack(tiles[start : start + SHEET_COLUMNS]) for start in range(0, len(tiles), SHEET_COLUMNS)]
        write_picture(folder / SHEET, np.vstack(rows))
    return describe(run, frames, strips)


def draw(picture: Array, objects: Tracks) -> None:
    """Draw each object's box, polygon and caption, in a colour that follows its id."""
    captions = []
    for id_, box, polygon, index in zip(
        objects.ids.tolist(), objects.xyxy, objects.polygons, objects.classes, strict=True
    ):
        colour = colour_of(id_)
        left, top, right, bottom = box.round().astype(int).tolist()
        cv2.rectangle(picture, (left, top), (right, bottom), colour, 1)
        if polygon is not None:
            cv2.polylines(picture, [(polygon - 0.5).round().astype(np.int32)], True, colour, 2)
        name = f": {objects.class_names[index]}" if len(objects.class_names) > 1 else ""
        captions.append((f"{id_}{name}", (left, top), colour))
    # Last, so that no neighbour's outline runs through an id.
    for caption in captions:
        _caption(picture, *caption)


def _caption(picture: Array, text: str, corner_xy: tuple[int, int], colour: tuple[int, ...]) -> None:
    """Write above a corner, or as near as the picture allows."""
    label = _lettering(text, colour, round(np.interp(max(picture.shape), LONG_SIDES, FONT_SIZES)))
    x, y = max(corner_xy[0], 0), max(corner_xy[1] - len(label), 0)
    area = picture[y : y + label.shape[0], x : x + label.shape[1]]
    area[:] = label[: area.shape[0], : area.shape[1]]


@lru_cache(4096)
def _lettering(text: str, colour: tuple[int, ...], size: int) -> Array:
    font = ImageFont.load_default(size)
    label = Image.new("RGB", (round(font.getlength(text)) + 4, size + 2), colour)
    ImageDraw.Draw(label).text((2, -1), text, "black", font)
    return np.asarray(label)
