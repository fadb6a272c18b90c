"""Give boxes a polygon, and fit boxes to their polygons in the way that the person draws."""

from dataclasses import dataclass, replace

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.sampling import fully_visible, in_cluster, spread
from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.models.device import choose_device
from popcat.progress import Advance, Progress
from popcat.refine.choose import choose_segmenter
from popcat.refine.protocol import Segmenter
from popcat.refine.tiles import outline_objects
from popcat.settings import Settings
from popcat.video import Video

SEED_OUTLINES = 64  # More would add time, and teach the mask head little.
MOST_TIGHTENED = 256  # About half a minute of SAM on a CPU.
REVIEW_OUTLINES = 16  # After a review, when the model knows the shapes already.
LEAST_FIT = 0.35  # A mask whose own box overlaps the prompt less than this has missed the object.
LEAST_FIT_TO_GUESS = 0.12  # The same for a fixed-size box, which may be far larger than its object.
LEAST_CONFIDENCE = 0.5  # SAM's own estimate of its mask's IoU. Below this, it expects to be more wrong than right.
SURE_DETECTION = 0.35  # Weaker ones are mostly clutter, or hidden.
MOST_CORRECTION = 0.55  # A fitted box that overlaps the model's less than this is some other object.
# Mean overlap of SAM's boxes with the drawn ones. Near the second they beat the model's; half way they equal them.
UNTRUSTED, TRUSTED = 0.6, 0.9
PROMPT_GROWTH = 1.08  # A model's box often cuts off a limb or a wing, and SAM keeps within its prompt.


@dataclass(frozen=True)
class Style:
    """How a person's boxes relate to SAM's masks.

    margins: (classes, 4) how far a box reaches past the mask's, on each side, as a share of the mask's size.
    trust: from 0 to 1, how well SAM's masks with those margins give back the drawn boxes.
    """

    margins: Array
    trust: float = 1.0

    @classmethod
    def learn(cls, drawn: Tracks) -> "Style":
        """From drawn boxes that SAM was asked to outline."""
        outlined = drawn[drawn.has_polygon]
        tight = tight_boxes(outlined)
        margins = (outlined.xyxy - tight) / np.tile(boxes.sizes(tight), 2)
        table = np.zeros((len(drawn.class_names), 4), np.float32)
        for index in np.unique(outlined.classes):
            left, top, right, bottom = np.median(margins[outlined.classes == index], axis=0)
            # Nobody draws lopsided on purpose, and training mirrors the pictures.
            table[index] = (left - right) / 2, top, (right - left) / 2, bottom
        if not len(drawn):
            return cls(table)
        overlaps = np.full(len(drawn), LEAST_FIT)
        overlaps[drawn.has_polygon] = boxes.paired_iou(cls(table).box(tight, outlined.classes), outlined.xyxy)
        return cls(table, float(np.interp(overlaps.mean(), (UNTRUSTED, TRUSTED), (0, 1))))

    def box(self, tight: Array, classes: Array | int) -> Array:
        return tight + self.margins[classes] * np.tile(boxes.sizes(tight), 2)


def tight_boxes(outlined: Tracks) -> Array:
    return np.array([boxes.around(polygon) for polygon in outlined.polygons], np.float32).reshape(-1, 4)


def outline(video: Video, objects: Tracks, segmenter: Segmenter, advance: Advance, *, guessed: bool = False) -> Tracks:
    """`objects` with SAM's polygon wherever it found the object. `guessed` says that the sizes are not drawn."""
    found = outline_objects(video, objects, segmenter, advance)
    good = found.has_polygon & (found.scores >= LEAST_CONFIDENCE)
    fit = boxes.paired_iou(tight_boxes(found[good]), boxes.clip(objects.xyxy[good], video.size_wh))
    good[good] = fit >= (LEAST_FIT_TO_GUESS if guessed else LEAST_FIT)
    return objects.changed(polygons=(p if ok else None for p, ok in zip(found.polygons, good, strict=True)))


def fit_boxes(objects: Tracks, style: Style, least_overlap: float = MOST_CORRECTION) -> Tracks:
    """Move each box towards its polygon's, as far as SAM is trusted. A polygon that disagrees is dropped instead."""
    rows = np.flatnonzero(objects.has_polygon)
    fitted = style.box(tight_boxes(objects[rows]), objects.classes[rows])
    agrees = boxes.paired_iou(fitted, objects.xyxy[rows]) >= least_overlap
    xyxy, polygons = objects.xyxy.copy(), objects.polygons.copy()
    xyxy[rows[agrees]] += style.trust * (fitted - xyxy[rows])[agrees]
    polygons[rows[~agrees]] = None
    return objects.changed(xyxy=xyxy, polygons=polygons)


