"""The job of counting: runs and a line or a zone in, tables out."""

import json
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from popcat.core.tracks import Tracks
from popcat.counting.counts import CROSSINGS, SUMMARY, VISITS, Counts, Crossing, Event, Visit
from popcat.counting.recording import Recording
from popcat.counting.shapes import Line, Zone
from popcat.errors import InputError
from popcat.progress import Progress
from popcat.runs.export import write_picture
from popcat.runs.folder import Report, staged
from popcat.runs.several import Runs, find_runs
from popcat.video import open_video

QUESTION, PICTURE = "count.json", "count.jpg"
FILES = (CROSSINGS, VISITS, SUMMARY, PICTURE, QUESTION)
LINE_COLOUR, ZONE_COLOUR = (255, 0, 255), (255, 255, 0)  # Magenta and cyan are rare in footage.


def count(
    runs: Runs,
    out: Path | str | None = None,
    *,
    line: ArrayLike | None = None,
    zone: ArrayLike | None = None,
    separate: bool = False,
    progress: Progress | None = None,
) -> Counts:
    """Count the crossings of a line and the visits to a zone, both given as X and Y in pixels.

    Where a run carries on from the one before, objects are followed across the cut, unless `separate` is set. The
    tables go into the folder `out`, in place of an earlier count's.
    """
    if line is None and zone is None:
        raise InputError("Give a line, as X1 Y1 X2 Y2, or the corners of a zone.")
    reports, progress = find_runs(runs), progress or Progress()
    recording = Recording(reports, progress)
    counts = Counts(
        videos=recording.names,
        class_names=list(dict.fromkeys(name for report in reports.values() for name in report.class_names)),
        line=None if line is None else Line.checked(line, recording.size_wh),
        zone=None if zone is None else Zone.checked(zone, recording.size_wh),
    )
    if out is not None:
        _check_free(Path(out))
    with progress.stage("count") as advance:
        for track in recording.objects(advance, separate=separate):
            _add_object(counts, recording, track)
    for events in (counts.objects, counts.crossings, counts.visits):
        events.sort(key=lambda event: (event.total_seconds, event.id))
    if out is not None:
        _write(Path(out), counts, reports)
    return counts


def _add_object(counts: Counts, recording: Recording, track: Tracks) -> None:
    class_name = track.class_names[np.bincount(track.classes).argmax()]

    def event(rows: Tracks, row: int) -> tuple[str, int, float, float, int, str]:
        at = recording.moment(int(rows.frames[row]))
        return at.video, at.frame, at.seconds, at.total_seconds, int(rows.ids[row]), class_name

    counts.objects.append(Event(*event(track, 0)))
    for stretch in recording.stretches(track):
        for row, direction in counts.line.crossings(stretch.xyxy) if counts.line else ():
            counts.crossings.append(Crossing(*event(stretch, row), direction))
        for first_row, last_row in counts.zone.visits(stretch.xyxy) if counts.zone else ():
            first, last = stretch.frames[[first_row, last_row]].tolist()
            at_start, at_end = first in recording.breaks, last + 1 in recording.breaks
            counts.visits.append(Visit(*event(stretch, first_row), recording.duration(first, last), at_start, at_end))


def _check_free(out: Path) -> None:
    at_risk = [out / name for name in FILES if (out / name).exists()]
    if at_risk and not (out / QUESTION).exists():
        raise InputError(f"This would overwrite {at_risk[0]}. Choose another folder, or move that away.")


def _write(out: Path, counts: Counts, reports: dict[Path, Report]) -> None:
    question = {
        "runs": [str(folder.resolve()) for folder in reports],
        "line": counts.line.ends.tolist() if counts.line else None,
        "zone": counts.zone.corners.tolist() if counts.zone else None,
    }
    with staged(out) as folder:
        counts.write(folder)
        (folder / QUESTION).write_text(json.dumps(question), encoding="utf-8")
        _draw(folder / PICTURE, counts, next(iter(reports.values())).video.path)
        for name in FILES:
            (out / name).unlink(missing_ok=True)


def _draw(path: Path, counts: Counts, video_path: Path) -> None:
    """The line and the zone on the first frame, to show whether they are where they were meant to be."""
    try:
        _, picture = next(open_video(video_path).frames([0]))
    except InputError:
        return  # The recording has said so already. The tables need no video.
    thickness = max(round(max(picture.shape) / 400), 2)
    if counts.line:
        cv2.polylines(picture, [counts.line.ends.round().astype(np.int32)], False, LINE_COLOUR, thickness)
    if counts.zone:
        cv2.polylines(picture, [counts.zone.corners.round().astype(np.int32)], True, ZONE_COLOUR, thickness)
    write_picture(path, picture)
