from types import SimpleNamespace

import numpy as np
import pytest
import torch

from popcat.core import boxes
from popcat.detect import pyramid
from popcat.detect.yolo import YoloDetector
from popcat.models.model import Model, ModelFacts

STRIDE = 8


@pytest.mark.parametrize(("extents", "levels"), [([], 1), ([10, 88], 1), ([10, 90], 2), ([200], 3), ([5000], 3)])
def test_the_levels_follow_the_largest_objects(extents, levels):
    assert pyramid.levels_for(np.array(extents, float)) == levels


def test_an_outlier_adds_no_level():
    assert pyramid.levels_for(np.array([40.0] * 999 + [400])) == 1


@pytest.mark.parametrize("levels", [1, 2, 3])
def test_every_size_is_reported_by_the_level_that_it_is_trained_at(levels):
    extents = np.geomspace(2, 2000, 500)
    reports = np.array([pyramid.belongs(extents * pyramid.STEP**level, level, levels) for level in range(levels)])
    assert reports[np.minimum(pyramid.level_of(extents), levels - 1), np.arange(500)].all()
    assert reports.sum(axis=0).max() <= 2


def short_sighted(pictures):
    """A network's outputs for the one white square of each picture, which it sees only up to 110 pixels across."""
    outputs = []
    for picture in pictures:
        rows, columns = (side // STRIDE for side in picture.shape[:2])
        logits, distances = np.full((1, rows * columns), -9.0), np.zeros((4, rows * columns))
        box = boxes.around(np.argwhere(picture[..., 0] > 200)[:, ::-1]) + np.array([0, 0, 1, 1])
        column, row = (boxes.centres(box) // STRIDE).astype(int)
        logits[0, row * columns + column] = 3 if boxes.extents(box) <= 110 else -9
        distances[:, row * columns + column] = np.abs(box / STRIDE - np.array([column, row] * 2) - 0.5)
        outputs.append([logits, distances])
    return outputs


@pytest.mark.parametrize(("side", "levels", "count"), [(40, 3, 1), (90, 3, 1), (200, 1, 0), (200, 2, 1), (420, 3, 1)])
def test_an_object_of_any_size_is_found_once_in_the_frames_own_pixels(side, levels, count):
    picture = np.zeros((500, 700, 3), np.uint8)
    picture[50 : 50 + side, 100 : 100 + side] = 255
    network = SimpleNamespace(names={0: "square"}, stride=torch.tensor([STRIDE]))
    model = Model(network, ModelFacts(frame_side=600, levels=levels))
    (found,) = YoloDetector(model, short_sighted, polygons=False).detect([picture])
    assert len(found) == count
    assert (boxes.iou(found.xyxy, np.array([[100, 50, 100 + side, 50 + side]])) > 0.93).all()
