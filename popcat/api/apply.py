"""Label a video with no seed: by a trained model, or by ready-made detectors."""

from collections.abc import Sequence
from pathlib import Path

from popcat.corrections.record import Corrections
from popcat.errors import InputError
from popcat.models.model import Model
from popcat.pipeline import Job
from popcat.progress import Progress
from popcat.runs.folder import REPORT, Report, Run, check_free, claimed
from popcat.settings import Settings
from popcat.video import Video, open_video


def apply(
    model: Model | Path | str,
    video: Video | Path | str,
    out: Path | str,
    settings: Settings | None = None,
    *,
    progress: Progress | None = None,
) -> Run:
    """Label a video with the model folder of an earlier run."""
    job, out = Job(open_video(video), settings or Settings(), progress or Progress(), Corrections()), Path(out)
    _check_replaceable(out)
    with claimed(out):
        return job.apply(out, model)


def track(
    video: Video | Path | str,
    detectors: Sequence[Path | str],
    out: Path | str,
    settings: Settings | None = None,
    *,
    classes: Sequence[str] = (),
    progress: Progress | None = None,
) -> Run:
    """Label a video with ready-made detectors, side by side."""
    job, out = Job(open_video(video), settings or Settings(), progress or Progress(), Corrections()), Path(out)
    _check_replaceable(out)
    with claimed(out):
        return job.track(out, [str(source) for source in detectors], classes, skip_unknown=False)


def _check_replaceable(out: Path) -> None:
    check_free(out)
    if (out / REPORT).exists():
        report = Report.load(out / REPORT, "")
        if len(report.submissions) > 1 or report.reviewed:
            raise InputError(f"The run in {out} has a person's corrections. Choose another folder, or move that away.")
