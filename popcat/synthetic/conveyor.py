"""A generated conveyor-belt clip with exact truth, for the demo, the tests and the benchmarks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from popcat.core import boxes, outlines
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.formats import mot
from popcat.video.write import write_video

KINDS = ("nut", "gear", "bracket")
_COLOURS = ((175, 175, 170), (70, 150, 190), (170, 105, 60))
RAIL = 0.06  # Of the height, at the top and at the bottom.
PACKING = 0.22  # The share of the belt that parts cover.
COUNTED = 0.5  # A part with less than this share of its box in view is an ignore region.


@dataclass(frozen=True)
class Conveyor:
    """`parts` is the number in view at a time, on average."""

    frames: int = 150
    size_wh: tuple[int, int] = (640, 360)
    parts: int = 14
    fps: float = 30
    random_seed: int = 0

    def write(self, folder: Path) -> Tracks:
        """Write `video.mp4` and `gt.txt`. Returns the parts that count, with their polygons."""
        folder.mkdir(parents=True, exist_ok=True)
        scene, truth = _Scene(self), list[Tracks]()
        write_video(folder / "video.mp4", scene.pictures(truth), self.fps)
        everything = Tracks.concat(truth)
        mot.write_tracks(folder / "gt.txt", everything, as_truth=True)
        return everything[everything.scores > 0]


@dataclass(frozen=True)
class _Part:
    kind: int
    centre: Array  # On the belt: x runs against the direction of travel.
    radius: float
    degrees: float
    spin: float  # Degrees for each pixel that the belt moves.
    texture_seed: int


class _Scene:
    def __init__(self, clip: Conveyor) -> None:
        self.clip, self.random = clip, np.random.default_rng(clip.random_seed)
        self.width, self.height = clip.size_wh
        self.rail = round(RAIL * self.height)
        self.radius = math.sqrt(PACKING * self.width * (self.height - 2 * self.rail) / clip.parts / math.pi)
        self.travel = self._travel()
        self.parts = self._scatter()

    def _travel(self) -> Array:
        """How far the belt has moved on each frame. Every few seconds it changes speed or stops."""
        speeds: list[float] = []
        while len(speeds) < self.clip.frames + 10:
            stopped = len(speeds) > 0 and speeds[-1] > 0 and self.random.random() < 0.3
            seconds = self.random.uniform(0.5, 1) if stopped else self.random.uniform(1, 3)
            speed = 0 if stopped else self.random.uniform(0.09, 0.2) * self.width / self.clip.fps
            speeds += [speed] * math.ceil(seconds * self.clip.fps)
        return np.convolve(speeds, np.ones(8) / 8, "valid")[: self.clip.frames].cumsum().round().astype(int)

    def _scatter(self) -> list[_Part]:
        parts: list[_Part] = []
        spacing = self.width / self.clip.parts
        for slot in np.arange(-2 * self.radius, self.width + self.travel[-1] + 2 * self.radius, spacing):
            radius = self.radius * self.random.uniform(0.85, 1.15)
            near = parts[-self.clip.parts :]
            for attempt in range(30):
                centre = np.array([slot + self.random.uniform(0, spacing), self.random.uniform(0, self.height)])
                if near and attempt < 4 and self.random.random() < 0.2:
                    angle = self.random.uniform(-1.5, 1.5)
                    centre = near[-1].centre + np.array([math.cos(angle), math.sin(angle)]) * 0.93 * (
                        radius + near[-1].radius
                    )
                clear = all(math.dist(centre, other.centre) >= 0.92 * (radius + other.radius) for other in near)
                if clear and self.rail + radius < centre[1] < self.height - self.rail - radius:
                    spin = self.random.normal(0, 150 / self.width) * (self.random.random() < 0.4)
                    kind, degrees = int(self.random.integers(len(KINDS))), self.random.uniform(0, 360)
                    parts.append(_Part(kind, centre, radius, degrees, spin, int(self.random.integers(2**31))))
                    break
        return parts

    def pictures(self, truth: list[Tracks]) -> Iterator[Array]:
        """Yield each frame, and add its parts to `truth`."""
        period = 2 * self.width
        belt = np.tile(_belt(self.random, period, self.height), (1, 2, 1))
        rails = np.clip(135 + 10 * _grain(self.random, self.width, self.rail, 4), 0, 255)[..., None]
        noise = self.random.integers(0, 7, (self.height + 64, self.width + 64, 1), np.uint8).repeat(3, axis=2)
        along = np.array([part.centre[0] for part in self.parts])
        sprites: dict[int, tuple[Array, Array]] = {}
        for frame, moved in enumerate(self.travel):
            picture = belt[:, -moved % period :][:, : self.width].copy()
            picture[: self.rail] = picture[-self.rail :] = rails
            across = self.width + moved - along
            in_view = np.flatnonzero(np.abs(across - self.width / 2) < self.width / 2 + 1.2 * self.radius).tolist()
            sprites = {index: sprites.get(index) or _sprite(self.parts[index]) for index in in_view}
            polygons = [
                _draw(
                    picture,
                    *sprites[i],
                    (across[i], self.parts[i].centre[1]),
                    self.parts[i].degrees + self.parts[i].spin * moved,
                )
                for i in in_view
            ]
            truth.append(self._truth(frame, in_view, polygons))
            light = 1 + 0.12 * math.sin(frame / self.clip.fps * 0.9) + 0.06 * math.sin(frame / self.clip.fps * 0.23)
            x, y = self.random.integers(64, size=2)
            yield cv2.addWeighted(picture, light, noise[y : y + self.height, x : x + self.width], 1, -3)

    def _truth(self, frame: int, indices: list[int], polygons: list[Array]) -> Tracks:
        size = self.clip.size_wh
        whole = np.array([boxes.around(polygon) for polygon in polygons]).reshape(-1, 4)
        shown = boxes.share_inside(whole, size)
        return Tracks.of(
            boxes.clip(whole, size),
            frames=frame,
            ids=np.add(indices, 1),
            scores=shown >= COUNTED,
            classes=[self.parts[index].kind for index in indices],
            polygons=(np.clip(polygon, 0, size).astype(np.float32) for polygon in polygons),
            class_names=KINDS,
        )[shown > 0.02]


def _grain(random: np.random.Generator, width: int, height: int, coarseness: int) -> Array:
    small = random.standard_normal((height // coarseness + 2, width // coarseness + 2)).astype(np.float32)
    return cv2.resize(small, (width, height), interpolation=cv2.INTER_CUBIC)


def _belt(random: np.random.Generator, width: int, height: int) -> Array:
    """Worn rubber with stains and cleats."""
    shade = 58 + 4 * _grain(random, width, height, 3) + 6 * _grain(random, width, height, max(height // 10, 4))
    shade[:, np.arange(width) % (width // 16) < max(width // 300, 2)] -= 16
    return np.clip(shade[..., None] * [1.0, 1.08, 0.95], 0, 255).astype(np.uint8)


def _sprite(part: _Part) -> tuple[Array, Array]:
    """A part's BGRA picture, and its outline about the picture's centre."""
    random, half = np.random.default_rng(part.texture_seed), math.ceil(part.radius) + 3
    if KINDS[part.kind] == "bracket":
        shape = np.array([[-0.85, -0.5], [0.85, -0.5], [0.85, 0.1], [0.1, 0.1], [0.1, 0.5], [-0.85, 0.5]])
    else:
        reach = np.ones(6) if KINDS[part.kind] == "nut" else np.tile([1, 1, 0.78, 0.78], 8)
        angles = np.linspace(0, 2 * np.pi, len(reach), endpoint=False)
        shape = np.column_stack([np.cos(angles), np.sin(angles)]) * reach[:, None]
    outline = shape * part.radius
    alpha = outlines.fill(np.zeros((2 * half, 2 * half), np.uint8), outline + half, 255)
    bevel = np.minimum(cv2.distanceTransform(alpha, cv2.DIST_L2, 3) / (0.15 * part.radius), 1)
    shade = (0.65 + 0.35 * bevel) * (1 + 0.07 * _grain(random, 2 * half, 2 * half, 3)) * random.uniform(0.8, 1.15)
    holes = [(-0.45, 0, 0.17), (0.5, -0.2, 0.12)] if KINDS[part.kind] == "bracket" else [(0, 0, 0.35)]
    for x, y, radius in np.multiply(holes, part.radius).round().astype(int).tolist():
        cv2.circle(shade, (half + x, half + y), radius, (0.3,), -1)
    colour = np.multiply(_COLOURS[part.kind], random.uniform(0.92, 1.08, 3))
    return np.dstack([np.clip(shade[..., None] * colour, 0, 255).astype(np.uint8), alpha]), outline


def _draw(picture: Array, sprite: Array, outline: Array, centre_xy: tuple[float, float], degrees: float) -> Array:
    """Draw a part with its shadow, and return its outline in the picture."""
    half = len(sprite) / 2
    left, top, right, bottom = boxes.clip(
        boxes.from_centres(np.array(centre_xy), np.full(2, 2.3 * half)), picture.shape[1::-1]
    ).astype(int)
    transform = cv2.getRotationMatrix2D((half - 0.5, half - 0.5), degrees, 1)
    if right > left:
        transform[:, 2] += np.subtract(centre_xy, (left + half, top + half))
        layer = cv2.warpAffine(sprite, transform, (right - left, bottom - top))
        alpha = layer[..., 3].astype(np.float32) / 255
        shadow = 0.4 * np.roll(alpha, max(round(half / 10), 1), axis=0)
        ground = (picture[top:bottom, left:right] * (1 - shadow[..., None])).astype(np.uint8)
        picture[top:bottom, left:right] = cv2.blendLinear(
            np.ascontiguousarray(layer[..., :3]), ground, alpha, 1 - alpha
        )
    return outline @ transform[:, :2].T + centre_xy
