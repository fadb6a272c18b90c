"""Several detectors side by side, as one."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.detect.protocol import Detector
from popcat.detect.suppress import winners
from popcat.errors import InputError
from popcat.video.base import Timeline, resized


class Ensemble:
    """Classes of the same name are one class. `classes` keeps only those named, in any letter case."""

    def __init__(
        self, members: Sequence[Detector], video: Timeline, classes: Sequence[str], skip_unknown: bool
    ) -> None:
        self.members = members
        self.sizes = [video.size_at(member.scale_for(video.size_wh)) for member in members]
        self.speed = max(member.speed for member in members)
        known = list(dict.fromkeys(name for member in members for name in member.class_names))
        wanted = {name.casefold() for name in classes}
        unknown = wanted - {name.casefold() for name in known}
        if unknown and (unknown == wanted or not skip_unknown):
            raise InputError(f"No detector knows the class {min(unknown)!r}. They know: {', '.join(known)}.")
        self.class_names = tuple(name for name in known if not wanted or name.casefold() in wanted)

    def scale_for(self, size_wh: tuple[int, int]) -> float:
        return max(member.scale_for(size_wh) for member in self.members)

    def detect(self, pictures: Sequence[Array]) -> list[Tracks]:
        def run(member: Detector, size_wh: tuple[int, int]) -> list[Tracks]:
            back = np.divide(pictures[0].shape[1::-1], size_wh)
            found = member.detect([resized(picture, size_wh) for picture in pictures])
            return [rows.with_class_names(self.class_names).scaled(back) for rows in found]

        with ThreadPoolExecutor(len(self.members)) as pool:
            merged = [Tracks.concat(parts) for parts in zip(*pool.map(run, self.members, self.sizes), strict=True)]
        return [rows[winners(rows.xyxy, rows.scores, rows.classes)] for rows in merged]
