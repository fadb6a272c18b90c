import numpy as np

from popcat import Tracks
from popcat.core.tracks import Provenance
from popcat.corrections.fixes import around_fixes
from tests.clips import moving


def test_a_fix_fades_out_over_the_frames_around_it_and_stops_at_a_fixed_box():
    tracks = Tracks.concat([moving(1, range(100)), moving(2, range(100), (50, 200))])
    mended = around_fixes(tracks, tracks.frames == 54, moving(1, [50], (50, 58)))
    lowered = (mended.xyxy - tracks.xyxy)[:, 1]
    assert lowered[[34, 42, 49, 52, 54, 58]].tolist() == [0, 4, 7.5, 4, 0, 0] and not lowered[100:].any()


def test_the_neighbours_of_a_box_that_is_moved_to_another_place_only_hold_its_place():
    track = moving(1, range(100)).changed(provenance=Provenance.ACCEPTED)
    mended = around_fixes(track, np.zeros(100, bool), moving(1, [50], (50, 200)))
    assert mended.frames[mended.vouched].tolist() == [*range(35), 50, *range(66, 100)]
