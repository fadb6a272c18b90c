"""A person may not have drawn every object on a frame. Those left out must not be taught as background.

So a short first training sees no true background at all, and whatever it then finds beside the boxes is painted out.
"""

import cv2
import numpy as np

from popcat import boxes
from popcat.boxes import Array
from popcat.detect.protocol import Detector
from popcat.matching import matching_rows
from popcat.propagate.stage import patches
from popcat.train.examples import Examples, Plate, paint_out
from popcat.video import Video

ENLARGEMENT = 2.2  # Takes an object well out of the range of sizes that training covers.
LOOK_ALIKE = 0.17  # Of the seeds' own median score.
FIXTURE_FRAMES, FIXTURE_LIKENESS = 7, 0.85


def disguised(examples: Examples) -> Examples:
    """The drawn objects, on backgrounds that are upside down and enlarged so that nothing in them passes for one."""
    plates = []
    for plate in [plate for plate in examples.plates if plate.drawn][:3]:
        height, width = plate.picture.shape[:2]
        larger, wider = (cv2.resize(plate.picture[::-1], None, fx=ENLARGEMENT, fy=fy) for fy in (ENLARGEMENT, 0.8))
        with_objects = larger[height // 2 :, width // 2 :][:height, :width].copy()
        for left, top, right, bottom in boxes.clip(
            plate.objects.xyxy + np.array([-3, -3, 3, 3]), (width, height)
        ).astype(int):
            with_objects[top:bottom, left:right] = plate.picture[top:bottom, left:right]
        plates += [
            Plate(with_objects, plate.objects, True),
            *(Plate(p, plate.objects[:0], True) for p in (larger, wider)),
        ]
    return Examples(plates, examples.cutouts)


def without_look_alikes(examples: Examples, detector: Detector, video: Video) -> Examples:
    """Where the drawn objects move, something that stays put all through the video is a fixture, and is left in."""
    size_wh = examples.plates[0].picture.shape[1::-1]
    elsewhere = [picture for _, picture in video.frames(np.linspace(0, len(video) - 1, FIXTURE_FRAMES), size_wh)]

    def stays_put(picture: Array, xyxy: Array) -> Array:
        own = patches(picture, xyxy)
        return np.median([(patches(other, xyxy) * own).sum(axis=1) for other in elsewhere], axis=0) > FIXTURE_LIKENESS

    plates = []
    for plate in examples.plates:
        found, drawn = detector.detect([plate.picture])[0], plate.objects.xyxy
        known = matching_rows(found, plate.objects.changed(frames=0)) >= 0
        alike = found.scores >= LOOK_ALIKE * np.median(found.scores[known]) if known.any() else known
        areas = found.xyxy[alike & (boxes.coverage(found.xyxy, drawn).max(axis=1, initial=0) < 0.5)]
        if len(areas) and stays_put(plate.picture, drawn).mean() < 0.5:
            areas = areas[~stays_put(plate.picture, areas)]
        plates.append(Plate(paint_out(plate.picture, areas, drawn), plate.objects, plate.drawn))
    return Examples(plates, examples.cutouts)
