"""A bad result says so above the video, and its predictions have the report's score."""

from popcat import Tracks
from popcat.tracking.trust import MISSING
from tests.backend.review.conftest import cat
from tests.backend.review.test_segments import OBJECTS, video  # noqa: F401

FAINT = Tracks.concat(cat(n, range(200), (30 * n - 160, 210), (0, 0), 0.28) for n in range(6, 14))
WARNING = f"**Warning:** {MISSING}"


def seeded(make_world, *detections, **settings):
    world = make_world(Tracks.concat(detections), **settings)
    world.seed(OBJECTS.on_frame(0))
    return world


def score_of(world, task):
    (prediction,) = world.project.predictions(task)
    return prediction["score"]


def test_a_good_result_has_no_warning(make_world):
    world = seeded(make_world, OBJECTS)
    assert "Warning" not in world.guide() and score_of(world, world.task) > 0.9


def test_the_warning_takes_a_questions_place_until_the_video_is_done(make_world):
    world = seeded(make_world, OBJECTS, FAINT)
    first, *rest = world.guide().split("  \n")
    assert first == WARNING and sum(line.startswith("**frame") for line in rest) <= 2
    assert score_of(world, world.task) < 0.7
    world.open().submit(done=True)
    report = world.settle().exported().report
    assert "Warning" not in world.guide() and (report.score, report.warnings) == (1, [])
    assert score_of(world, world.task) == 1


def test_segments_have_the_videos_score_and_warning(make_world):
    world = seeded(make_world, OBJECTS, FAINT, segment_tracks=3)
    first, second = world.segments
    assert all(world.guide(task).startswith(WARNING) for task in (world.task, first, second))
    assert score_of(world, first) == score_of(world, second) == world.exported().report.score < 0.7
    world.open(first).submit(done=True)
    assert "Warning" not in world.settle(first).guide(first) and world.guide(second).startswith(WARNING)
