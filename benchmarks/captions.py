"""A general detector beside a text-and-logo model that was trained here, as in OmniTrack."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

import popcat
from benchmarks.clips import Clip
from benchmarks.running import print_header, print_row
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.evaluation.scores import score
from popcat.evaluation.truth import Truth
from popcat.synthetic.conveyor import Conveyor
from popcat.video.write import write_video

WORDS = ("NEWS", "LIVE", "Weather", "Market", "SPORT", "City", "Today", "UPDATE", "Traffic", "Report")
SCENE_FRAMES = 15


def overlaid(pictures: Iterable[Array], words: int, random_seed: int, truth: list[Tracks]) -> Iterator[Array]:
    """Add drifting captions and a logo, which change every scene, and add their boxes to `truth`."""
    for frame, picture in enumerate(pictures):
        scene, age = divmod(frame, SCENE_FRAMES)
        random, (height, width), xyxy = np.random.default_rng([random_seed, scene]), picture.shape[:2], []
        for row in random.choice(8, words, replace=False):
            word, size = str(random.choice(WORDS)), random.uniform(0.8, 1.1)
            ink = cv2.putText(
                np.zeros((height, width), np.uint8),
                word,
                (int(random.uniform(10, width - 290)) + age, (row + 1) * height // 9),
                0,
                size,
                (255,),
                2,
            )
            rim = cv2.dilate(ink, np.ones((5, 5), np.uint8))
            picture[rim > 0], picture[ink > 100] = 0, 255
            left, top, across, down = cv2.boundingRect(rim)
            xyxy.append([left, top, left + across, top + down])
        x, y = width - 50, int(random.uniform(40, height - 40))
        cv2.circle(picture, (x, y), 24, (40, 40, 220), -1)
        cv2.fillPoly(picture, [np.array([[x - 9, y - 13], [x + 14, y], [x - 9, y + 13]])], (255, 255, 255))
        ids, classes = 100 * (scene + 1) + np.arange(words + 1), [0] * words + [1]
        truth.append(
            Tracks.of(
                [*xyxy, [x - 24, y - 24, x + 25, y + 25]],
                frames=frame,
                ids=ids,
                classes=classes,
                class_names=("text", "logo"),
            )
        )
        yield picture


def captions(clip: Clip, frames: int, out: Path) -> None:
    """`clip` shows people, at about 640 by 480."""
    Conveyor(frames=4 * SCENE_FRAMES, size_wh=clip.video.size_wh).write(out / "belt")
    taught, true = list[Tracks](), list[Tracks]()
    belt = popcat.open_video(out / "belt" / "video.mp4")
    # Inverting every other scene shows the model light backgrounds as well as dark.
    backgrounds = (255 - picture if frame // SCENE_FRAMES % 2 else picture for frame, picture in belt.frames())
    write_video(out / "lesson.mp4", overlaid(backgrounds, 5, 0, taught), 25)
    lesson = popcat.annotate(
        out / "lesson.mp4",
        Tracks.concat(taught[::SCENE_FRAMES]),
        out / "lesson",
        popcat.Settings(segmenter="none", self_training=False, steps=300),
    )
    write_video(
        out / "footage.mp4",
        overlaid((picture for _, picture in clip.video.frames(range(frames))), 2, 1, true),
        clip.video.fps,
    )
    run = popcat.track(
        out / "footage.mp4", ["facebook/detr-resnet-50", lesson.model], out / "both", classes=["person", "text", "logo"]
    )
    people = clip.truth.objects[clip.truth.objects.frames < frames].changed(classes=0, class_names=("person",))
    print_header("Class", "Precision", "Recall", "mAP50")
    for name, scores in score(run.tracks, Truth(Tracks.concat([people, *true]), clip.truth.ignored)).by_class.items():
        print_row([name, scores.precision, scores.recall, scores.map50])
