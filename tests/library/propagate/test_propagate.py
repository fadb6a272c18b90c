import numpy as np
import pytest

from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.core.sampling import fully_visible
from popcat.progress import unwatched
from popcat.propagate.flow import FlowTracker
from popcat.propagate.protocol import Standby
from popcat.propagate.stage import propagate


def run(clip, seeds, trackers=None, positional_filter=True):
    return propagate(clip.video, seeds, clip.video.size_wh, trackers or [FlowTracker()], positional_filter, unwatched)


class Oracle:
    """Follows one object perfectly, and claims that the others stand still."""

    name = "oracle"

    def __init__(self, track, row):
        self.track, self.row = track, row

    def follow(self, pictures, xyxy):
        path = np.repeat(xyxy[None], len(pictures), axis=0)
        path[:, self.row] = self.track.xyxy[: len(pictures)]
        return path, np.zeros(path.shape[:2])


class Still:
    name = "still"

    def follow(self, pictures, xyxy):
        return np.repeat(xyxy[None], len(pictures), axis=0), np.zeros((len(pictures), len(xyxy)))


def test_seeds_are_followed_both_ways_and_only_while_right(clip):
    seeds = clip.truth.on_frame(20)
    seeds = seeds[fully_visible(seeds, clip.video.size_wh)]
    trusted = run(clip, seeds).trusted
    assert trusted.frames.min() < 5 and trusted.frames.max() > 35 and len(trusted) > 20 * len(seeds)
    assert (clip.truth.ids[matching_rows(trusted, clip.truth, 0.6)] == trusted.ids).all()


def test_each_object_keeps_the_track_that_holds_up(clip):
    row = int(np.argmin(np.abs(boxes.centres(clip.seeds.xyxy)[:, 0] - 100)))
    track = clip.truth[clip.truth.ids == clip.seeds.ids[row]]
    result = run(clip, clip.seeds, [Still(), Oracle(track, row)])
    assert result.objects_by_tracker == {"still": len(clip.seeds) - 1, "oracle": 1}
    others = result.trusted[result.trusted.ids != track.ids[0]]
    assert others.frames.max() < 8 < result.trusted.frames.max()


class Watched(FlowTracker):
    name = "standby"

    def __init__(self):
        self.calls = []

    def follow(self, pictures, xyxy):
        self.calls.append((len(pictures), len(xyxy)))
        return super().follow(pictures, xyxy)


def test_a_standby_follows_a_few_lost_objects_once(clip):
    seeds, tracker = clip.truth.on_frame(20), Watched()
    result = run(clip, seeds, [Still(), Standby(tracker, objects=2, frames=12)])
    assert tracker.calls == [(12, 2)] and result.objects_by_tracker["standby"] == 2
    last = result.trusted.on_frame(31)
    assert len(last) == 2 and (matching_rows(last, clip.truth, 0.6) >= 0).all() and result.trusted.frames.max() == 31


def test_a_standby_is_not_asked_while_nothing_is_lost(clip):
    seeds, tracker = clip.seeds[fully_visible(clip.seeds, clip.video.size_wh)], Watched()
    assert len(run(clip, seeds, [FlowTracker(), Standby(tracker, objects=2, frames=5)]).trusted)
    assert not tracker.calls


def test_the_positional_filter_ends_a_track_at_the_edge(clip):
    inside = clip.seeds[clip.seeds.xyxy[:, 2] < 318]
    leaving = inside[[int(inside.xyxy[:, 2].argmax())]]
    filtered, free = (run(clip, leaving, positional_filter=choice).trusted for choice in (True, False))
    assert boxes.share_inside(filtered.xyxy, clip.video.size_wh).min() >= 0.9
    assert len(free) > len(filtered)


@pytest.mark.parametrize("frames", [(0, 10), (5, 6)])
def test_two_seed_frames_give_one_box_for_each_object(clip, frames):
    seeds = clip.truth[np.isin(clip.truth.frames, frames)]
    trusted = run(clip, seeds.changed(ids=np.arange(len(seeds)))).trusted
    assert (matching_rows(trusted, clip.truth, 0.5) >= 0).all()
