"""Clips with ground truth, as the benchmarks read them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.evaluation.truth import Truth, read_truth
from popcat.video import Video, open_video

VIDEO_SUFFIXES = {".avi", ".mkv", ".mov", ".mp4", ".webm"}


@dataclass(frozen=True)
class Clip:
    name: str
    video: Video
    truth: Truth

    def seeds(self, frames: int = 1) -> Tracks:
        """The true boxes of the first frame, or of several frames from the first to the last."""
        objects = self.truth.objects
        labelled = np.unique(objects.frames)
        return objects[np.isin(objects.frames, labelled[np.linspace(0, len(labelled) - 1, frames).astype(int)])]


def largest_clear(seeds: Tracks, count: int) -> Tracks:
    """What a person in a hurry draws: on each frame, each class's largest boxes that no other covers by a fifth."""
    kept = []
    for _, rows in seeds.by_frame():
        covered = (boxes.coverage(rows.xyxy, rows.xyxy) - np.eye(len(rows))).max(axis=1)
        clear = rows[covered < 0.2]
        clear = clear[np.argsort(-boxes.areas(clear.xyxy), kind="stable")]
        kept += [clear[clear.classes == index][:count] for index in np.unique(clear.classes)]
    return Tracks.concat(kept).in_order()


def find_clips(paths: list[Path]) -> list[Clip]:
    """Each path is a clip, or a folder of clips. A clip has `gt.txt` or `gt/gt.txt`, and a video or frames."""
    clips = []
    for path in paths:
        truths = sorted(path.rglob("gt.txt"))
        if not truths:
            raise InputError(f"There is no gt.txt under {path}.")
        for truth in truths:
            folder = truth.parent.parent if truth.parent.name == "gt" else truth.parent
            videos = (file for file in sorted(folder.iterdir()) if file.suffix.lower() in VIDEO_SUFFIXES)
            source = next(videos, folder / "img1" if (folder / "img1").is_dir() else folder)
            clips.append(Clip(folder.name, open_video(source), read_truth(truth)))
    return clips
