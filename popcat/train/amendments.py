"""What the drawn frames say about a lesson, which a model made from its own tracks."""

from dataclasses import replace

import numpy as np

from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.core.patches import patches
from popcat.core.tracks import Tracks
from popcat.detect.observations import Observations
from popcat.tracking import rare_classes
from popcat.train.examples import Examples

UNMOVED = 0.93  # A box's correlation with its drawn self, from which its object is still just there.
APART = 0.2  # A box that objects and unknown areas cover less than this lies on background.
LEAST_SCORE, MOST_MISTAKES = 0.2, 8  # Weaker detections do no harm.


def with_unmoved(lesson: Examples, known: Examples, rejected: Tracks) -> Examples:
    """A drawn object that has not moved, such as a parked car, keeps its box even where the model misses it."""
    drawn = max((frame for frame in known.frames if frame.drawn), key=lambda frame: len(frame.objects))
    as_drawn, frames = patches(drawn.picture, drawn.objects.xyxy), []
    for frame in lesson.frames:
        likeness = (patches(frame.picture, drawn.objects.xyxy) * as_drawn).sum(axis=1)
        unmoved = drawn.objects[likeness >= UNMOVED].changed(frames=frame.index)
        unmoved = unmoved[~unmoved.among(rejected)]
        others = frame.objects[matching_rows(frame.objects, unmoved) < 0]
        frames.append(replace(frame, objects=Tracks.concat([others, unmoved])))
    return Examples(frames, lesson.cutouts)


def with_mistakes(examples: Examples, seen: Observations) -> Examples:
    """The same examples, in which each frame knows the model's surest detections that are false.

    Away from a drawn frame that is known only of a rare class. Any other may be an object that tracking missed.
    """
    frames, outranked = [], seen.boxes[rare_classes.outranked(seen)]
    for frame in examples.frames:
        found = (seen.boxes if frame.drawn else outranked).on_frame(frame.index)
        found = found.scaled(np.divide(frame.picture.shape[1::-1], seen.size_wh))
        known = np.concatenate([frame.objects.xyxy, frame.unknown])
        false = found[(boxes.coverage(found.xyxy, known).sum(axis=1) < APART) & (found.scores >= LEAST_SCORE)]
        frames.append(replace(frame, mistakes=false.xyxy[np.argsort(-false.scores)[:MOST_MISTAKES]]))
    return Examples(frames, examples.cutouts)
