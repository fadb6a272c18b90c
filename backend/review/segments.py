"""A video with more tracks than the editor handles well is reviewed as consecutive segment tasks."""

import math
from itertools import pairwise

import numpy as np
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.records import Segment, TaskState

from popcat.interface.tracks import Tracks

KEYFRAMES_A_TRACK = 120  # The editor's time goes by keyframes too: this many weigh as much as one track.
SHORTEST = 100  # Frames.


def plan_segments(tracks: Tracks, keyframes: int, frame_count: int, most_tracks: int) -> list[tuple[int, int]]:
    """Spans of frames, or none where the video fits, or is so crowded throughout that cutting would not help."""
    distinct = len(np.unique(tracks.ids))
    crossing = len(tracks) / frame_count
    by_tracks = (distinct - crossing) / max(most_tracks - crossing, most_tracks / 2) if distinct > most_tracks else 1
    count = min(math.ceil(max(by_tracks, keyframes / KEYFRAMES_A_TRACK / most_tracks)), frame_count // SHORTEST)
    return list(pairwise(np.linspace(0, frame_count, count + 1).astype(int).tolist())) if count > 1 else []


def segment_tasks(snapshot: TaskSnapshot, spans: list[tuple[int, int]]) -> list[Segment]:
    """The task for each span. One is made where it is missing; those that exist are found by their data."""
    project = snapshot.project
    tasks = project.api.tasks(project.id, "id,data", ("data.segment_of", "equal", snapshot.id))
    existing = {task["data"].get("segment"): task["id"] for task in tasks}
    segments = []
    for number, (start, stop) in enumerate(spans, 1):
        name = f"{number} of {len(spans)}"
        data = snapshot.task["data"] | {"segment_of": snapshot.id, "segment": name}
        task = existing.get(name) or project.api.post("/api/tasks/", {"project": project.id, "data": data})["id"]
        segments.append(Segment(task=task, start=start, stop=stop))
    with TaskState.edit(snapshot.folder.path) as state:
        state.segments = segments
    return segments
