from dataclasses import replace

import numpy as np
import pytest

from popcat.corrections.facts import Drawn
from popcat.tracking.agreement import can_teach
from tests.clips import moving
from tests.library.tracking.test_tracker import sightings


@pytest.mark.parametrize(("frame", "y", "teaches"), [(48, 50, False), (50, 50, False), (51, 50, False), (50, 60, True)])
def test_a_box_between_examined_frames_teaches_only_if_the_detector_is_off(frame, y, teaches):
    examined = np.arange(0, 100, 4)
    seen = sightings(moving(1, examined, step=(5, 0)))
    seen = replace(seen, frames=examined, shifts=np.tile([20.0, 0], (len(examined), 1)))
    assert can_teach([Drawn(moving(1, [frame], (50, y), (5, 0)))], seen) == teaches
