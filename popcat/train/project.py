"""One model from several labelled videos, and a way to compare two such models."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popcat.core.boxes import Array
from popcat.core.sampling import complete_frames, spread
from popcat.core.tracks import Tracks
from popcat.detect.known import Known
from popcat.detect.yolo import YoloDetector, torch_engine
from popcat.evaluation.detection import average_precision
from popcat.models.device import choose_device
from popcat.models.model import load_model
from popcat.progress import Progress, part, unwatched
from popcat.refine.choose import choose_segmenter
from popcat.refine.stage import refine_seeds
from popcat.settings import Settings
from popcat.train.examples import Examples, gather
from popcat.train.self_training import PREDICTABLE_DISCOUNT, is_predictable
from popcat.train.trainer import Trainer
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
    trainer = Trainer.for_videos([(labelled.video, labelled.truth) for labelled in videos], settings, progress, None)
    names, facts = trainer.model.class_names, trainer.model.facts
    segmenter, examples = choose_segmenter(settings, trainer.device), Examples()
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
    needs = []
    for rows, labelled in zip(known, videos, strict=True):
        trainer.fit_to(labelled.video, rows)
        needs.append((facts.speed, facts.levels))
    facts.speed, facts.levels = map(max, zip(*needs, strict=True))
    with progress.stage("train") as advance:
        trainer.fit(examples, min(len(videos) ** 0.5, LONGEST_TRAINING), advance)
        looks = (trainer.look_over(labelled.video, Known(), 0, unwatched) for labelled in videos[-LOOKED_OVER:])
        facts.speed *= PREDICTABLE_DISCOUNT if all(map(is_predictable, looks)) else 1
    trainer.model.save(out, videos[0].video.size_wh)
    return [np.unique(rows.frames).tolist() for rows in known]


def _examples(video: Video, size_wh: tuple[int, int], truth: Tracks, guesses: Tracks, plates: int) -> Examples:
    objects = Tracks.concat([truth, guesses.without_polygons()])
    is_truth = np.arange(len(objects)) < len(truth)
    drawn = spread(complete_frames(objects[np.isin(objects.frames, truth.frames)]), plates)
    guessed = spread(np.setdiff1d(guesses.frames, truth.frames), min(plates, 48))

    def some(frames: Array, cut: Array, *, drawn: bool) -> Examples:
        return gather(video, size_wh, objects, plate_frames=frames, cut=cut, unknown=objects[:0], drawn=drawn)

    cut = objects.has_polygon if truth.has_polygon.any() else is_truth
    return some(drawn, cut, drawn=True) + some(guessed, np.zeros_like(cut), drawn=False)


def score_model(model: Path, frames: Sequence[tuple[Video, Tracks]], device: str = "auto") -> float:
    """Mean average precision over classes, in percent, on the frames that have these true boxes."""
    loaded = load_model(model)
    detector = YoloDetector(loaded, torch_engine(loaded.network, choose_device(device)), polygons=False)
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
