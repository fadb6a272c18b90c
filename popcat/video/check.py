"""Finding a video's damage before any work is spent on it."""

import numpy as np

from popcat.errors import InputError
from popcat.progress import Advance, unwatched
from popcat.video.base import Video

_HOPELESS_SHARE = 1 / 3  # With more frames than this damaged, the labels would mostly be of smears and stills.
_MOST_SPANS_NAMED = 12  # The note stays one or two lines long.


def check_video(video: Video, advance: Advance = unwatched) -> list[str]:
    """Read every frame. Returns notes that name the damaged ones, from 1, and raises InputError if too many are."""
    damaged = video.damaged_frames(advance)
    if not damaged:
        return []
    name, frames = video.path.name, _in_words(damaged)
    if len(damaged) > max(_HOPELESS_SHARE * len(video), 1):
        raise InputError(
            f"{name} is damaged: {len(damaged):,} of its {len(video):,} frames cannot be read ({frames}). "
            "Copy or export it again."
        )
    return [
        f"{name} is damaged at {frames}. A picture that is lost repeats the one before it, "
        "and those up to the next keyframe may be smeared: check the boxes there."
    ]


def _in_words(indices: list[int]) -> str:
    """Such as "frames 3, 8 to 11"."""
    numbers = np.array(indices) + 1
    spans = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    named = [f"{span[0]}" if len(span) == 1 else f"{span[0]} to {span[-1]}" for span in spans[:_MOST_SPANS_NAMED]]
    others = sum(len(span) for span in spans[_MOST_SPANS_NAMED:])
    return ("frame " if len(indices) == 1 else "frames ") + ", ".join(named) + (f" and {others} more" if others else "")
