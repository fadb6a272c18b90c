"""A video that is reviewed in two segments, of frames 1 to 100 and 101 to 200."""

import pytest
from popcat_backend.jobs.context import JobContext
from popcat_backend.jobs.sync import forget_tasks
from popcat_backend.review.segments import plan_segments

from popcat import InputError, Tracks
from tests.backend.review.conftest import cat, close
from tests.backend.review.world import box_of, film, labels, spans
from tests.clips import moving

OBJECTS = Tracks.concat(
    [
        cat(1, range(200), (30, 25), (1, 0)),
        cat(2, range(80), (30, 70)),
        cat(3, range(120, 200), (-200, 115)),
        cat(4, range(130, 200), (-200, 160)),
    ]
)
MISSED = cat(5, range(200), (30, 210), (1, 0))
FIRST = {1: (1, 200, 200), 2: (1, 80, 80), 3: (121, 200, 80), 4: (131, 200, 70)}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return film(tmp_path_factory.mktemp("long") / "video.mp4", Tracks.concat([OBJECTS, MISSED]), 200)


@pytest.fixture
def world(make_world):
    world = make_world(OBJECTS, segment_tracks=3)
    world.seeding = world.seed(OBJECTS.on_frame(0))
    assert spans(world.predicted()) == FIRST and len(world.segments) == 2
    return world


def test_segments_are_planned_only_where_they_help():
    passing = Tracks.concat(moving(n, range(n * 10, n * 10 + 20)) for n in range(100))
    assert plan_segments(passing, 200, 1010, 100) == []
    assert plan_segments(passing, 200, 1010, 40) == [(0, 336), (336, 673), (673, 1010)]
    assert plan_segments(Tracks.concat(moving(n, range(1000)) for n in range(50)), 100, 1000, 40) == []


@pytest.mark.parametrize("on_the_seed", [False, True])
def test_done_on_the_parent_keeps_every_segments_review(world, on_the_seed):
    first, second = world.segments
    world.open(first).delete(2).submit(done=True)
    assert world.settle(first).status(first).startswith("done: frames 1 to 100") and "1 of 2" in world.guide()
    assert world.status(second).startswith("ready") and f"?task={second})" in world.guide()
    world.open(second).delete(4).submit(done=True)
    (world.seeding if on_the_seed else world.open()).submit(done=True)
    run = world.settle().exported()
    assert run.report.reviewed and world.status().startswith("done") and set(spans(run.tracks)) == {1, 3}


def test_a_re_run_happens_though_another_segment_is_finished_first(world):
    first, second = map(world.open, world.segments)
    first.draw(50, box_of(MISSED, 5, 50))
    first.submit(done=False), second.submit(done=True)
    assert spans(world.settle(second.task).predicted()) == FIRST | {5: (1, 100, 100)} and world.trainings == 2


def test_an_object_drawn_in_one_segment_has_one_id_and_does_not_freeze_over_the_next(world):
    first, second = map(world.open, world.segments)
    first.drag(first.draw(50, box_of(MISSED, 5, 50)), 100, box_of(MISSED, 5, 100)).submit(done=True)
    world.settle(first.task)
    world.detections = Tracks.concat([OBJECTS, MISSED])
    second.submit(done=False)
    world.settle(second.task).open(second.task).submit(done=True)
    run = world.settle(second.task).exported()
    assert run.report.reviewed and spans(run.tracks) == FIRST | {5: (50, 200, 151)}
    close(box_of(run.tracks, 5, 190), box_of(MISSED, 5, 190), 3)


def test_a_track_that_is_relabelled_or_joined_in_one_segment_is_so_in_all(world):
    first, second = map(world.open, world.segments)
    first.relabel(1, "dog").submit(done=True), second.type_id(3, "2").submit(done=True)
    tracks = world.settle(first.task).exported().tracks
    assert labels(tracks) == {1: {"dog"}, 2: {"cat"}, 4: {"cat"}} and spans(tracks)[2] == (1, 200, 160)


def deleting(world, task):
    world.api.call("DELETE", f"/api/tasks/{task}/")
    forget_tasks(JobContext(None, world.backlog, world.project, None), [task])


def test_a_deleted_segment_is_made_again(world):
    first, second = world.segments
    deleting(world, first)
    world.settle(second)
    assert world.segments[0] not in (first, second) and spans(world.predicted()) == FIRST


def test_a_deleted_parent_is_said_in_its_segments_and_by_the_export(world):
    first, second = world.segments
    deleting(world, world.task)
    assert "was deleted" in world.settle(first).status(second)
    with pytest.raises(InputError, match=f"segment of task {world.task}, which was deleted"):
        world.exported()
