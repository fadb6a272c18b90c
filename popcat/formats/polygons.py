"""polygons.jsonl: a line for each frame, `{"frame": 1, "objects": [{"id": 3, "polygon": [[x, y], ...]}]}`."""

import re
from pathlib import Path

import numpy as np
import orjson

from popcat.core.tracks import Tracks, packed, unpacked
from popcat.errors import InputError

_FRAME = re.compile(rb'{"frame":(\d+),')


def write(path: Path, tracks: Tracks, frame_count: int) -> None:
    tracks = tracks[tracks.has_polygon].in_order()
    points, counts = packed(tracks.polygons)
    polygons = unpacked(points.round(1), counts)
    bounds, ids = np.searchsorted(tracks.frames, np.arange(frame_count + 1)), tracks.ids.tolist()
    with path.open("wb") as file:
        for frame in range(frame_count):
            objects = [{"id": ids[row], "polygon": polygons[row]} for row in range(*bounds[frame : frame + 2])]
            line = {"frame": frame + 1, "objects": objects}
            file.write(orjson.dumps(line, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE))


def read(path: Path, tracks: Tracks) -> Tracks:
    """`tracks` with the file's polygons."""
    row_of = {key: row for row, key in enumerate(zip(tracks.frames.tolist(), tracks.ids.tolist(), strict=True))}
    polygons, wanted = np.full(len(tracks), None), set(np.unique(tracks.frames).tolist())
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if (start := _FRAME.match(line)) and int(start[1]) - 1 not in wanted:
                continue
            try:
                record = orjson.loads(line)
                for entry in record["objects"]:
                    if (row := row_of.get((record["frame"] - 1, entry["id"]))) is not None:
                        polygons[row] = np.array(entry["polygon"], np.float32)
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(f"{path.name}, line {number}: this is not a frame's polygons.") from error
    return tracks.changed(polygons=polygons)
