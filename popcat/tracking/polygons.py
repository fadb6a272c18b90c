"""Give finished tracks their polygons."""

from dataclasses import replace

import numpy as np

from popcat.core.matching import matching_rows, nearest_in_time
from popcat.core.tracks import Tracks


def with_polygons(tracks: Tracks, outlined: Tracks, detections: Tracks) -> Tracks:
    """A box without a polygon takes the one that its track has nearest in time, fitted to it, or else its own shape.

    The sources are, in this order: the boxes' own polygons, `outlined` by id, and the detections that they lie on.
    """
    detections, bare = detections[detections.has_polygon], ~tracks.has_polygon
    if not len(detections) and not outlined.has_polygon.any() and bare.all():
        return tracks
    match = matching_rows(detections, tracks)
    detections = detections[match >= 0].changed(ids=tracks.ids[match[match >= 0]])
    sources = Tracks.concat([tracks[~bare], outlined[outlined.has_polygon], detections])
    sources = sources[np.unique(sources.keys, return_index=True)[1]]
    nearest = nearest_in_time(tracks, sources)
    rows, polygons = np.flatnonzero(bare & (nearest >= 0)), tracks.polygons.copy()
    polygons[rows] = sources[nearest[rows]].moved_to(tracks.xyxy[rows]).polygons
    return replace(tracks, polygons=polygons).boxed_in()
