"""One model from several labelled videos, and a way to compare two such models.

Time and memory are bounded, however many videos there are: each gives an equal share of a fixed number of examples.
"""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path

import numpy as np

from popcat.core.sampling import spread
from popcat.core.tracks import Tracks
from popcat.detect import pyramid
from popcat.errors import InputError
from popcat.evaluation.detection import average_precision
from popcat.models import footage
from popcat.models.device import choose_device
from popcat.models.model import FACTS, WEIGHTS, Model, ModelFacts, load_model
from popcat.progress import Advance, Progress, part
from popcat.refine.choose import choose_segmenter
from popcat.runs.folder import Run, read_run, staged
from popcat.settings import Settings
from popcat.train import motion
from popcat.train.examples import Examples, gather, in_class_without_outlines
from popcat.train.excerpt import Excerpt, LabelledVideo, write_excerpt
from popcat.train.loop import trained_copy
from popcat.train.scale import frame_side_for
from popcat.train.start import new_model
from popcat.train.survey import box_detector, survey

MOST_FRAMES = 240
MOST_PIXELS = MOST_FRAMES * 1280 * 720  # Of all training frames together: 0.7 GB.
MOST_CUTOUTS = 2000  # Some tens of megabytes. The longest training pastes each a dozen times or so.
OUTLINES = 128  # By SAM, shared between the videos. Each gets a few at least.
FEWEST_OUTLINES = 16
LONGEST_TRAINING = 4  # In runs of `steps`. It grows with the root of the number of videos.
SURVEYED = 3  # Videos on which it is seen whether flow can stand in for most detections.

ExcerptMaker = Callable[[LabelledVideo, Path, str, Advance], Excerpt]


