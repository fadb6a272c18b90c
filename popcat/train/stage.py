"""The train stage: a model learns the drawn frames, and the frames that the seeds were carried to."""

from dataclasses import dataclass

import numpy as np

from popcat.core import boxes
from popcat.corrections.guidance import Guidance
from popcat.detect import pyramid
from popcat.models.device import choose_device
from popcat.models.model import Model
from popcat.progress import Progress, part
from popcat.propagate.stage import Propagation
from popcat.refine.stage import Refiner
from popcat.settings import Settings
from popcat.train import lessons
from popcat.train.crops import ZOOM
from popcat.train.examples import Examples
from popcat.train.look_alikes import LookAlikes
from popcat.train.loop import trained_copy
from popcat.train.start import Schedule, Start


@dataclass(frozen=True)
class Trained:
    """A model, and what self-training needs to go on from it."""

    model: Model
    schedule: Schedule
    examples: Examples
    look_alikes: LookAlikes | None
    random: np.random.Generator


def train(
    start: Start, refiner: Refiner, guidance: Guidance, propagation: Propagation, settings: Settings, progress: Progress
) -> Trained:
    video, facts, schedule = refiner.video, start.model.facts, start.schedule
    size_wh, reviewed = facts.size_for(video), len(guidance.previous) > 0
    with progress.stage("train") as advance:
        examples = lessons.from_seeds(video, size_wh, guidance)
        # The other boxes of the frames near a correction are not certain, and self-training reaches them.
        if not reviewed:
            examples += lessons.from_propagation(refiner, size_wh, guidance.seeds, propagation, part(advance, 0, 0.1))

        look_alikes = None
        # After a review, what has no box was seen and left without one.
        if not (settings.only_seeded or reviewed):
            look_alikes = LookAlikes(examples, video, choose_device(settings.device))
            examples = look_alikes.marked(examples)

        random = np.random.default_rng(settings.random_seed)
        share = schedule.seeds + (0 if settings.self_training else sum(schedule.rounds))
        network = trained_copy(start.model.network, examples, share, settings, random, part(advance, 0.2, 1))

    extents = boxes.extents(np.concatenate([guidance.seeds.xyxy * ZOOM, guidance.previous.xyxy]))
    facts = facts.changed(levels=pyramid.levels_for(extents * facts.scale_for(video.size_wh)))
    return Trained(Model(network, facts), schedule, examples, look_alikes, random)
