"""Ground truth, and the part of a result that is scored against it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from popcat.core import boxes
from popcat.core.matching import covered_share, matching_rows
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats.box_files import in_use, read_boxes
from popcat.video import Video

MATCH_IOU = 0.5


@dataclass(frozen=True)
class Truth:
    """`masks` is a folder of indexed PNGs, one for each frame, whose values are track ids; 255 is ignored."""

    objects: Tracks
    ignored: Tracks
    masks: Path | None = None

    def scored_part(self, found: Tracks) -> Tracks:
        """Without the boxes that match no object and lie mostly in an ignore region."""
        matched = matching_rows(found, self.objects, MATCH_IOU) >= 0
        return found[matched | (covered_share(found, self.ignored) <= 0.5)]


def read_truth(path: Path | str, masks: Path | None = None, open_video: Callable[[], Video] | None = None) -> Truth:
    """Any file that seeds can be read from. Masks default to a `masks` folder beside it.

    `open_video` is called only if the file has pictures' names or shares of their size, rather than frames and pixels.
    """
    path = Path(path)

    def no_video() -> Video:
        raise InputError(f"{path.name} can only be read together with its video.")

    rows = read_boxes(path, open_video or no_video, interpolated=True)
    objects = rows[rows.scores != 0]
    if not boxes.areas(objects.xyxy).any():
        raise InputError(f"{path.name} has no true boxes, only points or regions to ignore.")
    if masks and not masks.is_dir():
        raise InputError(f"The folder of masks {masks} does not exist.")
    beside = path.parent / "masks"
    return Truth(in_use(objects), rows[rows.scores == 0], masks or (beside if beside.is_dir() else None))
