"""The `objects` setting, stepped through scripted detections."""

import numpy as np
import pytest

from popcat import Guidance, Tracks
from tests.clips import moving
from tests.library.tracking.test_tracker import NOTHING, build_tracks, sightings, spans


def still(id_, frames, x, y=100, score=0.9):
    return Tracks.of(np.tile([x, y, x + 40, y + 40], (len(frames), 1)), frames=list(frames), ids=id_, scores=score)


def test_an_object_that_jumps_keeps_its_id_and_a_false_track_goes():
    seen = sightings(
        still(1, range(40), 50),
        still(1, range(38, 400), 550, 400),
        still(2, range(100), 300),
        still(2, range(300, 400), 50, 400),
        still(3, range(20, 30), 200, 300),
        frames=400,
    )
    assert len(spans(build_tracks(seen, Guidance(NOTHING)))) == 5
    assert sorted(spans(build_tracks(seen, Guidance(NOTHING), objects=2)).values()) == [(0, 399, 200), (0, 399, 400)]


def two_that_lie_on_each_other():
    """Object 2 comes to lie on 1 and stays, and then 1 leaves. One box covers both meanwhile."""
    left, right = 100, 130
    return sightings(
        still(1, range(40), left),
        still(2, range(30), right),
        still(2, range(40, 100), left),
        still(1, range(50, 100), right),
        still(3, range(100), 400),
        still(4, range(100), 500),
    )


def test_two_that_lay_on_each_other_are_told_apart_by_appearance():
    seeds = Guidance(Tracks.concat([still(1, [0], 100), still(2, [0], 130)]).changed(scores=1))
    tracks = build_tracks(two_that_lie_on_each_other(), seeds, objects=4)
    last = tracks[(tracks.frames == 99) & (tracks.ids <= 2)]
    assert dict(zip(last.ids.tolist(), last.xyxy[:, 0].round().tolist(), strict=True)) == {1: 130, 2: 100}


def test_people_outrank_appearance_and_the_count():
    drawn = [still(1, [0, 99], 100), still(2, [0, 99], 130), still(3, [0], 400)]
    tracks = build_tracks(two_that_lie_on_each_other(), Guidance(Tracks.concat(drawn).changed(scores=1)), objects=2)
    assert spans(tracks) == dict.fromkeys((1, 2, 3), (0, 99, 100))
    assert (tracks.xyxy[tracks.ids == 1, 0].round() == 100).all()


@pytest.mark.parametrize("seed", range(10))
def test_broken_tracks_always_make_exactly_as_many_ids(seed):
    random, pieces = np.random.default_rng(seed), []
    count = int(random.integers(1, 5))
    for id_ in range(count):
        for frames in np.split(np.arange(100), np.sort(random.choice(np.arange(10, 100, 10), 3, replace=False))):
            pieces.append(moving(id_, frames[random.integers(4) :], (random.integers(300), 110 * id_)))
    tracks = build_tracks(sightings(*pieces), Guidance(NOTHING), objects=count)
    assert len(np.unique(tracks.ids)) == count
    assert len(np.unique(tracks.keys)) == len(tracks) > 0.8 * 100 * count
