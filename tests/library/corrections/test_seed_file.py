import numpy as np
import pytest

from popcat import Tracks
from popcat.core.matching import matching_rows
from popcat.corrections.edits import Shown
from popcat.corrections.guidance import Guidance
from popcat.corrections.reading import with_edits
from popcat.corrections.seed_file import edits_from
from tests.clips import moving

# The run has 1 and 2 throughout, 3 and 4 from halfway, and lacks 5.
OBJECTS = Tracks.concat(moving(id_, range(0 if id_ < 3 else 20, 40), (30, 50 * id_), (2, 0)) for id_ in range(1, 6))
RUN, GIVEN = OBJECTS[OBJECTS.ids < 5], OBJECTS.on_frame(0)


@pytest.mark.parametrize(
    "ids",
    [
        (1, 2, 3, 4, 5),
        (11, 2, 3, 4, 5),
        (2, 1, 3, 4, 5),
        (1, 2, 4, 3, 5),
        (1, 2, 3, 9, 4),
        (1, 2, 4, 5, 3),
        (1, 2, 4, 5, 6),
    ],
)
def test_every_box_of_a_grown_file_is_kept_and_its_object_has_the_files_id(ids):
    truth = OBJECTS.changed(ids=np.array(ids)[OBJECTS.ids - 1])
    seeds, before = truth[np.isin(truth.frames, [0, 30, 35])], Guidance(GIVEN).as_corrections()
    shown = Shown(RUN, before.numbers)
    held = with_edits(before, edits_from(seeds, GIVEN, shown, 4), shown).said.boxes
    assert held.drawn.sum() == len(seeds) and len(held) == len(RUN) + 2
    assert (held.ids == truth.ids[matching_rows(held, truth)]).all()
