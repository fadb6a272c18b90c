"""The train stage: a model learns the drawn frames, with their undrawn objects, and the frames around them."""

from dataclasses import dataclass, replace

import numpy as np

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.detect import pyramid
from popcat.models.device import choose_device
from popcat.models.model import Model
from popcat.progress import Progress, part, unwatched
from popcat.propagate.flow import FlowTracker
from popcat.propagate.stage import Propagation, propagate
from popcat.refine.stage import Refiner
from popcat.settings import Settings
from popcat.train import lessons
from popcat.train.crops import ZOOM
from popcat.train.examples import Examples
from popcat.train.features import Dino
from popcat.train.look_alikes import LookAlikes
from popcat.train.loop import trained_copy
from popcat.train.scale import frame_side_of
from popcat.train.start import FRESH, Schedule, Start
from popcat.train.undrawn import undrawn_objects

STILL_UNFOUND = 0.83  # The size of the objects that nobody drew and no search found, in that of the others.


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
    seeds, reviewed = guidance.seeds, len(guidance.previous) > 0
    with progress.stage("train") as advance:
        # After a review, what has no box was seen and left without one.
        dino = None if settings.only_seeded or reviewed else Dino(choose_device(settings.device))
        if dino and len(undrawn := undrawn_objects(refiner, dino, seeds)):
            progress.note(f"Undrawn look-alikes on frame {undrawn.frames[0] + 1}, learnt from too: {len(undrawn)}.")
            seeds = Tracks.concat([seeds, undrawn])
            if schedule is FRESH:  # People draw the large objects first, and the rest may need a larger picture.
                facts = facts.changed(frame_side=frame_side_of(video, seeds.scaled(STILL_UNFOUND), settings))
            flow = [FlowTracker()]
            propagation += propagate(video, undrawn, facts.size_for(video), flow, settings.positional_filter, unwatched)
        advance(0.15)

        size_wh = facts.size_for(video)
        examples = lessons.from_seeds(video, size_wh, replace(guidance, seeds=seeds))
        # The other boxes of the frames near a correction are not certain, and self-training reaches them.
        if not reviewed:
            examples += lessons.from_propagation(refiner, size_wh, seeds, propagation, part(advance, 0.15, 0.3))
        look_alikes = LookAlikes(dino, examples) if dino else None
        examples = look_alikes.marked(examples) if look_alikes else examples

        random = np.random.default_rng(settings.random_seed)
        share = schedule.seeds + (0 if settings.self_training else sum(round_.share for round_ in schedule.rounds))
        network = trained_copy(start.model.network, examples, share, settings, random, part(advance, 0.4, 1))

    extents = boxes.extents(np.concatenate([seeds.xyxy * ZOOM, guidance.previous.xyxy]))
    facts = facts.changed(levels=pyramid.levels_for(extents * facts.scale_for(video.size_wh)))
    return Trained(Model(network, facts), schedule, examples, look_alikes, random)
