"""Training batches: small, varied crops of the frames, with cut-outs pasted in."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np
import torch

from popcat.core import boxes, outlines
from popcat.core.boxes import Array
from popcat.core.warp import warped
from popcat.detect import pyramid
from popcat.models.yolo import MASK_STRIDE, PADDING_GREY
from popcat.train.examples import Cutout, Examples, TrainingFrame

# Small crops make a step cheap. This one holds the largest object of a pyramid level, and some of its surroundings.
BATCH, CROP = 8, 160

# Shares of crops.
DRAWN_SHARE = 0.35  # From the drawn frames, when there are others too: they are few, and the only certain ones.
ON_OBJECT = 0.6  # Around an object. The rest fall anywhere, and teach the background.
ON_MISTAKE = 0.5  # Of the rest, where the frame has any: by chance, few crops would meet a small distraction.
ZOOMED_OUT = 0.3  # Of the rest, from a smaller level of the pyramid, where scenery shrinks to the objects' size.
OCCLUDE = 0.3  # With a bar across an object, since the seeds seldom show one that is partly hidden.
GIANT = 0.2  # With an unlabelled giant, or the parts of a near object would each be taken for a far one.
GIANT_SIZE = (1.6, 3.0)  # Multiples of the largest size that a level reports, clear of the overlap between levels.

# The largest factors of random change, either way.
ZOOM = 1.4  # With the sizes among the seeds, this spans one level of the pyramid.
PASTE_ZOOM = 1.5  # A little more, as a cut-out brings no surroundings that could look wrong.
STRETCH = 1.3  # Of the width alone: bodies change shape as they turn.

SHRUNK, SHRUNK_BY = 0.25, 0.55  # This share of pastes is made much smaller, as objects in the distance are.
BESIDE = 0.35  # Share of pastes that go on an object: by chance few would, and a cluster would get one box.
BESIDE_BY = (0.35, 0.9)  # In that object's sizes. Any nearer, and suppression would keep only one of the two boxes.
RECOLOUR = 0.5  # Share of pastes. The others keep the colours, which may be what tells classes apart.
PASTED_AREA, MOST_PASTES = 0.25, 6  # Up to this share of a crop is pasted over, so that most of it stays real.
MOST_COVERED = 0.6  # A paste may hide this much of an object, which then keeps its whole box, as people draw it.
LEAST_IN_CROP = 0.3  # Less of an object than this cannot be recognised, and gets no box.


@dataclass
class _Crop:
    picture: Array
    owners: Array  # For each pixel, 1 + the row of the outlined object that is seen there, or 0.
    unknown: Array  # Boxes that may hold objects which have no label.
    xyxy: list[Array] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)
    edges: list[float] = field(default_factory=list)  # How far the edges of each box are taught.

    def add(self, box: Array, class_index: int, polygon: Array | None, edges: float = 1.0) -> None:
        size_wh = self.owners.shape[::-1]
        if boxes.share_inside(box, size_wh) >= LEAST_IN_CROP:
            self.xyxy.append(boxes.clip(box, size_wh))
            self.classes.append(class_index)
            self.edges.append(edges)
            if polygon is not None:
                outlines.fill(self.owners, polygon, len(self.xyxy))

    def taught(self) -> Array:
        """For each pixel, whether it is known what is there."""
        taught = np.ones(self.owners.shape, bool)
        for xyxy, known in ((self.unknown, False), (np.array(self.xyxy).reshape(-1, 4), True)):
            for left, top, right, bottom in boxes.clip(xyxy, self.owners.shape[::-1]).round().astype(int):
                taught[top:bottom, left:right] = known
        return taught


class Batches:
    def __init__(self, examples: Examples, random: np.random.Generator, *, vary_colours: bool = True) -> None:
        self.examples, self.random, self.vary_colours = examples, random, vary_colours
        self.side, self.count = CROP, BATCH
        self.turning = examples.turning_classes()
        self.all_turn = bool(self.turning) and self.turning == {cutout.class_index for cutout in examples.cutouts}
        drawn = np.array([frame.drawn for frame in examples.frames])
        weights = np.where(drawn, DRAWN_SHARE / max(drawn.sum(), 1), (1 - DRAWN_SHARE) / max((~drawn).sum(), 1))
        self.frame_chances = weights / weights.sum()
        # A rare class is pasted more often than its share.
        classes = np.array([cutout.class_index for cutout in examples.cutouts], int)
        weights = np.bincount(classes)[classes] ** -0.5
        self.cutout_chances = weights / weights.sum()

    def next(self) -> dict[str, torch.Tensor]:
        """One batch under the names that Ultralytics' losses read. `img` is uint8 BGR, (N, H, W, 3)."""
        crops = [self._crop() for _ in range(self.count)]
        xyxy = np.array([box for crop in crops for box in crop.xyxy], np.float32).reshape(-1, 4) / self.side
        small = (self.side // MASK_STRIDE,) * 2
        masks = [
            cv2.resize((crop.owners == row + 1).astype(np.float32), small, interpolation=cv2.INTER_AREA)
            for crop in crops
            for row in range(len(crop.xyxy))
        ]
        class_maps = [np.array([0, *crop.classes])[crop.owners[::MASK_STRIDE, ::MASK_STRIDE]] for crop in crops]
        edges = np.zeros((self.count, max(len(crop.edges) for crop in crops) + 1), np.float32)
        for row, crop in zip(edges, crops, strict=True):
            row[: len(crop.edges)] = crop.edges
        arrays = {
            "img": np.stack([crop.picture for crop in crops]),
            "batch_idx": np.repeat(np.arange(self.count, dtype=np.float32), [len(crop.xyxy) for crop in crops]),
            "cls": np.array([index for crop in crops for index in crop.classes], np.float32),
            "bboxes": np.concatenate([boxes.centres(xyxy), boxes.sizes(xyxy)], axis=1),
            "masks": np.array(masks, np.float32).reshape(-1, *small),
            "sem_masks": np.stack(class_maps),
            "edges": edges,
            "taught": np.stack([crop.taught() for crop in crops]),
        }
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _crop(self) -> _Crop:
        crop = self._cut(self._frame())
        if self.examples.cutouts:
            if self.random.random() < GIANT:
                index = self.random.choice(len(self.cutout_chances), p=self.cutout_chances)
                self._paste_giant(crop, self.examples.cutouts[index])
            room = self.random.uniform(-0.2, 1) * PASTED_AREA * self.side**2
            for index in self.random.choice(len(self.cutout_chances), MOST_PASTES, p=self.cutout_chances):
                if room > 0:
                    room -= self._paste(crop, self.examples.cutouts[index])
        if crop.xyxy and self.random.random() < OCCLUDE:
            self._occlude(crop)
        crop.picture = self._relight(crop.picture)
        return crop

    def _frame(self) -> TrainingFrame:
        return self.examples.frames[self.random.choice(len(self.frame_chances), p=self.frame_chances)]

    def _factor(self, most: float) -> float:
        """From 1 / `most` to `most`, and as often below 1 as above."""
        return most ** self.random.uniform(-1, 1)

    def _linear(self, zoom: float, degrees: float) -> Array:
        """The 2x2 matrix of this zoom and turn, with a random stretch and mirroring."""
        cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        stretch = self._factor(STRETCH)
        mirror = 1 if self.random.random() < 0.5 else -1
        return np.array([[cosine, -sine], [sine, cosine]]) @ np.diag([mirror * zoom * stretch, zoom])

    def _subject(self, frame: TrainingFrame) -> Array | None:
        for xyxy, share in ((frame.objects.xyxy, ON_OBJECT), (frame.mistakes, ON_MISTAKE)):
            if len(xyxy) and self.random.random() < share:
                return xyxy[self.random.integers(len(xyxy))]
        return None

    def _cut(self, frame: TrainingFrame) -> _Crop:
        """A zoomed, mirrored and perhaps turned part of the frame, around an object, a mistake or anywhere."""
        objects, size = frame.objects, np.array(frame.picture.shape[1::-1])
        box = self._subject(frame)
        if box is not None:
            level = int(pyramid.level_of(boxes.extents(box) * self._factor(pyramid.OVERLAP)))
        else:
            level = int(self.random.integers(1, pyramid.MOST_LEVELS)) if self.random.random() < ZOOMED_OUT else 0
        picture = frame.levels[level]
        shrink, zoom = picture.shape[1::-1] / size, self._factor(ZOOM) * pyramid.STEP**level
        half = self.side / zoom / 2
        if box is not None:
            centre = boxes.centres(box) + self.random.uniform(-0.6, 0.6, 2) * half
        else:
            centre = self.random.uniform(0, size)
        # A crop may pass the frame's edge by a little, as the padding does when the model runs.
        edge = np.minimum(half * 0.85, size / 2)
        linear = self._linear(zoom, 90 * int(self.random.integers(4)) if self.all_turn else 0)
        offset = self.side / 2 - linear @ np.clip(centre, edge, size - edge)
        xyxy, unknown = (_moved(rows, linear, offset) for rows in (objects.xyxy, frame.unknown))
        crop = _Crop(
            warped(picture, linear / shrink, offset, (self.side, self.side), (PADDING_GREY,) * 3),
            np.zeros((self.side,) * 2, np.int32),
            unknown[boxes.share_inside(unknown, (self.side, self.side)) > 0],
        )
        for row in np.flatnonzero(boxes.share_inside(xyxy, (self.side, self.side)) > 0):
            polygon = objects.polygons[row]
            polygon = None if polygon is None else polygon @ linear.T + offset
            crop.add(xyxy[row], objects.classes[row], polygon, objects.scores[row])
        return crop

    def _paste(self, crop: _Crop, cutout: Cutout) -> float:
        """Paste one object, unless it would hide another. Returns the area that it asked for."""
        turns = cutout.class_index in self.turning
        degrees = self.random.uniform(0, 360) if turns else self.random.normal(0, 3) * cutout.outlined
        linear = self._linear(self._factor(PASTE_ZOOM) * (SHRUNK_BY if self.random.random() < SHRUNK else 1), degrees)
        offset = self._place(crop) - linear @ boxes.centres(cutout.xyxy)
        polygon = cutout.polygon @ linear.T + offset
        box = boxes.around(polygon) + _margins(cutout, linear, turns)
        others = np.array(crop.xyxy).reshape(-1, 4)
        if boxes.coverage(others, box[None]).max(initial=0) <= MOST_COVERED:
            pixels = cutout.pixels.copy()
            if self.vary_colours and self.random.random() < RECOLOUR:
                pixels[..., :3] = self._recolour(pixels[..., :3])
            self._lay_over(crop, pixels, linear, offset)
            crop.add(box, cutout.class_index, polygon if cutout.outlined else None)
        return float(boxes.areas(box))

    def _place(self, crop: _Crop) -> Array:
        """Where to put the centre of a paste: partly over another object, or anywhere."""
        if crop.xyxy and self.random.random() < BESIDE:
            neighbour, angle = crop.xyxy[self.random.integers(len(crop.xyxy))], self.random.uniform(0, 2 * math.pi)
            away = np.array([math.cos(angle), math.sin(angle)]) * self.random.uniform(*BESIDE_BY)
            return boxes.centres(neighbour) + away * boxes.sizes(neighbour)
        return self.random.uniform(0.05, 0.95, 2) * self.side

    def _paste_giant(self, crop: _Crop, cutout: Cutout) -> None:
        """Paste, with no label, an object that belongs to the pyramid's next level. Its parts are not objects."""
        zoom = pyramid.LARGEST * self.random.uniform(*GIANT_SIZE) / boxes.extents(cutout.xyxy)
        linear = self._linear(float(zoom), 0)
        offset = self.random.uniform(0, self.side, 2) - linear @ boxes.centres(cutout.xyxy)
        others = np.array(crop.xyxy).reshape(-1, 4)
        if boxes.coverage(others, _moved(cutout.xyxy, linear, offset)).max(initial=0) <= MOST_COVERED:
            self._lay_over(crop, cutout.pixels, linear, offset)

    def _lay_over(self, crop: _Crop, pixels: Array, linear: Array, offset: Array) -> None:
        corners = boxes.corners(np.array([0, 0, *pixels.shape[1::-1]])) @ linear.T + offset
        left, top, right, bottom = boxes.around(corners).round().clip(0, self.side).astype(int).tolist()
        if left < right and top < bottom:
            layer, area = (
                warped(pixels, linear, offset - (left, top), (right - left, bottom - top), (0,) * 4),
                np.s_[top:bottom, left:right],
            )
            alpha, colours = layer[..., 3].astype(np.float32) / 255, cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR)
            crop.picture[area] = cv2.blendLinear(colours, crop.picture[area], alpha, 1 - alpha)
            crop.owners[area][alpha > 0.5] = 0

    def _occlude(self, crop: _Crop) -> None:
        """Hide part of an object behind a bar of background, as a pole or a sign would."""
        box = crop.xyxy[self.random.integers(len(crop.xyxy))]
        size = boxes.sizes(box) * self.random.permutation(
            [self.random.uniform(0.15, 0.4), self.random.uniform(0.6, 1.6)]
        )
        bar = boxes.from_centres(self.random.uniform(box[:2], box[2:]), size)
        left, top, right, bottom = boxes.clip(bar, (self.side, self.side)).astype(int)
        source = self._frame().picture
        crop.picture[top:bottom, left:right] = source[tuple(self.random.integers(source.shape[:2]))]
        crop.owners[top:bottom, left:right] = 0

    def _recolour(self, pixels: Array) -> Array:
        """Another brightness and tint for one object: those that come later will not all look like the seeds."""
        gains = self._factor(1.4) * 1.12 ** self.random.uniform(-1, 1, 3)
        curve = (np.arange(256)[:, None] / 255) ** self._factor(2.0) * gains * 255
        return cv2.LUT(np.ascontiguousarray(pixels), np.clip(curve, 0, 255).astype(np.uint8)[:, None])

    def _relight(self, picture: Array) -> Array:
        gains = self._factor(1.3) * 1.06 ** self.random.uniform(-1, 1, 3)
        curve = (np.arange(256)[:, None] / 255) ** self._factor(1.3) * gains * 255
        picture = cv2.LUT(picture, np.clip(curve, 0, 255).astype(np.uint8)[:, None])
        if self.random.random() < 0.2:
            picture = cv2.GaussianBlur(picture, (0, 0), self.random.uniform(0.4, 1.2))
        return picture


def _margins(cutout: Cutout, linear: Array, turns: bool) -> Array:
    """What the person's box adds to the outline's, after this transform: side by side, or on average if it turns."""
    tight = boxes.around(cutout.polygon)
    margins = (cutout.xyxy - tight) / boxes.extents(tight)
    if turns:
        margins = np.array([-1, -1, 1, 1]) * (margins[2:] - margins[:2]).mean() / 2
    elif linear[0, 0] < 0:  # Mirrored.
        margins[[0, 2]] = -margins[[2, 0]]
    return margins * boxes.extents(tight) * math.sqrt(abs(np.linalg.det(linear)))


def _moved(xyxy: Array, linear: Array, offset: Array) -> Array:
    """Boxes after a transform that keeps them upright."""
    corners = xyxy.reshape(-1, 2, 2) @ linear.T + offset
    return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
