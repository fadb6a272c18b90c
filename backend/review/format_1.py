"""A task of format 1 has results and annotations, and no record. Reading its annotations makes one."""

from datetime import datetime

from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.records import Posted

from popcat.interface.corrections import Accepted, Corrections, Guidance, Submission
from popcat.interface.runs import Run, mot, write_report
from popcat.interface.tracks import Tracks

SOURCE = "format 1"


def first_record(snapshot: TaskSnapshot, newest: Run) -> Corrections:
    """The boxes that had been removed, which stay away even if the review that removed them is gone."""
    path = snapshot.folder.rejected_in_format_1(newest.folder.name)
    rejected = mot.read_tracks(path, ["object"]) if path else Tracks.of()
    return Guidance(Tracks.of(), rejected=rejected).as_corrections(SOURCE)


def sources_behind(snapshot: TaskSnapshot) -> set[str]:
    """The submits that the newest result was made from."""
    times = {submit.source: datetime.fromisoformat(submit.annotation["updated_at"]) for submit in snapshot.submits}
    return {source for source, time in times.items() if time.timestamp() < snapshot.state.delivered_at}


def with_result_adopted(corrections: Corrections, newest: Run) -> Corrections:
    """Once those submits are in the record, mark the result as made from it, so that it stays as it is."""
    # Its re-run had tightened the boxes that people left.
    tightened = Accepted(newest.tracks[newest.tracks.among(corrections.said.boxes)].without_polygons(), 0, None)
    corrections = corrections.plus(Submission(corrections.next_number, SOURCE, (tightened,)))
    newest.report.submissions = sorted(corrections.numbers)
    write_report(newest.folder, newest.report)
    with Posted.edit(newest.folder) as posted:
        posted.submissions = newest.report.submissions
    return corrections
