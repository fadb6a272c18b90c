"""Edits, and the record that they go into."""

from popcat.corrections.edits import Edits, Shown
from popcat.corrections.facts import END, EVERY_FRAME, Accepted, Answered, Move, Renumbered
from popcat.corrections.fixes import STILL_ON_IT
from popcat.corrections.guidance import Guidance
from popcat.corrections.reading import with_edits
from popcat.corrections.rebase import one_box_each
from popcat.corrections.record import Corrections, Submission
from popcat.corrections.seeds import check_boxes, in_the_picture, with_size

__all__ = [
    "END",
    "EVERY_FRAME",
    "STILL_ON_IT",
    "Accepted",
    "Answered",
    "Corrections",
    "Edits",
    "Guidance",
    "Move",
    "Renumbered",
    "Shown",
    "Submission",
    "check_boxes",
    "in_the_picture",
    "one_box_each",
    "with_edits",
    "with_size",
]
