"""Teach a model one video: first from the seeds, then from its own tracks."""

import math
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.detect import pyramid
from popcat.detect.known import Known
from popcat.detect.observe import Observations, observe, stride_for
from popcat.detect.yolo import YoloDetector, torch_engine
from popcat.models import yolo
from popcat.models.device import choose_device
from popcat.models.model import Model, ModelFacts
from popcat.progress import Advance, Progress, part, unwatched
from popcat.propagate.stage import Propagation
from popcat.refine.stage import Refiner
from popcat.settings import Settings
from popcat.tracking.tracker import build_tracks
from popcat.train import lessons, self_training
from popcat.train.crops import ZOOM, Batches
from popcat.train.examples import Examples
from popcat.train.look_alikes import LookAlikes
from popcat.train.loop import fit
from popcat.train.scale import frame_side_for
from popcat.video import Video


@dataclass(frozen=True)
class Schedule:
    """Shares of the `steps` setting: the seeds, and each round of self-training.

    `outlines` is how many tracked objects SAM outlines for each round.
    """

    seeds: float
    rounds: tuple[float, ...]
    outlines: int


FRESH = Schedule(0.3, (0.3, 0.4), 32)
RESUMED = Schedule(0.15, (0.25,), 16)


class Trainer:
    def __init__(self, model: Model, settings: Settings, progress: Progress, schedule: Schedule) -> None:
        self.model, self.settings, self.progress, self.schedule = model, settings, progress, schedule
        self.device = choose_device(settings.device)
        self.random = np.random.default_rng(settings.random_seed)

    @classmethod
    def for_videos(
        cls, drawn: list[tuple[Video, Tracks]], settings: Settings, progress: Progress, start: Model | None
    ) -> "Trainer":
        """A new model for these boxes, or one that goes on from `start`."""
        class_names, side = Tracks.concat(objects[:0] for _, objects in drawn).class_names, frame_side_for(drawn)
        torch.manual_seed(settings.random_seed)
        if start:
            network = yolo.for_classes(start.network, class_names)
            # What it knows holds only near the scale that it learnt.
            if abs(math.log(start.facts.frame_side / side)) < 2 * math.log(ZOOM):
                return cls(Model(network, start.facts.model_copy()), settings, progress, RESUMED)
        elif settings.detector:
            network = yolo.network_from(settings.detector, class_names)
        else:
            network = yolo.new_network(class_names, masks=not settings.boxes_only and settings.segmenter != "none")
        return cls(Model(network, ModelFacts(frame_side=side)), settings, progress, FRESH)

    def teach(self, refiner: Refiner, guidance: Guidance, moved: Propagation) -> Model:
        video, schedule, facts = refiner.video, self.schedule, self.model.facts
        rounds = schedule.rounds if self.settings.self_training else ()
        with self.progress.stage("train") as advance:
            examples = lessons.from_seeds(video, facts.size_for(video), guidance)
            # The other boxes of the frames near a correction are not certain, and self-training reaches them.
            if not len(guidance.previous):
                size_wh = facts.size_for(video)
                examples += lessons.from_propagation(refiner, size_wh, guidance.seeds, moved, part(advance, 0, 0.1))
            known_sizes = boxes.extents(np.concatenate([guidance.seeds.xyxy * ZOOM, guidance.previous.xyxy]))
            facts.levels = pyramid.levels_for(known_sizes * facts.scale_for(video.size_wh))
            # After a review, what has no box was seen and left without one.
            complete = self.settings.only_seeded or len(guidance.previous)
            alike = None if complete else LookAlikes(examples, video, self.device)
            examples = alike.marked(examples) if alike else examples
            self.fit(examples, schedule.seeds + sum(schedule.rounds) - sum(rounds), part(advance, 0.2, 1))
        if rounds:
            with self.progress.stage("self-train") as advance:
                known = Known(guidance.seeds, moved.trusted, guidance.previous)
                self._learn_from_tracks(examples, refiner, guidance, known, alike, advance)
        return self.model

    def fit(self, examples: Examples, share: float, advance: Advance) -> None:
        batches = Batches(examples, self.random, vary_colours=not self.settings.only_seeded)
        fit(self.model.network, batches, max(round(self.settings.steps * share), 1), self.device, advance)

    def fit_to(self, video: Video, tracks: Tracks) -> None:
        """Set how often and at how many sizes to detect, from how these objects move and how large they get."""
        facts = self.model.facts
        facts.speed = self_training.speed_of(tracks, video.fps) or facts.speed
        facts.levels = pyramid.levels_for(boxes.extents(tracks.xyxy) * facts.scale_for(video.size_wh))

    def look_over(self, video: Video, known: Known, round_: int, advance: Advance) -> Observations:
        """Detect on short stretches across the video."""
        stride = stride_for(self.model.facts.speed, video)
        frames = self_training.sample_frames(len(video), stride, np.unique(known.seeds.frames), round_)
        # Before a review, nothing says how large the objects will get.
        detector = self.detector(None if len(known.reviewed) else pyramid.MOST_LEVELS)
        return observe(video, detector, frames, known, advance)

    def detector(self, levels: int | None = None) -> YoloDetector:
        model = Model(self.model.network, self.model.facts.model_copy(update={"levels": levels} if levels else {}))
        return YoloDetector(model, torch_engine(model.network, self.device), polygons=False)

    def _learn_from_tracks(
        self,
        examples: Examples,
        refiner: Refiner,
        guidance: Guidance,
        known: Known,
        alike: LookAlikes | None,
        whole: Advance,
    ) -> None:
        video, network, only_seeded = refiner.video, self.model.network, self.settings.only_seeded
        rounds, probe = self.schedule.rounds, self_training.probe_frames(len(video))
        quality = self._quality(video, examples, probe)
        for number, share in enumerate(rounds):
            advance = part(whole, number / len(rounds), (number + 1) / len(rounds))
            seen = self.look_over(video, known, number, part(advance, 0, 0.2))
            tracks = build_tracks(seen, guidance, only_seeded=only_seeded)
            self.fit_to(video, tracks)
            self.model.facts.speed *= self_training.PREDICTABLE_DISCOUNT if self_training.is_predictable(seen) else 1
            size_wh = self.model.facts.size_for(video)
            lesson = self_training.from_tracks(
                refiner, size_wh, seen, tracks, only_seeded, alike, self.schedule.outlines, part(advance, 0.2, 0.35)
            )
            before = deepcopy(network.state_dict())
            self.fit(examples + lesson, share, part(advance, 0.35, 1))
            reached = self._quality(video, examples, probe)
            if reached.worse_than(quality):
                network.load_state_dict(before)
                self.progress.note(f"Self-training round {number + 1} made the model worse, and was not kept.")
                continue
            examples, quality = examples + Examples([], lesson.cutouts), reached

    def _quality(self, video: Video, examples: Examples, probe: Array) -> self_training.Quality:
        detector = self.detector()
        return self_training.Quality.of(detector, examples, observe(video, detector, probe, Known(), unwatched))
