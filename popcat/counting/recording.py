"""Runs laid end to end, with each object followed from one file into the next."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.counting.cuts import pair_across_cut
from popcat.errors import InputError
from popcat.progress import Advance, Progress
from popcat.runs.folder import Report, Run, read_run
from popcat.runs.several import run_names

# The tracker fills in an object that is briefly hidden. One that is missing for longer than this has been out of view,
# and nothing is known of the way it took.
LONGEST_GAP_SECONDS = 2.0


@dataclass(frozen=True)
class Moment:
    """`frame` counts from 1 and `seconds` from 0, in `video`. `total_seconds` counts from the first video's start."""

    video: str
    frame: int
    seconds: float
    total_seconds: float


@dataclass(frozen=True, eq=False)
class _File:
    """`frames` are the video's frames that the run covers. `times` has each frame's second, and then the end."""

    name: str
    frames: range
    times: Array
    start_frame: int
    start_seconds: float

    @property
    def end_frame(self) -> int:
        return self.start_frame + len(self.frames)

    def total_seconds(self, frame: int) -> float:
        return self.start_seconds + float(self.times[frame] - self.times[self.frames.start])


class Recording:
    """Its frames count from 0 through all of the files. Only one run is in memory at a time."""

    def __init__(self, reports: dict[Path, Report], progress: Progress) -> None:
        self.reports, self.names, self.progress = reports, run_names(reports), progress
        first = next(iter(reports.values())).video
        self.size_wh, self.longest_gap = (first.width, first.height), max(round(LONGEST_GAP_SECONDS * first.fps), 1)
        for name, report in zip(self.names, reports.values(), strict=True):
            if (report.video.width, report.video.height) != self.size_wh:
                raise InputError(
                    f"{name} is {report.video.width}x{report.video.height}, and {self.names[0]} is "
                    f"{first.width}x{first.height}. Count videos of one size at a time."
                )
        self._files: list[_File] = []
        self.breaks = {0}  # Frames that do not follow from the frame before: the start, the end, and where files part.

    def objects(self, advance: Advance, *, separate: bool = False) -> Iterator[Tracks]:
        """Each object's rows in frame order. A row keeps the id that it has in its own run."""
        ending: list[Tracks] = []
        for index, (folder, name) in enumerate(zip(self.reports, self.names, strict=True)):
            tracks = self._append(read_run(folder, with_polygons=False), name)
            file, objects = self._files[-1], [track for _, track in tracks.by_id()]
            starting = [i for i, track in enumerate(objects) if track.frames[0] < file.start_frame + self.longest_gap]
            pairs = None
            if not separate:
                pairs = pair_across_cut(ending, [objects[i] for i in starting], file.start_frame, self.longest_gap)
                if pairs is None:
                    self.progress.note(f"{name} does not carry on from {self.names[index - 1]}: counted apart from it.")
            if pairs is None:
                self.breaks.add(file.start_frame)
            continued = dict(pairs or [])
            for position, track in enumerate(ending):
                if position in continued:
                    later = starting[continued[position]]
                    objects[later] = Tracks.concat([track, objects[later]])
                elif pairs is None:
                    yield track
                else:
                    objects.append(track)
            ending = [track for track in objects if track.frames[-1] >= file.end_frame - self.longest_gap]
            yield from (track for track in objects if track.frames[-1] < file.end_frame - self.longest_gap)
            advance((index + 1) / len(self.names))
        self.breaks.add(self._files[-1].end_frame)
        yield from ending

    def stretches(self, track: Tracks) -> list[Tracks]:
        """An object's rows, split wherever it was missing for long."""
        gaps = np.flatnonzero(np.diff(track.frames) > self.longest_gap) + 1
        return [track[rows] for rows in np.split(np.arange(len(track)), gaps)]

    def moment(self, frame: int) -> Moment:
        file, own = self._locate(frame)
        return Moment(file.name, own + 1, round(float(file.times[own]), 3), round(file.total_seconds(own), 3))

    def duration(self, first: int, last: int) -> float:
        """The seconds for which these frames, and those between, are shown."""
        (first_file, own_first), (last_file, own_last) = self._locate(first), self._locate(last)
        return round(last_file.total_seconds(own_last + 1) - first_file.total_seconds(own_first), 3)

    def _locate(self, frame: int) -> tuple[_File, int]:
        file = self._files[bisect_right(self._files, frame, key=lambda file: file.start_frame) - 1]
        return file, file.frames[frame - file.start_frame]

    def _append(self, run: Run, name: str) -> Tracks:
        """Add a run at the end, and return its tracks on the recording's frames."""
        frames, start_frame, start_seconds = self._covered(run), 0, 0.0
        if self._files:
            before = self._files[-1]
            start_frame, start_seconds = before.end_frame, before.total_seconds(before.frames.stop)
        self._files.append(_File(name, frames, self._times(run), start_frame, start_seconds))
        return run.tracks.changed(frames=run.tracks.frames - frames.start + start_frame)

    def _covered(self, run: Run) -> range:
        """Several runs of one video are parts of it. Where a run does not say which, its boxes do."""
        runs_by_video = Counter(report.video.path for report in self.reports.values())
        if runs_by_video[run.report.video.path] > 1 and len(run.tracks) and not run.report.part:
            return range(run.tracks.frames.min(), run.tracks.frames.max() + 1)
        return run.report.labelled_part.frames

    def _times(self, run: Run) -> Array:
        try:
            video = run.open_video()
        except InputError as error:
            self.progress.note(f"{error} Its times assume a steady frame rate.")
            return np.arange(run.report.video.frames + 1) / run.report.video.fps
        return np.append(video.times, video.duration)
