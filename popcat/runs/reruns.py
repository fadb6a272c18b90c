"""A second run into the same folder with more seed frames is a correction of the first."""

from pathlib import Path

import numpy as np

from popcat.core.matching import matching_rows
from popcat.core.sampling import COMPLETE
from popcat.core.tracks import NO_ID, Tracks
from popcat.corrections.fixes import around_fixes
from popcat.corrections.guidance import Guidance
from popcat.errors import InputError
from popcat.runs.folder import Run, VideoFacts, read_run
from popcat.video import Video

REDRAWN = 0.25  # The least overlap at which a new box is taken to correct an old one.


def earlier_run(folder: Path, video: Video, seeds: Tracks) -> Run | None:
    try:
        run = read_run(folder, with_polygons=False)
    except InputError:
        return None
    extended = set() < set(run.report.seed_frames) < set((seeds.frames + 1).tolist())
    return run if extended and run.report.video == VideoFacts.of(video) and run.model.is_dir() else None


def as_correction(seeds: Tracks, earlier: Tracks) -> Guidance:
    """Seeds without an id take that of the track they lie on. A seed's own id is never given to another object."""
    match = matching_rows(seeds, earlier, REDRAWN)
    lies_on = np.r_[earlier.ids, NO_ID][match]
    taken = np.setdiff1d(seeds.ids, seeds.ids[seeds.ids == lies_on])
    fresh = max(earlier.ids.max(initial=0), seeds.ids.max(initial=0)) + 1
    renamed = np.where(np.isin(earlier.ids, taken), earlier.ids + fresh, earlier.ids)
    ids = np.where(seeds.ids < 0, np.r_[renamed, NO_ID][match], seeds.ids)
    ids[ids < 0] = max(fresh, renamed.max(initial=0) + 1) + np.arange((ids < 0).sum())
    # On a frame that was drawn in full, whatever was not drawn is not there.
    full = [
        frame for frame, rows in seeds.by_frame() if len(rows) >= COMPLETE * np.count_nonzero(earlier.frames == frame)
    ]
    seeds = seeds.changed(ids=ids)
    previous = around_fixes(earlier.changed(ids=renamed), seeds)
    replaced = np.isin(previous.frames, full) | (matching_rows(previous, seeds, 0.7) >= 0)
    return Guidance(seeds, previous=previous[~replaced])
