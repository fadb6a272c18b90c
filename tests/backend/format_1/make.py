"""Make the fixtures beside this file. Run it in a checkout of commit 1fdcb38, with that commit's environment:

    PYTHONPATH=. .venv/bin/python PATH/TO/format_1/make.py PATH/TO/format_1

It trains on a generated clip, drives a real Label Studio, and keeps what was stored, but for weights and videos.
"""

import json
import shutil
import sys
import tempfile
from copy import deepcopy
from pathlib import Path

from popcat.conveyor import Conveyor
from popcat_backend.commands.demo import seed_regions, submit_seed
from popcat_backend.commands.local_label_studio import LocalLabelStudio
from popcat_backend.companion import companion_of

import popcat
from popcat.formats.video_regions import Player
from tests.backend.stack import Stack, predictions, submit, until
from tests.clips import ROOT, Clip

out, scratch = Path(sys.argv[1]), Path(tempfile.mkdtemp())
clip = Clip.make(scratch / "clip", Conveyor(frames=20, size_wh=(192, 128), parts=4, random_seed=3))
LEFT_OUT = shutil.ignore_patterns("*.pt", "*.mp4", "*.lock")

with LocalLabelStudio(ROOT / ".venv-label-studio/bin/label-studio", scratch / "studio") as studio:
    studio.wait()
    with Stack(studio, scratch, POPCAT_TRAIN_DELAY="9999") as stack:
        stack.serve()
        project = stack.project(steps=100, segmenter="sam2", polygon_frames=2)
        tasks = {name: submit_seed(project, clip.path, clip.seeds) for name in ("seeded", "reviewed", "done")}
        for task in tasks.values():
            stack.wait_for(project, task)

        # Track 1 is deleted, 2 is moved on its last keyframe, 3 is relabelled, and the video is run again.
        (first,) = predictions(project, tasks["reviewed"])
        result = deepcopy(first["result"][1:])
        result[0]["value"]["sequence"][-1]["y"] += 2
        result[1]["value"]["labels"] = ["nut" if result[1]["value"]["labels"] != ["nut"] else "gear"]
        submit(project, tasks["reviewed"], result, done=False, parent_prediction=first["id"])
        until(lambda: len(predictions(project, tasks["reviewed"])) == 2)
        stack.wait_for(project, tasks["reviewed"])

        # Track 1 is deleted, a box is added, and then the last frame's first polygon is made a triangle.
        (first,) = predictions(project, tasks["done"])
        added = popcat.Tracks.of([2, 2, 20, 12], frames=9, ids=1, class_names=["gear"])
        result = first["result"][1:] + seed_regions(added, Player(clip.video, 30), project.controls)
        submit(project, tasks["done"], result, done=True, parent_prediction=first["id"])
        stack.wait_for(project, tasks["done"], "done")
        until(lambda: [work.kind for work, _ in stack.backlog.pending()] == ["train"])
        frames = project.api.tasks(companion_of(project), "id,data,predictions")
        frame = next(t for t in frames if (t["data"]["source_task"], t["data"]["frame"]) == (tasks["done"], 20))
        result = frame["predictions"][0]["result"]
        points = result[0]["value"]["points"]
        result[0]["value"]["points"] = points[:: len(points) // 3][:3]
        submit(project, frame["id"], result)

        assert stack.run("export", "--project", project.id, "--out", scratch / "export").returncode == 0
        ids = project.id, companion_of(project)
        rows = [t | {"project": id_} for id_ in ids for t in project.api.tasks(id_, "id,data,updated_at")]
        stored = {
            "names": tasks,
            "settings": project.connection["extra_params"],
            "projects": [
                {
                    name: project.api.get(f"/api/projects/{id_}/")[name]
                    for name in ("id", "title", "label_config", "created_at")
                }
                for id_ in ids
            ],
            "tasks": rows,
            "annotations": [a for task in rows for a in project.annotations(task["id"])],
            "predictions": [
                {name: p[name] for name in ("id", "model_version", "result")} | {"task": task["id"]}
                for task in rows
                for p in project.api.task(task["project"], task["id"], "id,predictions")["predictions"]
            ],
        }
        (out / "label-studio.json").write_text(json.dumps(stored))
        shutil.copytree(scratch / "data" / "projects", out / "data" / "projects", ignore=LEFT_OUT)
        shutil.copytree(scratch / "export", out / "export", ignore=LEFT_OUT)

for path in out.rglob("*.json"):
    path.write_text(path.read_text().replace(str(scratch), "/scratch"))
