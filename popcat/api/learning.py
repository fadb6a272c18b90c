"""The training that `annotate` does, which never loses a model that it has finished."""

import shutil
import tempfile
from pathlib import Path

from popcat.core.tracks import Tracks
from popcat.corrections.record import Corrections
from popcat.corrections.seeds import numbered
from popcat.models.model import load_model
from popcat.pipeline import Job
from popcat.progress import Progress
from popcat.runs.folder import Run
from popcat.runs.labelling import correct
from popcat.settings import Settings
from popcat.tracking.agreement import is_no_worse
from popcat.video import Video

UNFINISHED_MODEL = "unfinished-model"


def learn_from_seeds(
    corrections: Corrections,
    video: Video,
    out: Path,
    settings: Settings,
    progress: Progress,
    start: Path | str | None,
    more_seeds: Tracks,
) -> Run:
    more_seeds, _ = numbered(more_seeds, corrections.said.highest_id)
    return _keeping_the_model(Job(video, settings, progress, corrections, None, more_seeds), out, out, start)


def learn_from_corrections(
    run: Run,
    video: Video,
    settings: Settings,
    progress: Progress,
    start: Path | str | None = None,
    more_seeds: Tracks | None = None,
) -> Run:
    """Train a run's model on. The result replaces the run if it agrees as well with people, or has other settings."""
    out, corrections = run.folder, run.corrections()
    job = Job(video, settings, progress, corrections, run, numbered(more_seeds or Tracks.of(), run.highest_id)[0])
    with tempfile.TemporaryDirectory(dir=out, prefix=".learning-") as scratch:
        learnt = _keeping_the_model(job, Path(scratch), out, start or (run.model if run.model.is_dir() else None))
        settings_differ = Settings.model_validate(run.report.settings) != settings
        if settings_differ or is_no_worse(learnt.observations(), run.observations(), corrections.said):
            return correct(learnt, corrections, video, out, progress, earlier=run)
    progress.tell("The new model agrees less with your boxes than the old one did, so it was not kept.")
    return run


def _keeping_the_model(job: Job, folder: Path, out: Path, start: Path | str | None) -> Run:
    """If the job fails after training, its model stays in `out`."""
    model, checkpoint = load_model(start) if start else None, out / UNFINISHED_MODEL
    shutil.rmtree(checkpoint, ignore_errors=True)
    try:
        run = job.annotate(folder, model, checkpoint)
    except BaseException:
        if checkpoint.exists():
            job.progress.tell(f"The trained model is kept in {checkpoint}. `popcat apply` and `--model` take it.")
        raise
    shutil.rmtree(checkpoint)
    return run
