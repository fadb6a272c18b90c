import numpy as np
import pytest

from popcat import Tracks
from popcat.core.tracks import Provenance
from popcat.corrections.fixes import around_fixes, way_to
from tests.clips import moving


def test_a_fix_fades_out_over_the_frames_around_it_and_stops_at_a_fixed_box():
    tracks = Tracks.concat([moving(1, range(100)), moving(2, range(100), (50, 200))])
    mended = around_fixes(tracks, tracks.frames == 54, moving(1, [50], (50, 60.5)))
    lowered = (mended.xyxy - tracks.xyxy)[:, 1]
    assert lowered[[29, 36, 43, 52, 54, 58]] == pytest.approx([0, 3.5, 7, 5.25, 0, 0]) and not lowered[100:].any()


def test_the_fix_of_a_box_that_strayed_leaves_the_boxes_that_did_not():
    true = moving(1, range(100))
    is_off = np.abs(true.frames - 50) <= 3
    strayed = true.changed(xyxy=true.xyxy + np.outer(is_off, [0, 30, 0, 30]), scores=np.where(is_off, 0.4, 0.9))
    errors = np.abs(around_fixes(strayed, np.zeros(100, bool), true[[50]]).xyxy - true.xyxy).max(axis=1)
    assert np.delete(errors, 50).max() < 5 and np.delete(errors, range(47, 54)).max() < 1e-3


def test_a_fix_does_not_reach_past_a_dart():
    track = moving(1, range(100), step=(0, 0))
    track = track.changed(xyxy=track.xyxy + 20 * (track.frames >= 47)[:, None])
    mended = around_fixes(track, np.zeros(100, bool), track[[50]].changed(xyxy=track.xyxy[50] + 8))
    assert track.frames[(mended.xyxy != track.xyxy).any(axis=1)][:3].tolist() == [47, 48, 49]


def test_a_far_move_takes_only_the_faint_boxes_that_arrive_and_they_only_hold_a_place():
    track = moving(1, range(100)).changed(provenance=Provenance.ACCEPTED)
    track = track.changed(scores=np.where((track.frames >= 48) & (track.frames < 70), 0.4, 0.9))
    mended = around_fixes(track, np.zeros(100, bool), moving(1, [50], (50, 110)))
    has_moved = (mended.xyxy != track.xyxy).any(axis=1)
    assert track.frames[has_moved].tolist() == track.frames[~mended.vouched].tolist() == [48, 49, *range(51, 56)]


@pytest.mark.parametrize(
    ("frames", "y", "filled"),
    [
        ([*range(45), *range(54, 99)], 50, [*range(45, 50), 51, 52, 53]),
        ([*range(45), *range(80, 99)], 50, range(45, 50)),
        (range(45), 200, []),
        ([], 50, []),
    ],
)
def test_the_way_to_a_fix_is_filled_where_it_is_short_and_slow(frames, y, filled):
    way = way_to(moving(1, [50], (50, y)), moving(1, frames))
    assert way.frames.tolist() == list(filled) and np.allclose(way.xyxy, moving(1, filled).xyxy)


def test_the_way_to_a_fix_is_filled_on_a_fast_belt():
    part = moving(1, range(60), step=(12, 0))
    assert np.allclose(way_to(part[[50]], part[:45]).xyxy, part.xyxy[45:50])
