"""The self-train stage: in each round the model tracks a sample of the video, and learns from those tracks."""

from copy import deepcopy
from functools import partial

import numpy as np

from popcat.corrections.guidance import Guidance
from popcat.detect import pyramid
from popcat.models.device import choose_device
from popcat.models.model import Model
from popcat.progress import Progress, part
from popcat.propagate.stage import Propagation
from popcat.refine.stage import Refiner
from popcat.settings import Settings
from popcat.train import motion
from popcat.train.amendments import with_mistakes, with_unmoved
from popcat.train.effort import effort_for
from popcat.train.examples import Examples
from popcat.train.loop import trained_copy
from popcat.train.quality import has_forgotten, is_worse
from popcat.train.stage import Trained
from popcat.train.survey import afforded, box_detector, sample_frames, survey
from popcat.train.track_lessons import from_tracks


def self_train(
    trained: Trained,
    refiner: Refiner,
    guidance: Guidance,
    propagation: Propagation,
    settings: Settings,
    progress: Progress,
) -> Model:
    """A round that makes the model worse is not kept. Nor would the next be, so its steps go to what is known."""
    if not settings.self_training:
        return trained.model
    video, device, effort = refiner.video, choose_device(settings.device), effort_for(settings)
    rounds = trained.schedule.rounds[-effort.rounds :]
    network, facts = trained.model.network, trained.model.facts
    examples, random = trained.examples, deepcopy(trained.random)
    with progress.stage("self-train") as whole:
        for number, round_ in enumerate(rounds):
            advance = part(whole, number / len(rounds), (number + 1) / len(rounds))
            stretches = afforded(round_.stretches, facts)
            # Before a review, nothing says how large the objects will get.
            levels = facts.levels if len(guidance.previous) else pyramid.MOST_LEVELS
            seen, tracks = survey(
                video,
                box_detector(Model(network, facts.changed(levels=levels)), device),
                sample_frames(video, facts, np.unique(guidance.seeds.frames), stretches, number),
                guidance,
                propagation.trusted,
                only_seeded=settings.only_seeded,
                advance=part(advance, 0, 0.2),
            )
            facts = motion.facts_for(facts, video, tracks, predictable=motion.is_predictable(seen))
            lesson = from_tracks(
                refiner,
                facts.size_for(video),
                seen,
                tracks,
                settings.only_seeded,
                trained.look_alikes,
                stretches,
                round(round_.outlines * effort.outlines),
                part(advance, 0.2, 0.35),
            )
            taught = with_mistakes(examples + with_unmoved(lesson, examples, guidance.rejected), seen)
            is_failing = partial(has_forgotten, facts=facts, device=device, video=video, tracked=tracks)
            training = part(advance, 0.35, 1)
            candidate = trained_copy(network, taught, round_.share, settings, random, training, is_failing)
            if not (
                is_failing(candidate)
                or is_worse(Model(candidate, facts), Model(network, facts), device, video, examples)
            ):
                network, examples = candidate, examples + Examples(cutouts=lesson.cutouts)
                continue
            progress.note(f"Self-training round {number + 1} made the model worse, and was not kept.")
            if left := sum(later.share for later in rounds[number + 1 :]):
                network = trained_copy(
                    network, examples, left, settings, random, part(whole, (number + 1) / len(rounds), 1)
                )
            break
    return Model(network, facts)
