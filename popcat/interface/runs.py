"""Runs: reading, correcting, judging and exporting them."""

from popcat.formats import mot
from popcat.runs.export import export, require_empty
from popcat.runs.folder import (
    CORRECTIONS,
    OBSERVATIONS,
    REPORT,
    Run,
    VideoFacts,
    claimed,
    read_run,
    staged,
    write_labels,
    write_report,
)
from popcat.runs.labelling import correct
from popcat.tracking.agreement import can_teach, is_no_worse

__all__ = [
    "CORRECTIONS",
    "OBSERVATIONS",
    "REPORT",
    "Run",
    "VideoFacts",
    "can_teach",
    "claimed",
    "correct",
    "export",
    "is_no_worse",
    "mot",
    "read_run",
    "require_empty",
    "staged",
    "write_labels",
    "write_report",
]
