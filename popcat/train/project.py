"""One model from several labelled videos, and a way to compare two such models."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popcat.core.boxes import Array
from popcat.core.sampling import complete_frames, spread
from popcat.core.tracks import Tracks
from popcat.evaluation.detection import average_precision
from popcat.models.device import choose_device
from popcat.models.model import Model, ModelFacts, load_model
from popcat.progress import Progress, part
from popcat.refine.choose import choose_segmenter
from popcat.refine.stage import refine_seeds
from popcat.settings import Settings
from popcat.train import motion
from popcat.train.examples import Examples, gather
from popcat.train.loop import trained_copy
from popcat.train.scale import frame_side_for, shares_of_frame
from popcat.train.start import new_network
from popcat.train.survey import box_detector, sample_frames, survey
from popcat.video import Video

PLATES = 240  # Over all videos, which bounds the memory.
OUTLINES = 128
FEWEST_EACH = 4
LONGEST_TRAINING = 4  # In runs of `steps`. It grows with the root of the number of videos.
LOOKED_OVER = 3  # Videos on which it is seen whether flow can stand in for most detections.
NEIGHBOURS = 5  # Frames this near to a held-out one are too like it to train on.


@dataclass(frozen=True)
class LabelledVideo:
    """`truth` is what a person drew or accepted, `guesses` the rest of a prediction. `held_out` frames are not used."""

    video: Video
    truth: Tracks
    guesses: Tracks
    held_out: Sequence[int] = ()

    def without(self, frames: Sequence[int]) -> "LabelledVideo":
        near = np.add.outer(frames, np.arange(-NEIGHBOURS, NEIGHBOURS + 1))
        truth, guesses = (rows[~np.isin(rows.frames, near)] for rows in (self.truth, self.guesses))
        return LabelledVideo(self.video, truth, guesses)


def train_model(videos: Sequence[LabelledVideo], out: Path, settings: Settings, progress: Progress) -> list[list[int]]:
    """Write a model folder, and return the frames of each video that had labels to offer.

    It starts from no earlier model, so that a label which was withdrawn leaves no trace.
    """
    videos = [labelled.without(labelled.held_out) for labelled in videos]
    names, device = Tracks.concat(v.truth[:0] for v in videos).class_names, choose_device(settings.device)
    facts = ModelFacts(
        frame_side=frame_side_for([(v.video.size_wh, shares_of_frame(v.truth, v.video.size_wh)) for v in videos])
    )
    segmenter, examples = choose_segmenter(settings, device), Examples()
    plates, outlines = (max(total // len(videos), FEWEST_EACH) for total in (PLATES // 2, OUTLINES))
    with progress.stage("refine") as advance:
        for index, labelled in enumerate(videos):
            truth, guesses = labelled.truth.with_class_names(names), labelled.guesses.with_class_names(names)
            chosen = np.r_[spread(np.unique(truth.frames), plates), truth.frames[truth.has_polygon]]
            step = part(advance, index / len(videos), (index + 1) / len(videos))
            truth, _ = refine_seeds(
                labelled.video, truth[np.isin(truth.frames, chosen)], segmenter, step, most=outlines
            )
            guesses = guesses[np.isin(guesses.frames, chosen) | ~np.isin(guesses.frames, labelled.truth.frames)]
            examples += _examples(labelled.video, facts.size_for(labelled.video), truth, guesses, plates)
    known = [Tracks.concat([labelled.truth, labelled.guesses]) for labelled in videos]
    needs = [motion.facts_for(facts, labelled.video, rows) for rows, labelled in zip(known, videos, strict=True)]
    facts = facts.changed(speed=max(need.speed for need in needs), levels=max(need.levels for need in needs))
    with progress.stage("train") as advance:
        share, random = min(len(videos) ** 0.5, LONGEST_TRAINING), np.random.default_rng(settings.random_seed)
        network = trained_copy(new_network(names, settings), examples, share, settings, random, advance)
        detector = box_detector(Model(network, facts), device)
        samples = ((v.video, sample_frames(v.video, facts.speed, np.zeros(0, int), 0)) for v in videos[-LOOKED_OVER:])
        if all(motion.is_predictable(survey(video, detector, frames)[0]) for video, frames in samples):
            facts = facts.changed(speed=facts.speed * motion.PREDICTABLE_DISCOUNT)
    Model(network, facts).save(out, videos[0].video.size_wh)
    return [np.unique(rows.frames).tolist() for rows in known]


def _examples(video: Video, size_wh: tuple[int, int], truth: Tracks, guesses: Tracks, plates: int) -> Examples:
    objects = Tracks.concat([truth, guesses.without_polygons()])
    is_truth = np.arange(len(objects)) < len(truth)
    drawn = spread(complete_frames(objects[np.isin(objects.frames, truth.frames)]), plates)
    guessed = spread(np.setdiff1d(guesses.frames, truth.frames), min(plates, 48))

    def some(frames: Array, cut: Array, *, drawn: bool) -> Examples:
        return gather(video, size_wh, objects, frames=frames, cut=cut, unknown=objects[:0], drawn=drawn)

    cut = objects.has_polygon if truth.has_polygon.any() else is_truth
    return some(drawn, cut, drawn=True) + some(guessed, np.zeros_like(cut), drawn=False)


def score_model(model: Path, frames: Sequence[tuple[Video, Tracks]], device: str = "auto") -> float:
    """Mean average precision over classes, in percent, on the frames that have these true boxes."""
    loaded = load_model(model)
    detector = box_detector(loaded, choose_device(device))
    found, true = list[Tracks](), list[Tracks]()
    for video, truth in frames:
        size_wh = loaded.facts.size_for(video)
        for frame, picture in video.frames(truth.frames, size_wh):
            found.append(
                detector.detect([picture])[0].scaled(np.divide(video.size_wh, size_wh)).changed(frames=len(true))
            )
            true.append(truth.on_frame(frame).changed(frames=len(true)))
    ours, theirs = Tracks.concat(found), Tracks.concat(true)
    names = [[theirs.class_names[index]] for index in np.unique(theirs.classes)]
    return float(np.mean([average_precision(ours.with_class_names(n), theirs.with_class_names(n))[1] for n in names]))
