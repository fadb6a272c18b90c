import numpy as np
import pytest
from PIL import Image

import popcat
from popcat import Tracks
from popcat.core import boxes
from popcat.evaluation.scores import score
from popcat.evaluation.truth import Truth, read_truth
from tests.clips import moving

TRUE = Tracks.concat([moving(1, range(10), name="1"), moving(2, range(10), (200, 200), name="2")])


def test_nothing_found():
    scores = score(Tracks.of(), Truth(TRUE, Tracks.of()))
    assert (scores.overall.fn, scores.overall.map50, scores.tracking.hota) == (20, 0, 0)


def test_counts_classes_and_ignore_regions():
    false, ignored = moving(3, range(5), (400, 50), score=0.5, name="dog"), moving(4, range(10), (400, 400), name="dog")
    found = Tracks.concat(
        [moving(1, range(10), name="dog"), moving(2, range(5), (200, 200), name="dog"), false, ignored]
    )
    scores = score(found.with_class_names(["dog", "cat"]), Truth(TRUE, moving(9, range(10), (400, 400), size=(90, 90))))
    overall = scores.overall
    assert (overall.tp, overall.fp, overall.fn, overall.precision, overall.recall, overall.f1) == (15, 5, 5, 75, 75, 75)
    assert overall.map50 == pytest.approx(100 * 76 / 101)
    assert {name: (row.tp, row.fp, row.fn) for name, row in scores.by_class.items()} == {
        "dog": (10, 10, 0),
        "cat": (0, 0, 10),
    }
    assert scores.tracking.mota == pytest.approx(50)


def test_a_change_of_id_costs_association_only():
    true = moving(1, range(10))
    scores = score(true.changed(ids=true.frames // 5), Truth(true, Tracks.of()))
    assert scores.overall.map == pytest.approx(100)
    assert (scores.tracking.hota, scores.tracking.mota, scores.tracking.idf1) == pytest.approx((100 * 0.5**0.5, 90, 50))


def test_one_target():
    true = Tracks.of([[0, 0, 100, 100]] * 3, frames=[0, 1, 2], ids=1)
    found = Tracks.of([[0, 0, 100, height] for height in (70, 55, 15)], frames=[0, 1, 2], ids=1, scores=[0.9, 0.2, 0.7])
    target = score(found, Truth(true, Tracks.of())).target
    assert target.average_overlap == pytest.approx(0.467, abs=0.001)
    assert target.average_precision == pytest.approx(1 / 3 + 2 / 9, abs=0.01)


def test_more_than_a_hundred_boxes_a_frame():
    crowd = Tracks.of([[20 * n, 0, 20 * n + 10, 10] for n in range(400)], ids=range(400))
    assert score(crowd, Truth(crowd, Tracks.of())).overall.map50 == pytest.approx(100)


def test_truth_from_frame_0_with_masks(tmp_path):
    (tmp_path / "gt.txt").write_text("0,3,10,10,20,20,1,1,1\n0,4,50,50,5,5,0,7,1\n")
    (tmp_path / "masks").mkdir()
    owners = np.zeros((60, 60), np.uint8)
    owners[10:30, 10:20], owners[10:30, 25:30] = 3, 255
    Image.fromarray(owners).save(tmp_path / "masks" / "000000.png")
    found = Tracks.of([10, 10, 30, 30], ids=1, polygons=[boxes.corners(np.array([10.5, 10.5, 29.5, 29.5]))])
    scores = score(found, read_truth(tmp_path / "gt.txt"))
    assert scores.overall.tp == 1 and scores.mask_iou == pytest.approx(2 / 3)


@pytest.mark.parametrize("labels", [("1", "2"), ("0", "1"), ("Dog", "CAT")])
def test_the_truths_classes_may_be_numbers_from_0_or_1_or_names(labels):
    scores = score(TRUE.changed(class_names=("dog", "cat")), Truth(TRUE.changed(class_names=labels), Tracks.of()))
    assert {name: (row.tp, row.fp) for name, row in scores.by_class.items()} == {"dog": (10, 0), "cat": (10, 0)}


@pytest.mark.parametrize(("format", "file"), [("coco", "annotations.json"), ("cvat", "video.xml"), ("mot", "video")])
def test_a_run_is_perfect_against_its_own_export(clip, tmp_path, format, file):
    run = clip.as_run(tmp_path / "run")
    scores = popcat.evaluate(run.folder, popcat.export(run, format, tmp_path / "out") / file)
    assert (scores.overall.f1, scores.tracking.idf1) == (100, 100)
    assert {row.f1 for row in scores.by_class.values()} == {100}
