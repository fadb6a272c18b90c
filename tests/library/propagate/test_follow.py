import numpy as np

from popcat import Tracks
from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.propagate.follow import follow


def followed(clip, drawn, reach):
    return follow(clip.video, drawn, np.full(len(drawn), reach), np.arange(45)).from_boxes(drawn)


def test_boxes_are_followed_both_ways_under_their_ids_as_far_as_their_reach(clip):
    drawn = clip.truth.on_frame(20)
    drawn = drawn[boxes.clear_of_edge(drawn.xyxy, clip.video.size_wh)]
    rows = followed(clip, drawn, 6)
    match = matching_rows(rows, clip.truth, 0.7)
    assert set(rows.frames) == set(range(14, 27)) and (match >= 0).all() and (clip.truth.ids[match] == rows.ids).all()


def test_a_box_that_was_drawn_as_its_object_came_in_grows_with_it(clip):
    entering = clip.truth[(clip.truth.xyxy[:, 0] < 1) & (boxes.sizes(clip.truth.xyxy)[:, 0] > 14)][:1]
    rows = followed(clip, entering, 3)
    assert rows.xyxy[-1, 0] == 0 and rows.xyxy[-1, 2] > entering.xyxy[0, 2] + 3


def test_what_was_followed_counts_only_while_its_box_stands(clip):
    drawn = clip.truth.on_frame(20)[:2]
    result = follow(clip.video, drawn, np.array([3, 3]), np.arange(45))
    standing = Tracks.concat([drawn[:1].changed(ids=50), drawn[1:].changed(xyxy=drawn.xyxy[1:] + 2)])
    assert set(result.from_boxes(standing).ids) == {50} and result.lacks(standing).tolist() == [False, True]
