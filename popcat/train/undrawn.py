"""Complete a seed frame: find the objects that are like the drawn ones, and that the person left without a box.

DINOv2 says where to look, and SAM is given a point there. Of its masks, the one most like a drawn object is kept, if
it is like enough. What is found is a guess: it is taught, and never appears in a result as a drawn box.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from popcat.core import boxes, outlines
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.progress import unwatched
from popcat.refine.protocol import LOGIT_STRIDE, SIDE, STEP, PointPrompt
from popcat.refine.stage import LEAST_CONFIDENCE, Refiner
from popcat.train.features import Dino, Patches, kind_of
from popcat.train.look_alikes import ALIKE

PATCHES_ACROSS = 3  # An object's size in patches: with fewer, its patches are mostly background.
# People draw the large objects first, so a finer grid than they need is kept for the rest. The most is four windows.
FEWEST_PATCHES, MOST_PATCHES = 1200, 4800
POINTS_AT_ONCE = 4  # Few, because each mask that is kept spares the other points on its object.
MOST_POINTS = 120  # About three seconds on one core. What is left over is not taught as background.
MOST_FAILURES = 16  # Points in a row that give nothing. The likeliest come first, so the rest would not either.
# For each drawn object. Whoever left out fewer than this meant to draw them all, and the rest are not objects.
FEWEST_FOUND = 0.25

# A mask must have this share of the likeness that the drawn objects have to each other. So among identical parts
# another kind of part is left out, and among fish, a fish in another pose is not.
OF_THEIR_OWN = 0.87
LEAST_LIKENESS = 0.62  # However varied they are. Below this, masks of several objects and of scenery are common.
LIKENESS_TO_ONE = 0.8  # With one drawn object, nothing says how its kind varies.
# DINOv2 hardly minds colour, but an orange part is seldom the same kind as a blue one. Likeness that is lost for each
# Lab level of hue, past what coats or eggshells differ by.
COLOUR_COST, USUAL_COLOURS = 0.002, 20
SMALLEST, LARGEST = 0.3, 1.5  # Of the drawn objects' sizes. A mask much larger than all is a group of them.
MOST_RESHAPED = 2.0  # Of their elongations. A head has the features of a person, but not the shape.
SIZE_COST = 0.1  # Likeness given up for each factor of e in size, when choosing between a part and the whole.
MOST_SHARED = 0.3  # Of a mask, with objects that are known already. Neighbours share only their rims.

OBJECT_SIDE = 100  # The frame is enlarged for SAM until the usual object has this size, if it then fits SAM's square.
MASK_STRIDE = LOGIT_STRIDE // 2  # Logits are enlarged to this, which places an edge between two of them.
COARSE = 10  # An object fewer logits across than this is outlined again, in a tile of its own.
MOST_OUTLINES = 32  # The likeliest. Each takes a tenth of a second.


@dataclass(frozen=True)
class _Candidate:
    mask: Array
    polygon: Array
    class_index: int
    likeness: float
    merit: float


def undrawn_objects(refiner: Refiner, dino: Dino, seeds: Tracks) -> Tracks:
    """More objects on the frame with the most seeds, under new ids. A score is the likeness to the drawn ones."""
    drawn = seeds.on_frame(int(np.bincount(seeds.frames).argmax()))
    if refiner.segmenter is None:
        return drawn[:0]
    ((frame, picture),) = refiner.video.frames(drawn.frames)
    count = math.prod(refiner.video.size_wh) * (PATCHES_ACROSS / np.median(boxes.extents(drawn.xyxy))) ** 2
    patches = dino.patches(picture, np.clip(count, FEWEST_PATCHES, MOST_PATCHES))
    points = _likely_points(patches, drawn)
    if not len(points):
        return drawn[:0]

    zoom = min(SIDE / max(refiner.video.size_wh), OBJECT_SIDE / float(np.median(boxes.extents(drawn.xyxy))))
    fitted, reach = _fitted(picture, zoom), LARGEST * zoom * float(boxes.sizes(drawn.xyxy).max())
    found = _Search(fitted, patches, drawn, zoom).run(refiner.segmenter.point_prompt(fitted, reach), points)
    if len(found) < FEWEST_FOUND * len(drawn):
        return drawn[:0]
    classes = np.array([candidate.class_index for candidate in found])
    tight = np.array([boxes.around(candidate.polygon) for candidate in found])
    objects = Tracks.of(
        refiner.style.box(tight, classes),
        frames=frame,
        ids=seeds.ids.max() + 1 + np.arange(len(found)),
        classes=classes,
        scores=[min(candidate.likeness, 0.99) for candidate in found],
        polygons=[candidate.polygon for candidate in found],
        class_names=drawn.class_names,
    )
    coarse = boxes.extents(tight) * zoom / LOGIT_STRIDE < COARSE
    first_few = np.arange(min(coarse.sum(), MOST_OUTLINES))
    outlined_again, _ = refiner.refine(objects[coarse].without_polygons(), first_few, unwatched)
    return Tracks.concat([objects[~coarse], outlined_again])


def _likely_points(patches: Patches, drawn: Tracks) -> Array:
    """The centres of the patches that are like a drawn class and lie in no drawn box, the likeliest first."""
    cores = patches.cores(drawn.xyxy)
    kinds = [kind_of(patches.vectors[cores[drawn.classes == index].any(axis=0)]) for index in np.unique(drawn.classes)]
    likeness = (patches.vectors @ np.transpose(kinds)).max(axis=1)
    likely = np.flatnonzero((likeness > ALIKE) & ~patches.within(drawn.xyxy, 0.5).any(axis=0))
    return patches.centres[likely[np.argsort(-likeness[likely], kind="stable")]]


def _fitted(picture: Array, zoom: float) -> Array:
    """The picture at this zoom, padded to a size that SAM takes."""
    fitted = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA)
    return cv2.copyMakeBorder(fitted, 0, -fitted.shape[0] % STEP, 0, -fitted.shape[1] % STEP, cv2.BORDER_CONSTANT)


class _Search:
    """Points and polygons are in the video's pixels. A mask is boolean, and spans `picture` at `MASK_STRIDE`."""

    def __init__(self, picture: Array, patches: Patches, drawn: Tracks, zoom: float) -> None:
        self.patches, self.classes, self.zoom = patches, drawn.classes, zoom
        self.scale, self.mask_wh = zoom / MASK_STRIDE, [side // MASK_STRIDE for side in picture.shape[1::-1]]
        self.hues = cv2.cvtColor(cv2.resize(picture, self.mask_wh), cv2.COLOR_BGR2Lab)[..., 1:]
        polygons = drawn.boxed_in().polygons
        masks = [self._mask_of(polygon) for polygon in polygons]
        self.drawn_elongations = np.array([_elongation(polygon) for polygon in polygons])
        self.drawn_sizes = np.sqrt([max(mask.sum(), 1) for mask in masks])
        self.drawn_vectors = np.array([self._pooled(mask) for mask in masks])
        self.drawn_hues = np.array([self.hues[mask].sum(axis=0) / max(mask.sum(), 1) for mask in masks])
        self.least_likeness = self._least_likeness()
        self.taken = np.any(masks, axis=0)
        self.spacing = float(np.median(boxes.sizes(drawn.xyxy).min(axis=1)))

    def run(self, prompt: PointPrompt, points: Array) -> list[_Candidate]:
        found, failures = list[_Candidate](), 0
        for _ in range(MOST_POINTS // POINTS_AT_ONCE):
            x, y = (points * self.scale).astype(int).T
            points = points[~self.taken[y, x]]
            if not len(points) or failures >= MOST_FAILURES:
                break
            batch, points = self._next_batch(points)
            for logits, scores in prompt(batch * self.zoom):
                candidates = [self._judged(each) for each in logits[scores >= LEAST_CONFIDENCE]]
                best = max(filter(None, candidates), key=lambda candidate: candidate.merit, default=None)
                failures = 0 if best else failures + 1
                if best:
                    found.append(best)
                    self.taken |= cv2.dilate(best.mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
        return found

    def _least_likeness(self) -> dict[int, float]:
        """For each class: the more its drawn objects are like each other, the more another must be like them."""
        least = {}
        for class_index in np.unique(self.classes).tolist():
            vectors = self.drawn_vectors[self.classes == class_index]
            to_nearest_other = (vectors @ vectors.T - 2 * np.eye(len(vectors))).max(axis=1)
            usual = OF_THEIR_OWN * float(np.median(to_nearest_other))
            least[class_index] = max(usual, LEAST_LIKENESS) if len(vectors) > 1 else LIKENESS_TO_ONE
        return least

    def _next_batch(self, points: Array) -> tuple[Array, Array]:
        """The first few points that are too far apart to be on one object, and the rest."""
        chosen = [0]
        for index in range(1, len(points)):
            if len(chosen) == POINTS_AT_ONCE:
                break
            if np.linalg.norm(points[chosen] - points[index], axis=1).min() > 2 * self.spacing:
                chosen.append(index)
        return points[chosen], np.delete(points, chosen, axis=0)

    def _judged(self, logits: Array) -> _Candidate | None:
        polygon = outlines.trace(cv2.resize(logits, self.mask_wh) > 0)
        if polygon is None:
            return None
        polygon = np.minimum(polygon / self.scale, self.patches.size_wh).astype(np.float32)
        mask = self._mask_of(polygon)
        if not mask.any() or self.taken[mask].mean() > MOST_SHARED:
            return None
        hue_changes = np.linalg.norm(self.drawn_hues - self.hues[mask].mean(axis=0), axis=1)
        likeness = self.drawn_vectors @ self._pooled(mask) - COLOUR_COST * np.maximum(hue_changes - USUAL_COLOURS, 0)
        class_index = int(self.classes[likeness.argmax()])
        sizes = np.sqrt(mask.sum()) / self.drawn_sizes[self.classes == class_index]
        shapes = _elongation(polygon) / self.drawn_elongations[self.classes == class_index]
        fits_size = sizes.max() >= SMALLEST and sizes.min() <= LARGEST
        fits_shape = shapes.max() >= 1 / MOST_RESHAPED and shapes.min() <= MOST_RESHAPED
        if not (fits_size and fits_shape and likeness.max() >= self.least_likeness[class_index]):
            return None
        merit = likeness.max() - SIZE_COST * np.abs(np.log(sizes)).min()
        return _Candidate(mask, polygon, class_index, float(likeness.max()), float(merit))

    def _mask_of(self, polygon: Array) -> Array:
        return outlines.fill(np.zeros(self.mask_wh[::-1], np.uint8), polygon * self.scale, 1) > 0

    def _pooled(self, mask: Array) -> Array:
        """The unit mean of the patches' vectors, each by how much of the patch the mask covers."""
        width, height = np.ceil(np.multiply(self.patches.size_wh, self.scale)).astype(int)
        grid = (self.patches.columns, self.patches.rows)
        shares = cv2.resize(mask[:height, :width].astype(np.float32), grid, interpolation=cv2.INTER_AREA).ravel()
        vector = shares[shares > 0] ** 2 @ self.patches.vectors[shares > 0]
        return vector / max(float(np.linalg.norm(vector)), 1e-9)


def _elongation(polygon: Array) -> float:
    _, sides, _ = cv2.minAreaRect(polygon)
    return (max(sides) + 1) / (min(sides) + 1)
