"""Label a video from seeds, or correct an earlier run with more of them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from popcat.core.tracks import Tracks
from popcat.corrections import seed_file
from popcat.corrections.guidance import Guidance
from popcat.corrections.reading import with_edits
from popcat.corrections.seeds import check_boxes, numbered, with_size
from popcat.formats.seeds import describe, read_seeds
from popcat.progress import Progress
from popcat.runs.folder import REPORT, Run, VideoFacts, check_free, claimed, read_run
from popcat.runs.labelling import correct
from popcat.settings import Settings
from popcat.tracking.agreement import can_teach
from popcat.video import Video, open_video
from popcat.video.part import Part


def annotate(
    video: Video | Path | str,
    seed: Guidance | Tracks | Path | str,
    out: Path | str,
    settings: Settings | None = None,
    *,
    start: Path | str | None = None,
    progress: Progress | None = None,
) -> Run:
    """Label a video from boxes on one or more frames. `start` is a model folder to train on from.

    If `out` holds a run of this video and the seeds have grown since, they correct that run. The corrected run is
    written at once, and any learning follows.
    """
    video, out, settings, progress = open_video(video), Path(out), settings or Settings(), progress or Progress()
    check_free(out, seed)
    guidance, outside = _read_seeds(seed, video, settings, progress)
    with claimed(out):
        run = None if isinstance(seed, Guidance) else _run_to_correct(out, video, guidance.seeds)
        if run:
            run, has_a_lesson = _corrected(run, guidance.seeds, video, progress)
            if not (has_a_lesson or start or Settings.model_validate(run.report.settings) != settings):
                return run
            progress.tell("That run can be used now. Learning from the corrections may improve it further.")
        # This imports torch, which takes longer than a correction does.
        from popcat.api import learning

        if run:
            return learning.learn_from_corrections(run, video, settings, progress, start, outside)
        known_ids = Tracks.concat([guidance.previous, guidance.rejected, outside]).ids
        seeds, unnamed = numbered(guidance.seeds, int(known_ids.max(initial=0)))
        corrections = replace(guidance, seeds=seeds).as_corrections(seed_file.SOURCE, unnamed)
        return learning.learn_from_seeds(corrections, video, out, settings, progress, start, outside)


def _read_seeds(
    seed: Guidance | Tracks | Path | str, video: Video, settings: Settings, progress: Progress
) -> tuple[Guidance, Tracks]:
    """What was given for the part of the video that is to be labelled, and the seeds outside that part."""
    if not isinstance(seed, Guidance):
        seed = Guidance(seed if isinstance(seed, Tracks) else read_seeds(seed, video))
    # A box that corrects a predicted one has its real size, even in fixed-box mode.
    seeds = with_size(seed.seeds, settings.box_size, ~np.isin(seed.seeds.ids, seed.previous.ids))
    check_boxes(seeds, video)
    inside = Part.of(settings, video).holds(seeds)
    progress.tell(describe(seed.seeds))
    if not inside.all():
        progress.note(f"{(~inside).sum()} of the seeds lie outside the part to label, and are only learnt from.")
    return replace(seed, seeds=seeds[inside]), seeds[~inside]


def _run_to_correct(out: Path, video: Video, seeds: Tracks) -> Run | None:
    if not (out / REPORT).exists():
        return None
    run = read_run(out, with_polygons=False)
    facts, given = run.report.video, run.corrections().said.boxes
    return run if facts == VideoFacts.of(video) and seed_file.has_grown(seeds, given[given.drawn]) else None


def _corrected(earlier: Run, seeds: Tracks, video: Video, progress: Progress) -> tuple[Run, bool]:
    """The run with the new seeds applied, and whether they can teach its detector anything."""
    before = earlier.corrections()
    shown, given = replace(earlier.shown, known=before.numbers), before.said.boxes
    corrections = with_edits(before, seed_file.edits_from(seeds, given[given.drawn], shown, earlier.highest_id), shown)
    run = correct(earlier, corrections, video, earlier.folder, progress)
    reading = " ".join(corrections.submissions[-1].reading)
    progress.tell(f"Corrected the run in {run.folder}, keeping its track ids. {reading}".strip())
    return run, can_teach(corrections.facts_since(before.numbers), run.observations())
