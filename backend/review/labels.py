"""A task's labels as they stand, from its review, its prediction and its polygon edits."""

from dataclasses import replace

import numpy as np
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.studio.api import Json
from popcat_backend.studio.polygon_project import with_polygon_edits

from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.runs.folder import Run, read_run
from popcat.tracking.finish import with_polygons_from
from popcat.video import Video


def newest_run(snapshot: TaskSnapshot, *, with_polygons: bool = True) -> Run | None:
    delivered = snapshot.state.delivered
    return (
        read_run(snapshot.project.folder.revision(snapshot.id, delivered), with_polygons=with_polygons)
        if delivered
        else None
    )


def current_labels(snapshot: TaskSnapshot, video: Video, edits: dict[int, Json]) -> Tracks | None:
    """The Done review if there is one, else the newest prediction; never the bare seed."""
    run = newest_run(snapshot)
    if not any(submit.kind == "done" for submit in snapshot.submits):
        return with_polygon_edits(run.tracks, edits, video.size_wh, final=False)[0].in_order() if run else None
    predicted = run.tracks if run else Tracks.of()
    final = outlined(snapshot.review(video).played, predicted)
    if not snapshot.is_done:
        spans = [
            segment
            for segment, part in zip(snapshot.state.segments, snapshot.parts, strict=True)
            if part and part.kind == "done"
        ]
        settled = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        final = Tracks.concat([final[np.isin(final.frames, settled)], predicted[~np.isin(predicted.frames, settled)]])
    return with_polygon_edits(final, edits, video.size_wh, final=True)[0].in_order()


def outlined(reviewed: Tracks, predicted: Tracks) -> Tracks:
    """Give each box the polygon predicted in its place, or else its track's nearest in time, fitted to the box."""
    match = matching_rows(reviewed, predicted)
    sources = predicted[match[match >= 0]].changed(ids=reviewed.ids[match >= 0])
    by_place, by_number = dict(sources.by_id()), dict(predicted.by_id())
    tracks = (
        with_polygons_from(rows, by_place.get(id_) or by_number.get(id_) or rows) for id_, rows in reviewed.by_id()
    )
    return Tracks.concat([reviewed[:0], *tracks]).boxed_in() if predicted.has_polygon.any() else reviewed


def with_drawn_polygons(guidance: Guidance, edits: dict[int, Json], video: Video) -> Guidance:
    """A polygon that a person submitted makes its object a seed on that frame."""
    if not edits or not len(guidance.previous):
        return guidance
    known = Tracks.concat([guidance.seeds, guidance.previous])
    known, touched = with_polygon_edits(known, edits, video.size_wh, final=False)
    is_seed = touched | (known.scores == 1)
    return replace(guidance, seeds=known[is_seed].changed(scores=1), previous=known[~is_seed])
