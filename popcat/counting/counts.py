"""What a count found, and its files."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

from popcat.counting.recording import Moment
from popcat.counting.shapes import Line, Zone
from popcat.formats.counts import as_text

CROSSINGS, VISITS, SUMMARY = "crossings.csv", "visits.csv", "summary.csv"
_MOMENT_COLUMNS = ["video", "frame", "seconds", "total_seconds", "id", "class"]


@dataclass(frozen=True)
class Event(Moment):
    """`id` is the object's id in the run of `video`."""

    id: int
    class_name: str


@dataclass(frozen=True)
class Crossing(Event):
    direction: str


@dataclass(frozen=True)
class Visit(Event):
    """A stay in the zone. If the recording starts or ends during it, the true dwell is longer."""

    dwell_seconds: float
    inside_at_start: bool
    inside_at_end: bool


@dataclass
class Counts:
    """`objects` has each object's first appearance. All three lists are in order of time."""

    videos: list[str]
    class_names: list[str]
    line: Line | None
    zone: Zone | None
    objects: list[Event] = field(default_factory=list)
    crossings: list[Crossing] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)

    def totals(self, video: str | None = None) -> dict[str, dict[str, float]]:
        """For each class, its figures by name: in one video, or in all."""
        objects = Counter(event.class_name for event in self.objects if video in (None, event.video))
        crossings = Counter((c.class_name, c.direction) for c in self.crossings if video in (None, c.video))
        totals = {}
        for name in self.class_names:
            figures: dict[str, float] = {"objects": objects[name]}
            if self.line:
                figures |= {direction: crossings[name, direction] for direction in self.line.directions}
            if self.zone:
                visits = [visit for visit in self.visits if visit.class_name == name and video in (None, visit.video)]
                figures["entries"] = sum(not visit.inside_at_start for visit in visits)
                figures["visits"] = len(visits)
                figures["dwell_seconds"] = round(sum(visit.dwell_seconds for visit in visits), 3)
            totals[name] = figures
        return totals

    def write(self, folder: Path) -> None:
        if self.line:
            _write_table(folder / CROSSINGS, [*_MOMENT_COLUMNS, "direction"], map(astuple, self.crossings))
        if self.zone:
            columns = [*_MOMENT_COLUMNS, "dwell_seconds", "inside_at_start", "inside_at_end"]
            _write_table(folder / VISITS, columns, map(astuple, self.visits))
        rows = [(video, name, figures) for video in self.videos for name, figures in self.totals(video).items()]
        _write_table(
            folder / SUMMARY,
            ["video", "class", *rows[0][2]],
            ([video, name, *figures.values()] for video, name, figures in rows),
        )


def _write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Excel reads UTF-8 only after a byte-order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file)
        table.writerow(columns)
        table.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
