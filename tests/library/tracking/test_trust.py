"""Each way of going wrong lowers the score and has its own warning, and what people said is believed."""

from dataclasses import replace

import numpy as np
import pytest

from popcat import Guidance, Tracks
from popcat.corrections.record import Corrections
from popcat.corrections.said import FIXED, Said
from popcat.tracking.labels import label_video
from popcat.tracking.trust import MISSING, NOTHING, UNFAMILIAR, UNSURE, Trust, trust_in
from tests.clips import moving
from tests.library.tracking.test_tracker import sightings

CLEAN = Tracks.concat(moving(n, range(100), (50, 50 * n)) for n in (1, 2, 3))
FAINT = Tracks.concat(moving(n, range(100), (50, 50 * n), score=0.28) for n in (4, 5, 6, 7, 8, 9))


def judged(*objects, said=None, **options):
    seen = sightings(*objects)
    return trust_in(seen, label_video(seen, Corrections()), said or Said(), **options)


def test_a_clean_result_has_no_warning_and_only_a_finished_one_scores_1():
    assert judged(CLEAN) == Trust(0.99, [])
    assert judged(CLEAN, FAINT, said=Said(finished=(range(100),)), unfamiliarity=0.6) == Trust(1, [])
    assert judged(FAINT, said=Said(finished=(range(100),))) == Trust(1, [])


def test_nothing_found():
    assert judged(FAINT) == Trust(0, [NOTHING])
    assert judged(FAINT, unfamiliarity=0.5) == Trust(0, [UNFAMILIAR, NOTHING])


def test_look_alikes_without_a_box_count_unless_they_are_not_wanted():
    assert judged(CLEAN, FAINT) == Trust(pytest.approx(3 / (3 + 6 * 0.36), abs=0.001), [MISSING])
    assert judged(CLEAN, FAINT, only_seeded=True) == judged(CLEAN)
    assert judged(CLEAN, FAINT, said=Guidance(CLEAN[:1], rejected=FAINT).as_corrections().said) == judged(CLEAN)


def test_look_alikes_that_the_detector_never_sees_count_too():
    unseen = moving(4, [10, 20], (300, 300))
    seen = replace(sightings(CLEAN), look_alikes=Tracks.concat([CLEAN.on_frame(10), unseen]))
    assert trust_in(seen, CLEAN, Said()) == Trust(0.6, [MISSING])
    assert trust_in(seen, CLEAN, Said(), only_seeded=True) == Trust(0.99, [])
    assert trust_in(seen, CLEAN, Said(rejected=unseen)) == Trust(0.99, [])


def test_boxes_that_the_detector_does_not_bear_out_count_unless_a_person_placed_them():
    seen = sightings(CLEAN[CLEAN.ids == 1])
    assert trust_in(seen, CLEAN, Said()) == Trust(0.333, [UNSURE])
    assert trust_in(seen, CLEAN, Said(CLEAN, np.full(len(CLEAN), 1))) == Trust(0.333, [UNSURE])
    assert trust_in(seen, CLEAN, Said(CLEAN, np.full(len(CLEAN), FIXED))) == Trust(0.99, [])


def test_strange_footage_is_the_first_warning_and_a_slight_change_is_none():
    assert judged(CLEAN, unfamiliarity=0.5) == Trust(0.5, [UNFAMILIAR])
    assert judged(CLEAN, unfamiliarity=0.2) == Trust(0.8, [])
    assert judged(CLEAN, FAINT, unfamiliarity=0.2).warnings == [UNFAMILIAR, MISSING]


def test_finished_frames_count_as_right_and_do_not_hide_the_rest():
    whole, mostly = judged(CLEAN, FAINT), judged(CLEAN, FAINT, said=Said(finished=(range(80),)))
    assert mostly == Trust(pytest.approx(0.8 + 0.2 * whole.score, abs=0.001), [MISSING])
    assert judged(CLEAN, FAINT.within(range(50)), said=Said(finished=(range(50),))) == judged(CLEAN)


def test_every_low_score_is_explained():
    random, scores = np.random.default_rng(0), []
    for _ in range(40):
        seen = sightings(CLEAN.changed(scores=random.uniform(0.4, 0.7)), FAINT.changed(scores=random.uniform(0.1, 0.2)))
        trust = trust_in(seen, CLEAN, Said(), random.uniform(0, 0.2))
        assert bool(trust.warnings) == (trust.score < 0.7)
        scores.append(trust.score)
    assert min(scores) < 0.7 < max(scores)


@pytest.mark.parametrize("warning", [MISSING, NOTHING, UNFAMILIAR, UNSURE])
def test_a_warning_fits_one_line_of_the_status(warning):
    assert len(f"Warning: {warning}") <= 105
