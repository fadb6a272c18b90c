"""The labelling pass: a detector and a video in, a run's files out."""

from pathlib import Path
from typing import Any

import numpy as np

from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.detect.known import Known
from popcat.detect.observe import observe, stride_for
from popcat.detect.protocol import Detector
from popcat.progress import Progress
from popcat.runs.folder import Report, VideoFacts, write_labels, write_report
from popcat.settings import Settings
from popcat.tracking.doubt import frames_to_check
from popcat.tracking.tracker import build_tracks
from popcat.video import Video


def label(
    video: Video,
    detector: Detector,
    guidance: Guidance,
    propagated: Tracks,
    folder: Path,
    settings: Settings,
    progress: Progress,
    **facts: Any,
) -> tuple[Tracks, Report]:
    """`facts` are further fields of the report."""
    drawn = np.unique(guidance.seeds.frames)
    with progress.stage("label") as advance:
        frames = [*range(0, len(video), stride_for(detector.speed, video)), len(video) - 1, *drawn]
        seen = observe(video, detector, frames, Known(guidance.seeds, propagated, guidance.previous), advance)
        tracks = build_tracks(seen, guidance, only_seeded=settings.only_seeded and len(drawn) > 0)
        tracks = (
            tracks.boxed_in() if seen.boxes.has_polygon.any() and not settings.boxes_only else tracks.without_polygons()
        )
    with progress.stage("write"):
        score = round(float(tracks.scores.mean()), 3) if len(tracks) else 0.0
        to_check = frames_to_check(seen, tracks, drawn)
        write_labels(folder, video, tracks, score)
    report = Report(
        video=VideoFacts.of(video),
        class_names=list(tracks.class_names),
        settings=settings.model_dump(mode="json"),
        seconds={stage: round(seconds, 2) for stage, seconds in progress.seconds.items()},
        notes=progress.notes,
        score=score,
        seed_frames=(drawn + 1).tolist(),
        review_frames=[frame + 1 for frame in to_check],
        **facts,
    )
    write_report(folder, report)
    return tracks, report