def train_model(
    runs: Iterable[Run | Path | str],
    out: Path | str,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Path:
    """Train one model on the labels of these runs, and write its folder, which `apply` and `annotate` take."""
    runs, out, settings, progress = list(runs), Path(out), settings or Settings(), progress or Progress()
    if (out / WEIGHTS).exists() and not (out / FACTS).exists():
        raise InputError(f"Training would overwrite {out / WEIGHTS}, which is not POPCat's. Give another folder.")
    with staged(out) as folder, tempfile.TemporaryDirectory() as scratch:
        make_excerpt, excerpts = excerpt_maker(settings, len(runs)), []
        with progress.stage("refine") as advance:
            for number, run in enumerate(runs):
                step = part(advance, number / len(runs), (number + 1) / len(runs))
                excerpts.append(make_excerpt(_labels_of(read_run(run)), Path(scratch, str(number)), "", step))
        excerpts = [excerpt for excerpt in excerpts if excerpt.summary.class_names]
        if not excerpts:
            raise InputError("There is nothing to train on. Give at least one run that has boxes.")
        train_on_excerpts(excerpts, folder, settings, progress)
    return out


def _labels_of(run: Run) -> LabelledVideo:
    """All of a reviewed run is truth. Of another, the frames that were drawn on are, or failing those, its boxes."""
    tracks, seed_frames = run.tracks, np.array(run.report.seed_frames, int) - 1
    if run.report.reviewed:
        return LabelledVideo(run.open_video(), tracks, tracks[:0])
    drawn_on = np.isin(tracks.frames, seed_frames)
    if not drawn_on.any():
        return LabelledVideo(run.open_video(), tracks.without_polygons(), tracks[:0])
    return LabelledVideo(run.open_video(), tracks[drawn_on], tracks[~drawn_on])


def excerpt_maker(settings: Settings, videos: int) -> ExcerptMaker:
    """A function that writes the excerpt of one of so many videos to a new folder. SAM is loaded on its first use."""
    segmenter = cache(lambda: choose_segmenter(settings, choose_device(settings.device)))

    def make(labelled: LabelledVideo, folder: Path, key: str, advance: Advance) -> Excerpt:
        with staged(folder) as draft:
            write_excerpt(labelled, draft, key, segmenter(), max(OUTLINES // videos, FEWEST_OUTLINES), advance)
        return Excerpt.read(folder)

    return make


def train_on_excerpts(excerpts: Sequence[Excerpt], out: Path, settings: Settings, progress: Progress) -> None:
    """Write a model folder. It starts from no earlier model, so that a label which was withdrawn leaves no trace."""
    summaries = [excerpt.summary for excerpt in excerpts]
    class_names = list(dict.fromkeys(name for summary in summaries for name in summary.class_names))
    side = frame_side_for([(summary.size_wh, np.array(summary.sizes)) for summary in summaries])
    levels = pyramid.levels_for(np.array([max(summary.largest for summary in summaries) * side]))
    model = new_model(class_names, side, settings)
    facts = model.facts.changed(speed=max(summary.speed for summary in summaries), levels=levels)

    with progress.stage("train") as advance:
        examples = examples_of_all(excerpts, class_names, facts, part(advance, 0, 0.05))
        share, random = min(len(excerpts) ** 0.5, LONGEST_TRAINING), np.random.default_rng(settings.random_seed)
        network = trained_copy(model.network, examples, share, settings, random, part(advance, 0.05, 1))
        detector = box_detector(Model(network, facts), choose_device(settings.device))
        surveys = (survey(each.video(), detector, np.array(each.summary.stretches)) for each in excerpts[-SURVEYED:])
        if all(motion.is_predictable(seen) for seen, _ in surveys):
            facts = facts.changed(
                speed=facts.speed * motion.discount_for(side * np.concatenate([s.sizes for s in summaries]))
            )
    pictures = (examples.frames[n].picture for n in spread(np.arange(len(examples.frames)), footage.MOST_FINGERPRINTS))
    footage.having_seen(Model(network, facts), pictures).save(out, summaries[0].size_wh)


def examples_of_all(
    excerpts: Sequence[Excerpt], class_names: list[str], facts: ModelFacts, advance: Advance
) -> Examples:
    frames = int(min(MOST_FRAMES, MOST_PIXELS / facts.frame_side**2))
    chosen, examples = _with_every_class(excerpts, class_names, frames), Examples()
    for number, excerpt in enumerate(chosen):
        examples += _examples_of(excerpt, class_names, facts, frames // len(chosen), MOST_CUTOUTS // len(chosen))
        advance((number + 1) / len(chosen))
    return examples


def _with_every_class(excerpts: Sequence[Excerpt], class_names: list[str], most: int) -> list[Excerpt]:
    """At most this many excerpts. The classes take turns to pick one, each from the newest back."""
    newest_first = range(len(excerpts) - 1, -1, -1)
    by_class = [[n for n in newest_first if name in excerpts[n].summary.class_names] for name in class_names]
    picked = dict.fromkeys(number for turn in zip_longest(*by_class) for number in turn if number is not None)
    return [excerpts[number] for number in sorted(list(picked)[:most])]


def _examples_of(excerpt: Excerpt, class_names: list[str], facts: ModelFacts, frames: int, cutouts: int) -> Examples:
    summary, video, (objects, is_truth) = excerpt.summary, excerpt.video(), excerpt.labels()
    taught = np.isin(objects.frames, summary.pictured)
    objects, is_truth = objects[taught].with_class_names(class_names), is_truth[taught]
    whole = spread(np.array(summary.whole, int), frames - min(len(summary.guessed), frames // 2))
    guessed = spread(np.array(summary.guessed, int), frames - len(whole))

    worth_cutting = objects.has_polygon | (is_truth & in_class_without_outlines(objects))
    cut, classes = np.zeros(len(objects), bool), np.unique(objects.classes[worth_cutting])
    for index in classes:
        cut[spread(np.flatnonzero(worth_cutting & (objects.classes == index)), max(cutouts // len(classes), 1))] = True

    size_wh = facts.size_for(video)
    pictures = video.frames([*whole, *objects.frames[cut]], size_wh)
    examples = gather(pictures, video, objects, frames=whole, cut=cut, drawn=True)
    pictures = video.frames(guessed, size_wh)
    return examples + gather(pictures, video, objects, frames=guessed, cut=np.zeros_like(cut), drawn=False)


def score_model(model: Path, frames: Sequence[tuple[Excerpt, Sequence[int]]], device: str = "auto") -> float:
    """Mean average precision over classes, in percent, on these held-out frames of each excerpt."""
    loaded = load_model(model)
    detector = box_detector(loaded, choose_device(device))
    found, true = list[Tracks](), list[Tracks]()
    for excerpt, held_out in frames:
        video, (truth, _) = excerpt.video(), excerpt.labels()
        size_wh = loaded.facts.size_for(video)
        for frame, picture in video.frames(held_out, size_wh):
            (detected,) = detector.detect([picture])
            # Frames of different videos may share a number, so they are numbered anew.
            found.append(detected.scaled(np.divide(video.size_wh, size_wh)).changed(frames=len(true)))
            true.append(truth.on_frame(frame).changed(frames=len(true)))
    ours, theirs = Tracks.concat(found), Tracks.concat(true)
    names = [[theirs.class_names[index]] for index in np.unique(theirs.classes)]
    return float(np.mean([average_precision(ours.with_class_names(n), theirs.with_class_names(n))[1] for n in names]))
