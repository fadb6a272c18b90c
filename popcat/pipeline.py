"""The jobs that label a video: from seeds, with a trained model, or with ready-made detectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.corrections.occlusion import in_sight
from popcat.corrections.seeds import checked_guidance, with_size
from popcat.detect.choose import detector_for, open_detector
from popcat.detect.ensemble import Ensemble
from popcat.detect.protocol import Detector
from popcat.errors import InputError
from popcat.formats.seeds import read_seeds
from popcat.models.device import choose_device
from popcat.models.model import Model, load_model
from popcat.progress import Progress
from popcat.propagate.choose import choose_trackers
from popcat.propagate.stage import propagate
from popcat.refine.stage import refine
from popcat.runs import reruns
from popcat.runs.folder import Run, check_free, staged
from popcat.runs.labelling import label
from popcat.settings import Settings
from popcat.train.self_training import self_train
from popcat.train.stage import train
from popcat.train.start import starting_point
from popcat.video import Video, open_video


@dataclass(frozen=True)
class Learnt:
    """
    seeds: the person's boxes, with SAM's polygons, and in fixed-box mode with SAM's sizes.
    propagated: the seeds as they were carried to the frames around them.
    facts: fields of the report that say what was used.
    """

    model: Model
    seeds: Tracks
    propagated: Tracks
    facts: dict[str, Any]


def annotate(
    video: Video | Path | str,
    seed: Guidance | Tracks | Path | str,
    out: Path | str,
    settings: Settings | None = None,
    *,
    start: Path | str | None = None,
    checkpoint: Path | None = None,
    progress: Progress | None = None,
) -> Run:
    """Label a video from boxes on one or more frames.

    `start` is a model folder to train on from. The trained model is also saved to `checkpoint`, and if it is there
    already, training is skipped.
    """
    video, out, settings, progress = open_video(video), Path(out), settings or Settings(), progress or Progress()
    check_free(out, seed)
    guidance, earlier = _read_inputs(video, seed, out, start, settings, progress)
    with staged(out) as folder:
        learnt = learn(video, guidance, settings, earlier, progress, checkpoint=checkpoint)
        with progress.stage("prepare"):
            learnt.model.save(folder / "model", video.size_wh)
            device = choose_device(settings.device)
            detector = detector_for(learnt.model, video, device, polygons=not settings.boxes_only)
        guidance = replace(guidance, seeds=learnt.seeds)
        labelled = label(video, detector, guidance, learnt.propagated, folder, settings, progress, **learnt.facts)
        return Run(out, *labelled)


def learn(
    video: Video,
    guidance: Guidance,
    settings: Settings,
    start: Model | None,
    progress: Progress,
    *,
    checkpoint: Path | None = None,
) -> Learnt:
    """Refine, propagate, train and self-train. `annotate` describes `start` and `checkpoint`."""
    trackers = choose_trackers(settings, choose_device(settings.device), progress)
    visible, hidden = in_sight(guidance, video)

    visible, refiner = refine(video, visible, settings, progress)
    untrained = starting_point(video, visible.seeds, settings, start)
    with progress.stage("propagate") as advance:
        size_wh = untrained.model.facts.size_for(video)
        moved = propagate(video, visible.seeds, size_wh, trackers, settings.positional_filter, advance)
    if checkpoint and checkpoint.exists():
        progress.note("Reusing the model that an interrupted run had finished.")
        model = load_model(checkpoint)
    else:
        trained = train(untrained, refiner, visible, moved, settings, progress)
        model = self_train(trained, refiner, visible, moved, settings, progress)
        if checkpoint:
            with staged(checkpoint) as draft:
                model.save(draft, video.size_wh)

    facts = {
        "tracker": "+".join(moved.objects_by_tracker),
        "objects_by_tracker": moved.objects_by_tracker,
        "segmenter": settings.segmenter,
        "weights": {"detector": untrained.source}
        | ({"segmenter": refiner.segmenter.weights} if refiner.segmenter else {}),
    }
    return Learnt(model, Tracks.concat([visible.seeds, hidden]), moved.trusted, facts)


def apply(
    model: Path | str,
    video: Video | Path | str,
    out: Path | str,
    settings: Settings | None = None,
    *,
    guidance: Guidance | None = None,
    progress: Progress | None = None,
) -> Run:
    """Label a video with the model folder of an earlier run."""
    video, settings, progress = open_video(video), settings or Settings(), progress or Progress()
    with progress.stage("prepare"):
        detector = detector_for(
            load_model(model), video, choose_device(settings.device), polygons=not settings.boxes_only
        )
    return _label_untrained(video, detector, [str(model)], guidance, Path(out), settings, progress)


def track(
    video: Video | Path | str,
    detectors: Sequence[Path | str],
    out: Path | str,
    settings: Settings | None = None,
    *,
    classes: Sequence[str] = (),
    skip_unknown: bool = False,
    guidance: Guidance | None = None,
    progress: Progress | None = None,
) -> Run:
    """Label a video with ready-made detectors, side by side. `skip_unknown` allows `classes` that none of them has."""
    video, settings, progress = open_video(video), settings or Settings(), progress or Progress()
    sources, device = [str(source) for source in detectors], choose_device(settings.device)
    if not sources:
        raise InputError("Name at least one detector.")
    with progress.stage("prepare"):
        members = [open_detector(source, video, device, polygons=not settings.boxes_only) for source in sources]
    return _label_untrained(
        video, Ensemble(members, video, classes, skip_unknown), sources, guidance, Path(out), settings, progress
    )


def _read_inputs(
    video: Video,
    seed: Guidance | Tracks | Path | str,
    out: Path,
    start: Path | str | None,
    settings: Settings,
    progress: Progress,
) -> tuple[Guidance, Model | None]:
    if not isinstance(seed, Guidance):
        seeds = seed if isinstance(seed, Tracks) else read_seeds(seed, video)
        seeds = with_size(seeds, settings.box_size)
        seed = Guidance(seeds)
        if earlier := reruns.earlier_run(out, video, seeds):
            progress.note(f"The seeds add frames to the run in {out}: keeping its track ids and training its model on.")
            seed, start = reruns.as_correction(seeds, earlier.tracks), start or earlier.model
    return checked_guidance(seed, video, settings.box_size), load_model(start) if start else None


def _label_untrained(
    video: Video,
    detector: Detector,
    sources: list[str],
    guidance: Guidance | None,
    out: Path,
    settings: Settings,
    progress: Progress,
) -> Run:
    guidance, used = guidance or Guidance(Tracks.of()), {"detector": ", ".join(sources)}
    check_free(out)
    with staged(out) as folder:
        return Run(out, *label(video, detector, guidance, Tracks.of(), folder, settings, progress, weights=used))
