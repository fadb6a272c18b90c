"""Two people make random gestures on every screen, on copies of any age. Each edit that survives must be in the labels.

Every object, real or invented, keeps to a lane of its own. So what was said can be kept by lane and frame, with no
ids: the last word there is what the labels must hold.
"""

import os

import numpy as np
import pytest
from popcat_backend.review import prediction

from popcat import Tracks
from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.formats.label_studio import box_regions
from popcat.formats.video_regions import Keyframes
from tests.backend.review.conftest import cat
from tests.backend.review.editor import PolygonEditor
from tests.backend.review.world import film

FRAMES, LANE = 200, 40
OBJECTS = Tracks.concat(cat(lane, range(FRAMES), (30 + 9 * lane, LANE * lane + 20), (1, 0)) for lane in range(5))
INVENTED = cat(5, range(FRAMES), (280, LANE * 5 + 20), (-1, 0), 0.8)
LANES = Tracks.concat([OBJECTS, INVENTED])
UNSEEN = 4  # The lane in which the detector finds nothing.


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return film(tmp_path_factory.mktemp("lanes") / "video.mp4", OBJECTS, FRAMES)


def detector(seed):
    """It misses stretches of each object, invents stretches of another, and is a pixel off."""
    random, rows = np.random.default_rng(seed), Tracks.concat([OBJECTS[OBJECTS.ids != UNSEEN], INVENTED])
    found = random.random((6, FRAMES // 20)) < np.array([0.9, 0.8, 0.7, 0.6, 0, 0.5])[:, None]
    rows = rows[found[rows.ids, rows.frames // 20]]
    return rows.changed(xyxy=rows.xyxy + random.uniform(-1, 1, (6, 4))[rows.ids])


def lanes_of(xyxy):
    return (boxes.centres(np.asarray(xyxy))[..., 1] // LANE).astype(int)


class Play:
    def __init__(self, world, random):
        self.world, self.random, self.editors = world, random, {}
        # By lane and frame: "absent", or what kind of box is there, and its shape. And the label, and the last edit.
        self.said, self.labels, self.log = {}, {}, []

    def turn(self):
        """Someone opens a screen, or goes on with the one that they have had open."""
        person = self.random.integers(2)
        if person not in self.editors:
            self.editors[person] = self.open()
            if self.random.random() < 0.4:
                return
        editor, is_update = self.editors[person], bool(self.editors[person].annotation)
        said = self.polygon_gestures(editor) if isinstance(editor, PolygonEditor) else self.video_gestures(editor)
        self.log.append(f"person {person}, task {editor.task}, update {is_update}, done {editor.done}")
        editor.submit(editor.done)
        for key, word in said:
            self.said[key] = word
        self.world.detections = detector(self.random.integers(3))
        if not isinstance(editor, PolygonEditor):
            self.world.settle(editor.task, hold=["label"] * self.random.integers(2))
            assert not self.world.status(editor.task).startswith("failed"), self.log
            self.check(self.world.predicted(), polygons=False)
        self.check(self.world.exported().tracks, polygons=True)
        if self.random.random() < 0.7:
            del self.editors[person]

    def open(self):
        world = self.world
        if self.random.random() < 0.3:
            frame = int(self.random.choice(sorted(world.polygon_tasks())))
            editor = world.open_polygons(frame)
            editor.frame, editor.done = frame - 1, None
            return editor
        return world.open(int(self.random.choice(world.segments or [world.task])))

    def video_gestures(self, editor):
        random, said = self.random, []
        span = next((s.frames for s in self.world.state.segments if s.task == editor.task), range(FRAMES))
        editor.done = bool(random.random() < 0.25)
        # One gesture a lane, so that a submit never contradicts itself.
        for lane in random.permutation(6)[: random.integers(1, 4)].tolist():
            shown = {
                r["id"]: Keyframes.of(r["value"], editor.player).played().within(span)
                for r in box_regions(editor.result)
            }
            own = [name for name, rows in shown.items() if len(rows) and (lanes_of(rows.xyxy) == lane).all()]
            if not own:
                if lane == UNSEEN and not editor.done and not any(lane in lanes_of(r.xyxy) for r in shown.values()):
                    frame = int(random.choice(span))
                    box = OBJECTS[OBJECTS.ids == lane].xyxy[frame]
                    editor.draw(frame + 1, box)
                    # Drawing an object again takes its deletion back.
                    self.said = {key: word for key, word in self.said.items() if (key[0], word[0]) != (lane, "absent")}
                    said.append(((lane, frame), ("drawn", box)))
                    self.log.append(f"draw lane {lane} frame {frame}")
                continue
            name = own[random.integers(len(own))]
            rows, is_own = shown[name], not name.startswith("track-")
            row = int(random.integers(len(rows)))
            frame, gesture = int(rows.frames[row]), random.choice(["drag", "drag", "delete", "end", "relabel", "split"])
            if is_own and gesture != "delete":
                continue
            self.log.append(f"{gesture} {name} lane {lane} frame {frame} of {rows.frames[[0, -1]]}")
            if gesture == "drag":
                box = rows.xyxy[row] + random.choice([-3, -2, 2, 3], 4)
                editor.drag(name, frame + 1, box)
                said.append(((lane, frame), ("drawn", box)))
            elif gesture == "delete":
                editor.delete(name)
                said += [((lane, f), ("absent", None)) for f in rows.frames[: 1 if is_own else None].tolist()]
            elif gesture == "end":
                editor.end(name, frame + 1)
                said += [((lane, f), ("absent", None)) for f in rows.frames[row + 1 :].tolist()]
            elif gesture == "relabel":
                label = "dog" if editor.region(name)["value"]["labels"] == ["cat"] else "cat"
                editor.relabel(name, label)
                self.labels[lane] = (label, rows.frames)
            elif row > 0 and "split" not in editor.region(name)["meta"]["text"][0]:
                editor.note(name, f"split {frame + 1}")
                self.labels.pop(lane, None)
        return said

    def polygon_gestures(self, editor):
        if not editor.result:
            return []
        name = editor.result[self.random.integers(len(editor.result))]["id"]
        points, gesture = editor.points(name), self.random.choice(["reshape", "delete", "relabel"])
        lane = int(lanes_of(boxes.around(points)))
        self.log.append(f"polygon {gesture} {name} lane {lane} frame {editor.frame}")
        if gesture == "delete":
            editor.delete(name)
            return [((lane, editor.frame), ("absent", None))]
        if gesture == "relabel":
            label = "dog" if editor.region(name)["value"]["polygonlabels"] == ["cat"] else "cat"
            editor.relabel(name, label)
            self.labels[lane] = (label, [editor.frame])
            return []
        points = points + self.random.uniform(-2, 2, points.shape)
        editor.reshape(name, points)
        return [((lane, editor.frame), ("outlined", points))]

    def check(self, tracks, *, polygons):
        lanes, log = lanes_of(tracks.xyxy), "\n".join(self.log)
        keys = lanes * FRAMES + tracks.frames
        assert len(np.unique(keys[tracks.drawn])) == tracks.drawn.sum(), f"an object is drawn twice\n{log}"
        for (lane, frame), (kind, shape) in self.said.items():
            rows, where = tracks[keys == lane * FRAMES + frame], f"{kind} in lane {lane} on frame {frame}\n{log}"
            if kind == "absent":
                # The tracker may bridge some other object's gap across this lane.
                true = LANES[(LANES.ids == lane) & (LANES.frames == frame)]
                assert (matching_rows(rows, true, 0.6) < 0).all(), where
            elif kind == "drawn":
                assert any(np.abs(box - shape).max() < 0.02 for box in rows.xyxy), where
            else:
                assert len(rows) and (not polygons or any(np.abs(p - shape).max() < 0.06 for p in rows.polygons)), where
        for lane, (label, frames) in self.labels.items():
            rows = tracks[(lanes == lane) & np.isin(tracks.frames, frames)]
            assert not len(rows) or label in {rows.class_names[index] for index in rows.classes}, f"lane {lane}\n{log}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("GESTURE_SEEDS", 4))))
def test_every_edit_that_survives_is_in_the_next_prediction_and_the_export(make_world, monkeypatch, seed):
    world = make_world(detector(seed % 3), polygon_frames=3)
    monkeypatch.setattr(prediction, "plan_segments", lambda *_: [(0, 100), (100, 200)] * (seed % 2))
    world.seed(OBJECTS[(OBJECTS.frames == 0) & (OBJECTS.ids < 3)])
    assert bool(world.segments) == bool(seed % 2)
    play = Play(world, np.random.default_rng(seed))
    for _ in range(12):
        play.turn()
    assert play.said
