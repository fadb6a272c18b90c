"""One object at a line or a zone."""

import numpy as np
import pytest

from popcat import InputError
from popcat.core import boxes
from popcat.counting.shapes import Line, Zone

SIZE = (200, 200)


def path(ys, x=100):
    """Boxes of 20 pixels."""
    return boxes.from_centres(np.column_stack([np.broadcast_to(x, len(ys)), ys]).astype(float), np.array([20, 20]))


@pytest.mark.parametrize(
    ("ys", "expected"),
    [
        ([50], []),
        ([50, 90, 110, 150], [(2, "down")]),
        ([150, 50], [(1, "up")]),
        ([50, 100, 150], [(1, "down")]),
        ([50, 98, 104, 95, 108, 93, 105, 150], [(6, "down")]),
        ([50, 98, 104, 95, 108, 50], []),
        ([50, 150, 50, 150], [(1, "down"), (2, "up"), (3, "down")]),
        ([50, 98, 101], [(2, "down")]),
        ([99, 101, 150], [(1, "down")]),
        ([99, 101, 99, 101], []),
    ],
)
@pytest.mark.parametrize("ends", [(0, 100, 200, 100), (200, 100, 0, 100)])
def test_crossings(ends, ys, expected):
    assert list(Line.checked(ends, SIZE).crossings(path(ys))) == expected


@pytest.mark.parametrize("ends", [(100, 0, 100, 200), (120, 200, 80, 0), (0, 0, 199, 200)])
def test_an_upright_line_is_crossed_to_the_right_or_left(ends):
    there_and_back = path([100] * 3, x=[20, 180, 20])
    assert list(Line.checked(ends, SIZE).crossings(there_and_back)) == [(1, "right"), (2, "left")]


def test_going_round_the_end_is_no_crossing():
    line = Line.checked((0, 100, 80, 100), SIZE)
    assert list(line.crossings(path([50, 150, 150, 50], x=[120, 120, 40, 40]))) == [(3, "up")]


@pytest.mark.parametrize("seed", range(30))
def test_trembling_by_less_than_half_a_box_counts_once(seed):
    random = np.random.default_rng(seed)
    ys = np.r_[np.linspace(20, 100, 9), 100 + random.uniform(-10, 10, random.integers(200)), np.linspace(100, 180, 9)]
    assert [direction for _, direction in Line.checked((0, 100, 200, 100), SIZE).crossings(path(ys))] == ["down"]
    assert len(list(Zone.checked((0, 100, 200, 140), SIZE).visits(path(ys)))) == 1


@pytest.mark.parametrize(
    ("ys", "expected"),
    [
        ([50, 70], []),
        ([50, 101, 150], [(1, 1)]),
        ([50, 101, 95, 102, 98, 103, 150], [(1, 5)]),
        ([102, 50, 102, 103], [(0, 0), (2, 3)]),
    ],
)
def test_visits_to_a_zone_narrower_than_the_object(ys, expected):
    assert list(Zone.checked((0, 100, 200, 104), SIZE).visits(path(ys))) == expected


def test_a_zone_may_be_concave():
    horseshoe = Zone.checked([(0, 0), (200, 0), (200, 60), (50, 60), (50, 140), (200, 140), (200, 200), (0, 200)], SIZE)
    assert list(horseshoe.visits(path([30, 100, 170]))) == [(0, 0), (2, 2)]


@pytest.mark.parametrize(
    ("shape", "numbers", "message"),
    [
        (Line, (5, 5, 5, 5), "two different points"),
        (Line, (0, 300, 200, 300), "outside the 200x200 picture"),
        (Line, (0, 0.5, 1, 0.5), "not in fractions"),
        (Line, (0, np.nan, 9, 9), "pairs of numbers"),
        (Zone, (0, 0, 9, 9, 5), "pairs of numbers"),
        (Zone, (0, 0, 9, 9, 20, 20), "needs an area"),
        (Zone, (0, 0, 90, 0, 0, 50, 90, 50), "crosses itself"),
        (Zone, (300, 300, 400, 400), "outside the 200x200 picture"),
    ],
)
def test_a_shape_that_could_only_count_wrongly_is_refused(shape, numbers, message):
    with pytest.raises(InputError, match=message):
        shape.checked(numbers, SIZE)
