"""Export one or more runs as a dataset."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import orjson

from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats import coco, counts, cvat, label_studio, mot, yolo_text
from popcat.formats.label_configs import video_config
from popcat.progress import Advance, Progress, part
from popcat.runs.folder import ANSWERS, Run, read_run, staged

GAP_SECONDS = 1.0  # Left out between training and validation frames of one video.
JPEG_QUALITY = 92
WITH_POLYGONS = {"yolo-seg", "coco"}


@dataclass(frozen=True)
class _Source:
    """One run, under a name that is safe and unique, with its classes numbered as in the whole dataset."""

    name: str
    run: Run
    tracks: Tracks
    frames: range
    advance: Advance

    def pictures(self, frames: Sequence[int]) -> Iterator[tuple[int, Array, Tracks]]:
        """`tracks` is in frame order."""
        for frame, picture in self.run.open_video().frames(frames):
            yield (
                frame,
                self.run.report.labelled_part.masked(picture),
                self.tracks[slice(*self.tracks.frames.searchsorted([frame, frame + 1]))],
            )
            self.advance(frame / self.frames.stop)

    def thinned(self) -> Tracks:
        return self.tracks[np.isin(self.tracks.frames, self.frames)]


def export(
    runs: Run | Path | str | Sequence[Run | Path | str],
    format: str,
    out: Path | str,
    *,
    every: int = 1,
    validation: float = 0.2,
    progress: Progress | None = None,
) -> Path:
    """Write every `every`th frame into the new folder `out`. `validation` is the share held out by the YOLO formats."""
    out, progress = Path(out), progress or Progress()
    if format not in WRITERS:
        raise InputError(f"There is no format {format!r}. Choose from {', '.join(WRITERS)}.")
    if every < 1 or not 0 < validation < 1:
        raise InputError("`every` must be 1 or more, and `validation` between 0 and 1.")
    require_empty(out)
    runs = [runs] if isinstance(runs, Run | Path | str) else runs
    loaded = [read_run(run, with_polygons=format in WITH_POLYGONS) for run in runs]
    class_names = list(dict.fromkeys(name for run in loaded for name in run.tracks.class_names))
    with progress.stage("export") as advance, staged(out) as folder:
        sources = [
            _Source(
                name,
                run,
                run.tracks.with_class_names(class_names).in_order(),
                run.report.labelled_part.frames[::every],
                part(advance, index / len(loaded), (index + 1) / len(loaded)),
            )
            for index, (run, name) in enumerate(
                zip(loaded, unique_names([run.report.video.path for run in loaded]), strict=True)
            )
        ]
        WRITERS[format](folder, sources, validation)
        if answers := [{"video": source.name, **answer} for source in sources for answer in source.run.answers]:
            (folder / ANSWERS).write_bytes(orjson.dumps(answers, option=orjson.OPT_INDENT_2))
    return out


def require_empty(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Choose a new or empty folder.")


def unique_names(videos: Sequence[Path]) -> list[str]:
    names: list[str] = []
    for video in videos:
        name = stem = re.sub(r"[^\w-]", "_", video.stem).lstrip("-") or "video"
        while name.casefold() in map(str.casefold, names):
            name = f"{stem}-{len(names) + 1}" if name == stem else f"{name}x"
        names.append(name)
    return names


def write_picture(path: Path, picture: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes())


def _split(sources: list[_Source], validation: float) -> list[dict[int, str]]:
    """Each source's frames and their side. Whole videos are held out if there are enough, else the end of each."""
    if held := int(len(sources) * validation + 1e-9):
        return [dict.fromkeys(s.frames, "val" if i >= len(sources) - held else "train") for i, s in enumerate(sources)]
    splits = []
    for source in sources:
        first = source.frames[-max(round(len(source.frames) * validation), 1)]
        gap = min(GAP_SECONDS * source.run.report.video.fps, (first - source.frames.start) / 4)
        splits.append({f: "val" if f >= first else "train" for f in source.frames if not first - gap <= f < first})
    if not any("train" in split.values() for split in splits):
        raise InputError("There are too few frames to split into training and validation.")
    return splits


def _yolo(folder: Path, sources: list[_Source], validation: float, *, polygons: bool) -> None:
    if polygons and not any(source.tracks.has_polygon.any() for source in sources):
        raise InputError("These runs have no polygons. Export as yolo, or label again without --boxes-only.")
    for source, split in zip(sources, _split(sources, validation), strict=True):
        for frame, picture, objects in source.pictures(list(split)):
            name = f"{split[frame]}/{source.name}_{frame + 1:06d}"
            write_picture(folder / "images" / f"{name}.jpg", picture)
            labels = folder / "labels" / f"{name}.txt"
            labels.parent.mkdir(parents=True, exist_ok=True)
            labels.write_text(yolo_text.label_lines(objects, picture.shape[1::-1], polygons=polygons))
    yolo_text.write_data_yaml(folder / "data.yaml", sources[0].tracks.class_names)


def _coco(folder: Path, sources: list[_Source], _validation: float) -> None:
    def images() -> Iterator[coco.Image]:
        for index, source in enumerate(sources):
            for frame, picture, objects in source.pictures(source.frames):
                name = f"{source.name}_{frame + 1:06d}.jpg"
                write_picture(folder / "images" / name, picture)
                yield name, index, frame, picture.shape[1::-1], objects

    coco.write(
        folder / "annotations.json", sources[0].tracks.class_names, [source.name for source in sources], images()
    )


def _mot(folder: Path, sources: list[_Source], _validation: float) -> None:
    for source in sources:
        sequence, step, tracks = folder / source.name, source.frames.step, source.thinned()
        for frame, picture, _ in source.pictures(source.frames):
            write_picture(sequence / "img1" / f"{source.frames.index(frame) + 1:06d}.jpg", picture)
        facts = source.run.report.video
        renumbered = tracks.changed(frames=(tracks.frames - source.frames.start) // step, scores=1)
        mot.write_sequence(sequence, renumbered, len(source.frames), (facts.width, facts.height), facts.fps / step)


def _cvat(folder: Path, sources: list[_Source], _validation: float) -> None:
    for source in sources:
        cvat.write(folder / f"{source.name}.xml", source.thinned(), source.run.open_video(), source.frames.step)


def _label_studio(folder: Path, sources: list[_Source], _validation: float) -> None:
    tasks = (
        (source.run.open_video(), source.tracks, source.run.report.score, source.run.answers) for source in sources
    )
    label_studio.write_tasks(folder / "tasks.json", tasks)
    (folder / "label_config.xml").write_text(video_config(sources[0].tracks.class_names), encoding="utf-8")


def _counts(folder: Path, sources: list[_Source], _validation: float) -> None:
    counts.write(folder, ((source.name, source.tracks, source.frames) for source in sources))


WRITERS: dict[str, Callable[[Path, list[_Source], float], None]] = {
    "yolo": partial(_yolo, polygons=False),
    "yolo-seg": partial(_yolo, polygons=True),
    "coco": _coco,
    "mot": _mot,
    "cvat": _cvat,
    "label-studio": _label_studio,
    "counts": _counts,
}
