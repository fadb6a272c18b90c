"""Where a reviewer's time is best spent."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from popcat.core.boxes import Array
from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.detect.observe import Observations

SUGGESTIONS = 5


def frames_to_check(seen: Observations, tracks: Tracks, drawn_frames: Array) -> list[int]:
    """The frames with the most doubt, worst first, apart from each other and from frames already drawn on.

    Doubt is low scores among the boxes kept, and high scores among those left out.
    """
    count = int(seen.frames[-1]) + 1
    left_out = seen.boxes[matching_rows(seen.boxes, tracks) < 0]
    missed = np.bincount(left_out.frames, left_out.scores, count)[seen.frames]
    doubt = np.bincount(tracks.frames, 1 - tracks.scores, count) + np.interp(np.arange(count), seen.frames, missed)
    doubt, apart = uniform_filter1d(doubt + 1e-6, 3), max(count // (2 * SUGGESTIONS), 1)

    def set_aside(frame: int) -> None:
        doubt[max(frame - apart + 1, 0) : frame + apart] *= 0.01
        doubt[frame] = 0

    for frame in np.unique(drawn_frames):
        set_aside(frame)
    chosen: list[int] = []
    while len(chosen) < SUGGESTIONS and doubt.max() > 0:
        chosen.append(int(doubt.argmax()))
        set_aside(chosen[-1])
    return chosen
