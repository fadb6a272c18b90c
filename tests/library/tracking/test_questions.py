"""Each kind of doubt is asked about at the right place, and a clean result asks nothing."""

import numpy as np
import pytest

from popcat import Guidance, Tracks
from popcat.corrections.said import Said
from popcat.tracking.labels import check_facts, label_video
from popcat.tracking.questions import Question, questions
from tests.clips import moving
from tests.library.tracking.test_tracker import sightings

CLEAN = [moving(n, range(100), (50, 50 * n)) for n in (1, 2, 3)]


def asked(*objects, settled=(), said=None):
    seen = sightings(*CLEAN, *objects)
    corrections = Guidance(Tracks.concat(track[:1] for track in CLEAN)).as_corrections()
    return questions(seen, label_video(seen, corrections), said or corrections.said, settled)


def test_a_clean_result_asks_nothing():
    assert asked() == []


def test_a_part_that_turns_a_little_raises_no_question():
    part = moving(4, range(100), (50, 300))
    swell = 2.7 * (np.abs(part.frames - 50) < 12)
    assert asked(part.changed(xyxy=part.xyxy + np.outer(swell, [-1, 0, 1, 0]))) == []


def test_a_sliver_at_the_edge_is_no_missing_object():
    assert asked(moving(4, range(30, 70), (0, 300), (0, 0), size=(6, 30), score=0.25)) == []


@pytest.mark.parametrize(
    ("objects", "frames", "reason"),
    [
        ([moving(4, range(100), (50, 300), score=0.68)], range(40, 60), "4 is faint"),
        ([moving(4, range(100), (50, 300), size=(12, 12))], range(40, 60), "4 is far smaller"),
        ([moving(4, [*range(40), *range(52, 100)], (50, 300))], range(43, 50), "4 is a guess for 12 frames"),
        (
            [moving(4, range(30), (50, 300), (3, 0)), moving(4, range(70, 100), (347, 300), (-3, 0))],
            range(45, 56),
            "4 has no box for",
        ),
        ([moving(4, range(40), (50, 300))], range(41, 55), "4 has just ended in mid-picture"),
        (
            [moving(4, range(50), (50, 300)), moving(5, range(42, 100), (58, 300))],
            range(51, 60),
            "4 has just ended on 5, and may be the same object",
        ),
        (
            [moving(n, range(30, 70), (50, 60 * n), score=0.25) for n in (4, 5)],
            range(31, 71),
            "2 look-alikes have no box",
        ),
        (
            [moving(4, range(100), (50, 300)), moving(5, [*range(46), *range(55, 100)], (250, 304), (-2, 0))],
            range(56, 70),
            "4 and 5 have just crossed",
        ),
    ],
)
def test_a_doubt_is_named_with_its_reason_once(objects, frames, reason):
    found = asked(*objects)
    (question,) = (question for question in found if question.reason.startswith(reason))
    assert question.frame in frames and question not in asked(*objects, settled=found)
    assert asked(*objects, said=Said(finished=(range(100),))) == []


def test_the_rest_of_a_long_guess_is_asked_about_after_a_look_at_its_middle():
    hidden = moving(4, [*range(25), *range(75, 100)], (50, 300))
    frames = [q.frame for q in asked(hidden, settled=[Question(frame=50, reason="", ids=[4])])]
    assert any(25 < frame < 41 for frame in frames) and any(59 < frame < 76 for frame in frames)


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda rows: rows[1:], "missing"),
        (lambda rows: rows.changed(xyxy=rows.xyxy + 1), "drawn box"),
        (lambda rows: rows.changed(class_names=("other",)), "class"),
        (lambda rows: Tracks.concat([rows, moving(9, [5])]), "deletion"),
    ],
)
def test_labels_that_contradict_a_person_fail_loudly(spoil, fault):
    corrections = Guidance(CLEAN[0][:1], rejected=moving(9, np.arange(10), (400, 400))).as_corrections()
    labels, said = label_video(sightings(*CLEAN), corrections), corrections.said
    with pytest.raises(RuntimeError, match=fault):
        check_facts(spoil(labels), said.labelled, said)
