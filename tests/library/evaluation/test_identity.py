import tracemalloc

import numpy as np
import pytest
from trackeval.metrics import CLEAR, HOTA, Identity

from popcat import Tracks
from popcat.core import boxes
from popcat.evaluation.identity import tracking_scores
from tests.clips import moving


def by_trackeval(found, truth):
    def per_frame(tracks):
        tracks = tracks.in_order()
        tracks = tracks.changed(ids=np.unique(tracks.ids, return_inverse=True)[1])
        return [tracks.on_frame(frame) for frame in range(max(*truth.frames, *found.frames) + 1)]

    theirs, ours = per_frame(truth), per_frame(found)
    data = {
        "num_timesteps": len(ours),
        "num_gt_ids": len(set(truth.ids)),
        "num_tracker_ids": len(set(found.ids)),
        "num_gt_dets": len(truth),
        "num_tracker_dets": len(found),
        "gt_ids": [rows.ids for rows in theirs],
        "tracker_ids": [rows.ids for rows in ours],
        "similarity_scores": [boxes.iou(a.xyxy, b.xyxy).astype(float) for a, b in zip(theirs, ours, strict=True)],
    }
    quiet = {"PRINT_CONFIG": False}
    metrics = (HOTA(), "HOTA"), (CLEAR(quiet), "MOTA"), (Identity(quiet), "IDF1")
    return [100 * np.mean(metric.eval_sequence(data)[name]) for metric, name in metrics]


@pytest.mark.parametrize("seed", range(20))
def test_the_figures_are_trackevals_in_a_crowd_with_misses_swaps_and_empty_frames(seed):
    random = np.random.default_rng(seed)
    truth = Tracks.concat(
        moving(3 * id_, range(start, start + 25), random.uniform(0, 50, 2), random.normal(0, 0.7, 2))
        for id_, start in enumerate(random.integers(0, 15, random.integers(2, 14)))
    )
    found = truth.changed(
        xyxy=truth.xyxy + random.normal(0, random.uniform(0, 7), truth.xyxy.shape),
        ids=(truth.ids + 3 * (truth.frames // random.integers(5, 40))) % 42,
    )
    found = found[(random.random(len(found)) < 0.85) & (found.frames % 11 > 0)]
    truth = truth[(random.random(len(truth)) < 0.95) & (truth.frames % 13 > 0)]
    scores = tracking_scores(found, truth)
    assert [scores.hota, scores.mota, scores.idf1] == pytest.approx(by_trackeval(found, truth), abs=1e-9)


@pytest.mark.parametrize("found", [Tracks.of(), moving(1, range(5), (500, 500)), moving(1, range(20, 25))])
def test_nothing_matches(found):
    truth = moving(1, range(5))
    scores = tracking_scores(found, truth)
    assert (scores.hota, scores.mota, scores.idf1) == (0, -100 * len(found) / 5, 0)


def test_truth_without_ids_has_no_tracking_figures():
    assert tracking_scores(moving(1, range(5)), moving(-1, range(5))) is None


def test_ten_thousand_tracks_that_all_touch_a_neighbour_take_little_memory():
    ids = np.repeat(np.arange(10_000), 2)
    left = (ids * 8.0)[:, None]
    truth = Tracks.of(left * [1, 0, 1, 0] + [0, 0, 10, 10], frames=ids // 50 + np.tile([0, 1], 10_000), ids=ids)
    tracemalloc.start()
    scores = tracking_scores(truth, truth)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (scores.hota, scores.mota, scores.idf1, scores.tracks) == pytest.approx((100, 100, 100, 10_000))
    assert peak < 50e6
