import shutil
from copy import deepcopy

import numpy as np
import pytest
from popcat_backend.storage.records import ProjectState

from popcat import Tracks
from tests.backend.review.world import World, film
from tests.clips import moving


def cat(id_, frames, start, step=(2, 0), score=0.9):
    return moving(id_, frames, start, step, (24, 24), score, "cat")


# 2 and 3 cross on frame 51. 4 is parked. 5 is away from frame 31 to 70, and comes back somewhere else.
OBJECTS = Tracks.concat(
    [
        cat(1, range(100), (30, 25)),
        cat(2, range(100), (30, 70)),
        cat(3, range(100), (230, 76), (-2, 0)),
        cat(4, range(100), (280, 120), (0, 0)),
        cat(5, range(30), (30, 165)),
        cat(6, range(70, 100), (430, 165), (-2, 0)),
    ]
)
MISSED = cat(7, range(100), (30, 210))  # In the picture, and never detected.
WHOLE = (1, 100, 100)
FIRST = {1: WHOLE, 2: WHOLE, 3: WHOLE, 4: WHOLE, 5: (1, 30, 30), 6: (71, 100, 30)}


def close(actual, expected, pixels=0.02):
    np.testing.assert_allclose(actual, expected, atol=pixels)


def without(*ids):
    return {id_: span for id_, span in FIRST.items() if id_ not in ids}


def with_model(world, number=1):
    ProjectState(model=number).write(world.project.folder.path)
    world.project.folder.model(number).mkdir(parents=True)
    return world.settle(kind="open")


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return film(tmp_path_factory.mktemp("film") / "video.mp4", Tracks.concat([OBJECTS, MISSED]), 100)


@pytest.fixture
def make_world(tmp_path, monkeypatch, video):
    return lambda detections=OBJECTS, video=video, **settings: World(
        tmp_path, monkeypatch, video, detections, **settings
    )


@pytest.fixture(scope="session")
def seeded(tmp_path_factory, video):
    with pytest.MonkeyPatch.context() as patch:
        world = World(tmp_path_factory.mktemp("seeded"), patch, video, OBJECTS, polygon_frames=4)
        world.seeding = world.seed(OBJECTS.on_frame(0))
    return world


@pytest.fixture
def world(make_world, seeded):
    """Seeded on frame 1, with a prediction in which each object has its own id."""
    world = make_world()
    shutil.copytree(seeded.config.data_dir, world.config.data_dir)
    world.api, world.seeding = deepcopy((seeded.api, seeded.seeding), {id(seeded.video): seeded.video})
    world.jobs, world.trainings = list(seeded.jobs), seeded.trainings
    return world
