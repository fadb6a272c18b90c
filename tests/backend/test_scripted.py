"""The stand-ins that other tests rely on."""

from popcat_backend.commands.demo import submit_seed

from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.formats.video_regions import Keyframes, Player
from tests.backend.stack import predictions


def test_a_scripted_job_can_be_held_and_finds_the_conveyors_parts(scripted, clip):
    project, player = scripted.project(segmenter="sam2", self_training=True, polygon_frames=2), Player(clip.video, 30)
    with scripted.holding("self-train"):
        task = submit_seed(project, clip.path, clip.seeds)
        scripted.entered(task, "self-train")
        assert not predictions(project, task)
    scripted.wait_for(project, task)
    (prediction,) = predictions(project, task)
    boxes = [region["value"] for region in prediction["result"] if region["type"] == "videorectangle"]
    found = Tracks.concat(Keyframes.of(value, player).played() for value in boxes)
    assert (matching_rows(clip.truth, found, 0.5) >= 0).mean() > 0.9