@dataclass(frozen=True)
class Refiner:
    """SAM, if it is in use, and the person's way of drawing."""

    video: Video
    segmenter: Segmenter | None
    style: Style

    def refine(self, objects: Tracks, rows: Array, advance: Advance) -> tuple[Tracks, Array]:
        """Outline and fit the chosen rows. Returns all objects, and which of them are fit to cut out."""
        chosen = np.isin(np.arange(len(objects)), rows)
        if self.segmenter is None or not len(rows):
            return objects, chosen
        rough = objects[chosen]
        grown = boxes.grown(rough.xyxy, PROMPT_GROWTH)
        outlined = outline(self.video, rough.changed(xyxy=grown), self.segmenter, advance)
        fitted = fit_boxes(outlined.changed(xyxy=rough.xyxy), self.style)
        xyxy, polygons, outlined_now = objects.xyxy.copy(), objects.polygons.copy(), chosen.copy()
        outlined_now[chosen] = fitted.has_polygon
        xyxy[outlined_now], polygons[outlined_now] = (
            fitted.xyxy[fitted.has_polygon],
            fitted.polygons[fitted.has_polygon],
        )
        return objects.changed(xyxy=xyxy, polygons=polygons), outlined_now

    def polished(self, detected: Tracks, most: int, advance: Advance) -> Tracks:
        """With SAM's polygon and box for each sure detection, unless there are more than `most`."""
        sure = np.flatnonzero(detected.scores >= SURE_DETECTION)
        if len(sure) > most:
            return detected
        polished, _ = self.refine(detected, sure, advance)
        # A box takes in what a neighbour hides, and a mask does not.
        clustered, xyxy = sure[in_cluster(detected[sure])], polished.xyxy.copy()
        xyxy[clustered] = detected.xyxy[clustered]
        return polished.changed(xyxy=xyxy)


def refine(video: Video, guidance: Guidance, settings: Settings, progress: Progress) -> tuple[Guidance, Refiner]:
    """The refine stage: `guidance` with its seeds outlined, and the means to outline more in the person's style."""
    with progress.stage("refine") as advance:
        segmenter = choose_segmenter(settings, choose_device(settings.device))
        most = REVIEW_OUTLINES if len(guidance.previous) else SEED_OUTLINES
        # Every seed that is left loose would teach loose boxes.
        most = MOST_TIGHTENED if settings.boxes == "tight" else most
        seeds, refiner = refine_seeds(video, guidance.seeds, segmenter, advance, settings.box_size, most)
    return replace(guidance, seeds=seeds), refiner


def tightened(guidance: Guidance, refiner: Refiner) -> tuple[Guidance, Refiner]:
    """For teaching tight boxes: the seeds shrunk to their outlines, and a refiner that adds no margins."""
    style = Style(np.zeros_like(refiner.style.margins))
    return replace(guidance, seeds=fit_boxes(guidance.seeds, style, least_overlap=0)), replace(refiner, style=style)


def refine_seeds(
    video: Video,
    seeds: Tracks,
    segmenter: Segmenter | None,
    advance: Advance,
    box_size: tuple[float, float] | None = None,
    most: int = SEED_OUTLINES,
) -> tuple[Tracks, Refiner]:
    """Outline the seeds. A drawn box stays as it is; one of `box_size` takes the size that SAM finds."""
    if segmenter is None:
        return seeds, Refiner(video, None, replace(Style.learn(seeds[:0]), trust=0))
    guessed = np.isclose(boxes.sizes(seeds.xyxy), box_size or 0, atol=0.01).all(axis=1) & ~seeds.has_polygon
    wanted = ~guessed & ~seeds.has_polygon
    clear = wanted & fully_visible(seeds, video.size_wh)
    chosen = np.isin(np.arange(len(seeds)), spread(np.flatnonzero(wanted if wanted.sum() <= most else clear), most))
    drawn = outline(video, seeds[chosen], segmenter, advance)
    style = Style.learn(drawn[clear[chosen]])
    unsized = outline(video, seeds[guessed], segmenter, advance, guessed=True)
    sized = fit_boxes(unsized, replace(style, trust=1), least_overlap=0)
    return Tracks.concat([drawn, sized, seeds[~chosen & ~guessed]]).in_order(), Refiner(video, segmenter, style)
