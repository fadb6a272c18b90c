"""Each thing that a person can do in a polygon task. The frames with a task are 1, 34, 67 and 100."""

import numpy as np
import pytest

from popcat.core import boxes
from tests.backend.review.conftest import FIRST, MISSED, OBJECTS, close, without
from tests.backend.review.world import box_of, labels, spans


def polygon_of(tracks, id_, frame):
    (polygon,) = tracks.polygons[(tracks.ids == id_) & (tracks.frames == frame - 1)]
    return polygon


def after_a_re_run(world):
    """With training, on a copy that knows nothing of the polygons."""
    world.open().delete(6).submit(done=False)
    return world.settle().exported().tracks


@pytest.mark.parametrize(("frame", "done"), [(1, False), (34, False), (34, True)])
def test_a_deleted_polygon_is_absent_on_its_frame(world, frame, done):
    if done:
        world.open().submit(done=True)
    jobs = len(world.settle().jobs)
    world.open_polygons(frame).delete(1).submit()
    run = world.exported()
    assert spans(run.tracks) == FIRST | {1: (2 if frame == 1 else 1, 100, 99)} and run.report.reviewed == done
    assert len(world.jobs) == jobs and 1 not in after_a_re_run(world).on_frame(frame - 1).ids


def test_a_polygons_label_is_its_tracks(world):
    world.open().submit(done=True)
    world.settle().open_polygons(34).relabel(1, "dog").submit()
    assert labels(world.exported().tracks)[1] == labels(world.taught().truth)[1] == {"dog"}


def test_a_copy_that_is_dragged_away_is_a_new_object(world):
    editor = world.open_polygons(34)
    own, moved = editor.points(1), editor.points(1) + np.array([0, 185])
    editor.reshape(editor.copy(1), moved).submit()
    for tracks in (world.exported().tracks, after_a_re_run(world)):
        close([polygon_of(tracks, 1, 34), polygon_of(tracks, 7, 34)], [own, moved], 0.06)
        close(box_of(tracks, 7, 34), box_of(MISSED, 7, 34), 0.5)


@pytest.mark.parametrize("frame", [1, 34])
def test_a_polygon_that_is_shrunk_keeps_its_object(world, frame):
    editor = world.open_polygons(frame)
    small = editor.points(1).mean(axis=0) * 0.55 + editor.points(1) * 0.45
    editor.reshape(1, small).submit()
    for tracks in (world.exported().tracks, after_a_re_run(world)):
        close(polygon_of(tracks, 1, frame), small, 0.06)
        close(box_of(tracks, 1, frame), box_of(OBJECTS, 1, 1) if frame == 1 else boxes.around(small), 0.1)
        assert spans(tracks)[1] == FIRST[1]


@pytest.mark.parametrize("frame", [1, 34])
def test_the_box_follows_a_vertex_that_is_dragged_outwards(world, frame):
    world.open().submit(done=True)
    editor = world.settle().open_polygons(frame)
    points = editor.points(1)
    points[points[:, 0].argmax()] += [15, 0]
    editor.reshape(1, points).submit()
    close(box_of(world.exported().tracks, 1, frame), box_of(OBJECTS, 1, frame) + np.array([0, 0, 15, 0]), 0.3)


def test_an_outline_follows_its_box_when_that_is_moved_later(world):
    editor = world.open_polygons(34)
    points = editor.points(1)[:3]
    editor.reshape(1, points).submit()
    box = box_of(world.exported().tracks, 1, 34)
    world.open().drag(1, 34, box + 2).submit()
    close(polygon_of(world.settle().exported().tracks, 1, 34), points + 2, 0.06)


def test_a_skipped_task_follows_the_review(world):
    world.open_polygons(34).submit(was_cancelled=True)
    world.open().delete(1).submit(done=True)
    task = world.settle().polygon_tasks()[34]
    assert task["data"]["tracks"] == "2 3 4" and len(task["predictions"][0]["result"]) == 3


def test_a_task_that_was_open_during_a_re_run_undoes_none_of_it(world):
    editor, video = world.open_polygons(34), world.open().delete(4)
    video.draw(34, box_of(MISSED, 7, 34))
    video.submit()
    world.settle()
    editor.delete(1).submit()
    assert spans(world.exported().tracks) == without(4) | {1: (1, 100, 99), 7: (1, 100, 100)}


def test_an_update_can_take_an_added_polygon_back(world):
    editor = world.open_polygons(34)
    added = editor.copy(1)
    editor.reshape(added, editor.points(1) + np.array([0, 185])).submit()
    assert 7 in world.exported().tracks.ids
    editor.delete(added).submit()
    assert spans(world.exported().tracks) == FIRST
