"""Teach a model one video: first from the seeds, then from its own tracks."""

import math

import numpy as np
import torch

from popcat import boxes, yolo
from popcat.compute import choose_device
from popcat.detect import pyramid
from popcat.detect.yolo import YoloDetector, torch_engine
from popcat.guidance import Guidance
from popcat.model import Model, ModelFacts
from popcat.progress import Advance, Progress, part
from popcat.propagate.stage import Propagation
from popcat.refine.stage import Refiner
from popcat.settings import Settings
from popcat.tracking.observe import observe, stride_for
from popcat.tracking.tracker import build_tracks
from popcat.tracks import Tracks
from popcat.train import lessons, self_training
from popcat.train.crops import ZOOM, Batches
from popcat.train.examples import Examples
from popcat.train.lessons import without_look_alikes
from popcat.train.loop import fit
from popcat.train.scale import frame_side_for
from popcat.video import Video

WARM_UP_SHARE = 0.12
FIRST_SHARE = 0.28
ROUNDS = 2
RESUMED_SHARE = 0.45
MOST_LOSS = 0.05


def starting_network(settings: Settings, class_names: tuple[str, ...], start: Model | None) -> yolo.Network:
    torch.manual_seed(settings.random_seed)
    if start:
        return yolo.for_classes(start.network, class_names)
    if settings.detector:
        return yolo.network_from(settings.detector, class_names)
    return yolo.new_network(class_names, masks=not settings.boxes_only and settings.segmenter != "none")


class Teacher:
    def __init__(self, model: Model, settings: Settings, progress: Progress, *, resumed: bool) -> None:
        self.model, self.settings, self.progress, self.resumed = model, settings, progress, resumed
        self.device = choose_device(settings.device)
        self.random = np.random.default_rng(settings.random_seed)
        self.examples = Examples()

    @classmethod
    def for_videos(
        cls, drawn: list[tuple[Video, Tracks]], settings: Settings, progress: Progress, start: Model | None
    ) -> "Teacher":
        """A new model for these boxes, or one that goes on from `start`."""
        class_names = Tracks.join(objects[:0] for _, objects in drawn).class_names
        side = frame_side_for(drawn)
        # A model is of use only near the scale that it learnt.
        near = start and abs(math.log(start.facts.frame_side / side)) < math.log(ZOOM)
        facts = start.facts.model_copy() if start and near else ModelFacts(frame_side=side)
        return cls(Model(starting_network(settings, class_names, start), facts), settings, progress, resumed=bool(near))

    def fit(self, examples: Examples, share: float, advance: Advance) -> None:
        steps = max(round(self.settings.steps * share * (RESUMED_SHARE if self.resumed else 1)), 1)
        batches = Batches(examples, self.random, vary_colours=not self.settings.only_seeded)
        fit(self.model.network, batches, steps, self.device, advance)

    def detector(self) -> YoloDetector:
        return YoloDetector(self.model, torch_engine(self.model.network, self.device), polygons=False)

    def teach(self, refiner: Refiner, guidance: Guidance, moved: Propagation, known: Tracks) -> Model:
        size_wh = self.model.facts.size_for(refiner.video)
        self.levels = self.model.facts.levels = pyramid.MOST_LEVELS
        with self.progress.stage("examples") as advance:
            examples = lessons.from_seeds(refiner.video, size_wh, guidance)
            examples += lessons.from_propagation(refiner, size_wh, guidance, moved, advance)
        self.learn_from_seeds(examples, refiner.video)
        if self.settings.self_training:
            self.learn_from_tracks(refiner, guidance, known)
        self.model.facts.levels = self.levels
        return self.model

    def learn_from_seeds(self, examples: Examples, video: Video) -> None:
        with self.progress.stage("train") as advance:
            self.fit(examples, WARM_UP_SHARE, part(advance, 0, 0.3))
            self.examples = examples
            if not self.settings.only_seeded:
                self.examples = without_look_alikes(examples, self.detector(), video)
            rest = FIRST_SHARE if self.settings.self_training else 1 - WARM_UP_SHARE
            self.fit(self.examples, rest, part(advance, 0.3, 1))

    def learn_from_tracks(self, refiner: Refiner, guidance: Guidance, known: Tracks) -> None:
        video, facts = refiner.video, self.model.facts
        size_wh = video.size_at(facts.scale_for(video.size_wh))
        cutouts = Examples()
        with self.progress.stage("self-train") as whole:
            for round_ in range(ROUNDS):
                advance = part(whole, round_ / ROUNDS, (round_ + 1) / ROUNDS)
                stride = stride_for(facts.speed, video.fps)
                frames = self_training.sample_frames(len(video), stride, np.unique(guidance.seeds.frames), round_)
                seen = observe(video, self.detector(), frames, known, part(advance, 0, 0.2))
                tracks = build_tracks(seen, guidance, only_seeded=self.settings.only_seeded)
                facts.speed = self_training.speed_of(tracks, video.fps) or facts.speed
                self.levels = pyramid.levels_for(boxes.extents(tracks.xyxy) * facts.scale_for(video.size_wh))
                lesson = self_training.from_tracks(
                    refiner, size_wh, seen, tracks, self.settings.only_seeded, part(advance, 0.2, 0.35)
                )
                self.fit(
                    self.examples + cutouts + lesson, (1 - WARM_UP_SHARE - FIRST_SHARE) / ROUNDS, part(advance, 0.35, 1)
                )
                cutouts += Examples([], lesson.cutouts)
