"""The editor's gestures, as its source does them to a result. Frames are the editor's numbers, and boxes are pixels."""

from copy import deepcopy
from uuid import uuid4

import numpy as np

from popcat.formats.label_configs import DONE, RERUN, TRACK_FIELD

SIDES = ("x", "y", "width", "height")


class Editor:
    """An open editor, on a copy of `prediction` or on a new annotation. A region is named by its track, or its id."""

    def __init__(self, api, task, size_wh, prediction=None, player=None):
        self.api, self.task, self.size_wh, self.player, self.annotation = api, task, size_wh, player, None
        self.result, self.parent = (deepcopy(prediction["result"]), prediction["id"]) if prediction else ([], None)
        for region in self.result:
            region["origin"] = "prediction"

    def parts(self, track):
        return [region for region in self.result if region["id"] in (track, f"track-{track}")]

    def region(self, track):
        return self.parts(track)[0]

    def delete(self, *tracks):
        self.result = [region for region in self.result if all(region not in self.parts(t) for t in tracks)]
        return self

    def copy(self, track):
        id_ = uuid4().hex[:10]
        self.result += [deepcopy(part) | {"id": id_} for part in self.parts(track)]
        return id_

    def submit(self, done=None, **fields):
        """The first time, Submit; from then on, Update."""
        result = deepcopy(self.result)
        for region in (region for region in result if "sequence" in region["value"]):
            region["value"] |= {"framesCount": len(self.player.shown), "duration": self.player.video.duration}
        if done is not None:
            value = {"choices": [DONE if done else RERUN]}
            result.append({"id": "tick", "from_name": "review", "to_name": "video", "type": "choices", "value": value})
        if self.annotation:
            self.api.patch(f"/api/annotations/{self.annotation}/", {"result": result})
        else:
            body = {"result": result, "parent_prediction": self.parent} | fields
            self.annotation = self.api.post(f"/api/tasks/{self.task}/annotations/", body)["id"]
        return self


class VideoEditor(Editor):
    def keys(self, track):
        return self.region(track)["value"]["sequence"]

    def _percent(self, xyxy):
        left, top, right, bottom = (np.asarray(xyxy, float) / np.tile(self.size_wh, 2) * 100).tolist()
        return dict(zip(SIDES, (left, top, right - left, bottom - top), strict=True))

    def _closest(self, track, frame):
        keys = self.keys(track)
        return next((key for key in reversed(keys) if key["frame"] <= frame), keys[0])

    def _put(self, track, key):
        keys = self.keys(track)
        keys[:] = sorted([*(old for old in keys if old["frame"] != key["frame"]), key], key=lambda k: k["frame"])

    def draw(self, frame, xyxy, label="cat"):
        id_ = uuid4().hex[:10]
        key = self._percent(xyxy) | {"frame": int(frame), "enabled": True, "rotation": 0}
        value = {"sequence": [key]} | ({"labels": [label]} if label else {})
        names = {"id": id_, "from_name": "box", "to_name": "video", "type": "videorectangle", "origin": "manual"}
        self.result.append(names | {"value": value})
        return id_

    def drag(self, track, frame, xyxy):
        enabled = self._closest(track, frame)["enabled"] or frame > self.keys(track)[-1]["frame"]
        self._put(track, self._percent(xyxy) | {"frame": int(frame), "enabled": bool(enabled), "rotation": 0})
        return self

    def add_keyframe(self, track, frame):
        keys = self.keys(track)
        box = {side: float(np.interp(frame, [k["frame"] for k in keys], [k[side] for k in keys])) for side in SIDES}
        self._put(track, box | {"frame": int(frame), "enabled": self._closest(track, frame)["enabled"], "rotation": 0})
        return self

    def delete_keyframe(self, track, frame):
        self.keys(track)[:] = [key for key in self.keys(track) if key["frame"] != frame]
        return self

    def toggle(self, track, frame):
        self._closest(track, frame)["enabled"] ^= True
        return self

    def end(self, track, frame):
        """Three gestures, which make this the track's last frame."""
        self.add_keyframe(track, frame)
        self.keys(track)[:] = [key for key in self.keys(track) if key["frame"] <= frame]
        self.keys(track)[-1]["enabled"] = False
        return self

    def relabel(self, track, label):
        self.region(track)["value"]["labels"] = [label]
        return self

    def note(self, track, text):
        self.region(track).setdefault("meta", {})["text"] = [text]
        return self

    def type_id(self, track, text):
        return self.answer(track, TRACK_FIELD, "textarea", {"text": [text]})

    def answer(self, track, control, kind, value):
        """For a track, or with None for the whole video."""
        id_, geometry = (self.region(track)["id"], self.region(track)["value"]) if track else (uuid4().hex, {})
        self.result = [r for r in self.result if r["from_name"] != control or (track and r["id"] != id_)]
        value = value | {name: part for name, part in geometry.items() if name != "labels"}
        self.result.append({"id": id_, "from_name": control, "to_name": "video", "type": kind, "value": value})
        return self


class PolygonEditor(Editor):
    def points(self, track):
        return np.array(self.region(track)["value"]["points"]) / 100 * self.size_wh

    def reshape(self, track, points):
        self.region(track)["value"]["points"] = (np.asarray(points) / self.size_wh * 100).tolist()
        return self

    def relabel(self, track, label):
        self.region(track)["value"]["polygonlabels"] = [label]
        return self
