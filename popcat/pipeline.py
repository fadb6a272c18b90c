"""The stages of labelling a video: from seeds, with a trained model, or with ready-made detectors."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.corrections.occlusion import in_sight
from popcat.corrections.record import Corrections
from popcat.detect.choose import detector_for, open_detector
from popcat.detect.ensemble import Ensemble
from popcat.detect.observations import Observations
from popcat.detect.observe import observe, stride_for
from popcat.detect.protocol import Detector
from popcat.errors import InputError
from popcat.models import footage
from popcat.models.device import choose_device
from popcat.models.model import Model, load_model
from popcat.progress import Progress
from popcat.propagate.choose import choose_trackers
from popcat.propagate.follow import Followed
from popcat.propagate.stage import propagate
from popcat.refine.stage import Refiner, refine, tightened
from popcat.runs.folder import Report, Run, VideoFacts, staged
from popcat.runs.labelling import write_run
from popcat.settings import Settings
from popcat.train.effort import effort_for
from popcat.train.self_training import self_train
from popcat.train.stage import train
from popcat.train.start import starting_point
from popcat.video import Video, check_video
from popcat.video.part import Part, Stretch


@dataclass(frozen=True)
class Job:
    """A video, all that people have said about it, and the `earlier` run whose ids its tracks are to keep.

    `more_seeds` lie outside the part of the video that is to be labelled. They are only learnt from.
    """

    video: Video
    settings: Settings
    progress: Progress
    corrections: Corrections
    earlier: Run | None = None
    more_seeds: Tracks = field(default_factory=Tracks.of)

    @cached_property
    def part(self) -> Part:
        return Part.of(self.settings, self.video)

    @cached_property
    def stretch(self) -> Stretch:
        """The frames to label. Their number decides whether quantising pays."""
        return Stretch.of(self.video, self.part.frames)

    def annotate(self, out: Path, start: Model | None, checkpoint: Path) -> Run:
        """The paper's figure: seed, refine, propagate, train, label.

        Training goes on from `start`. The model is saved to `checkpoint`; if it is there already, it is used as it is.
        """
        settings, progress = self.settings, self.progress
        device = choose_device(settings.device, progress.note)
        trackers = choose_trackers(settings, device, progress)
        self._check_video()

        video, said = self._to_learn_from()
        visible, hidden = in_sight(said, video)
        outlined, refiner = refine(video, visible, settings, progress)
        visible, refiner = tightened(outlined, refiner) if settings.boxes == "tight" else (outlined, refiner)
        untrained = starting_point(video, visible.seeds, settings, start)
        with progress.stage("propagate") as advance:
            size_wh = untrained.model.facts.size_for(video)
            moved = propagate(video, visible.seeds, size_wh, trackers, settings.positional_filter, advance)
        look_alikes = Tracks.of()
        if checkpoint.exists():
            progress.note("Reusing the model that an interrupted run had finished.")
            model = load_model(checkpoint)
        else:
            trained = train(untrained, refiner, visible, moved, settings, progress)
            model = self_train(trained, refiner, visible, moved, settings, progress)
            if trained.look_alikes:
                look_alikes = video.to_whole(trained.look_alikes.cells(video.size_wh))
            model = footage.having_seen(model, footage.sampled(video, range(len(video)), footage.LEARNT_FRAMES))
            with staged(checkpoint) as draft:
                model.save(draft, video.size_wh)
        with progress.stage("prepare"):
            detector = detector_for(model, self.stretch, device, polygons=not settings.boxes_only)

        segmenter = {"segmenter": refiner.segmenter.weights} if refiner.segmenter else {}
        about = self._about(
            tracker="+".join(moved.objects_by_tracker),
            objects_by_tracker=moved.objects_by_tracker,
            segmenter=settings.segmenter,
            weights={"detector": untrained.source} | segmenter,
        )
        followed = Followed.of(
            *map(video.to_whole, (said.seeds, Tracks.concat([outlined.seeds, hidden]), moved.trusted))
        )
        seen = replace(self._observe(detector, refiner), followed=followed, look_alikes=look_alikes)
        return self._write(out, seen, about, checkpoint)

    def apply(self, out: Path, model: Model | Path | str) -> Run:
        self._check_video()
        with self.progress.stage("prepare"):
            loaded = model if isinstance(model, Model) else load_model(model)
            device, polygons = choose_device(self.settings.device, self.progress.note), not self.settings.boxes_only
            detector = detector_for(loaded, self.stretch, device, polygons=polygons)
            pictures = footage.sampled(self.video, self.part.frames, footage.COMPARED_FRAMES)
            unfamiliarity = footage.unfamiliarity(loaded, pictures)
        source = "the given model" if isinstance(model, Model) else str(model)
        about = self._about(weights={"detector": source}, unfamiliarity=unfamiliarity)
        return self._write(out, self._observe(detector), about)

    def track(self, out: Path, sources: Sequence[str], classes: Sequence[str], skip_unknown: bool) -> Run:
        if not sources:
            raise InputError("Name at least one detector.")
        with self.progress.stage("prepare"):
            device, polygons = choose_device(self.settings.device, self.progress.note), not self.settings.boxes_only
            members = [open_detector(source, self.stretch, device, polygons=polygons) for source in sources]
        detector = Ensemble(members, self.video, classes, skip_unknown)
        return self._write(out, self._observe(detector), self._about(weights={"detector": ", ".join(sources)}))

    def _to_learn_from(self) -> tuple[Stretch, Guidance]:
        """The part of the video that is wanted, widened to take in every seed, and what was said about it."""
        said = Guidance.of(self.corrections.said)
        seeds = Tracks.concat([said.seeds, self.more_seeds]).with_used_classes().in_order()
        frames = [self.part.frames[0], self.part.frames[-1], *seeds.frames[[0, -1]].tolist()]
        video = Stretch.of(self.video, range(min(frames), max(frames) + 1))
        return video, Guidance(*map(video.from_whole, (seeds, said.previous, said.rejected)))

    def _check_video(self) -> None:
        """It reads every frame, which is too much for a short part of a long video."""
        if self.earlier is None and len(self.part.frames) > len(self.video) / 2:
            with self.progress.stage("check") as advance:
                for note in check_video(self.video, advance):
                    self.progress.note(note)

    def _about(self, **fields: object) -> Report:
        settings, frames = self.settings.model_dump(mode="json"), self.part.frames
        fields |= {} if len(frames) == len(self.video) else {"part": (frames[0] + 1, frames[-1] + 1)}
        return Report.model_validate(
            {"video": VideoFacts.of(self.video), "class_names": [], "settings": settings} | fields
        )

    def _observe(self, detector: Detector, refiner: Refiner | None = None) -> Observations:
        video, held = self.video, self.corrections.said.boxes.within(self.part.frames)
        frames = [
            *self.part.frames[:: stride_for(detector.speed, video)],
            self.part.frames[-1],
            *held.frames[held.drawn],
        ]
        with self.progress.stage("label") as advance:
            seen = observe(video, detector, frames, advance)
            if refiner:
                most = effort_for(self.settings).polygons
                seen = replace(
                    seen, boxes=replace(refiner, video=video).polished(seen.boxes, most, lambda _: advance(1))
                )
        return replace(seen, generation=self.earlier.report.generation + 1 if self.earlier else 1)

    def _write(self, out: Path, seen: Observations, about: Report, model: Path | None = None) -> Run:
        with staged(out) as folder:
            if model:
                shutil.copytree(model, folder / "model")
            tracks, report = write_run(folder, self.video, seen, self.corrections, self.earlier, about, self.progress)
        return Run(out, tracks, report)
