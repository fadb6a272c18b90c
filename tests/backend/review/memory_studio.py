"""Label Studio's API in memory, as far as the jobs use it. The tests with a real one check that they agree."""

import re
from copy import deepcopy
from datetime import UTC, datetime
from itertools import count

from popcat_backend.errors import Gone


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class MemoryStudio:
    def __init__(self):
        self.ids, self.connected_at, self.settings = count(1), now(), {}
        self.projects, self.task_rows, self.annotations, self.predictions = {}, {}, {}, {}

    def create_project(self, title, label_config, description="", hide=()):
        id_ = next(self.ids)
        self.projects[id_] = {"id": id_, "title": title, "label_config": label_config, "created_at": now()}
        return id_

    def public_url(self, _project):
        return ""

    def host_files(self, _project, files):
        return [f"/data/{name}" for name, _ in files]

    def import_predicted(self, project, tasks):
        for data, prediction in tasks:
            task = self.post("/api/tasks/", {"project": project, "data": data})
            self.post("/api/predictions/", prediction | {"task": task["id"]})

    def get(self, path, **_):
        id_ = int(match[0]) if (match := re.search(r"\d+", path)) else None
        if path == "/api/ml/":
            return [{"model_version": "popcat-0", "created_at": self.connected_at, "extra_params": self.settings}]
        if path.startswith("/api/projects/"):
            labels = re.findall('Label value="(.*?)"', self.projects[id_]["label_config"])
            return self.projects[id_] | {"parsed_label_config": {"polygon": {"labels": labels}}}
        return [] if path.endswith("drafts") else self._of(self.annotations, id_)

    def post(self, path, body):
        body, id_ = deepcopy(body), next(self.ids)
        if path.endswith("/annotations/"):
            assert body.get("parent_prediction") in (None, *self.predictions), "Label Studio answers 400"
            body |= {"task": int(path.split("/")[3]), "created_at": now()}
        table = self._table(path)
        table[id_] = body | {"id": id_}
        return self._touched(table[id_])

    def patch(self, path, body):
        row = self._table(path)[int(path.split("/")[3])]
        row |= deepcopy(body)
        return self._touched(row)

    def call(self, method, path):
        assert method == "DELETE"
        self._touched(self._table(path).pop(int(path.split("/")[3])))

    def tasks(self, project, _fields, where=None):
        for task in [task for task in self.task_rows.values() if task["project"] == project]:
            if where and where[0] == "id" and task["id"] != where[2]:
                continue
            annotations, predictions = self._of(self.annotations, task["id"]), self._of(self.predictions, task["id"])
            counts = {"total_annotations": sum(not a.get("was_cancelled") for a in annotations)}
            counts |= {"total_predictions": len(predictions)}
            row = deepcopy(task) | counts | {"predictions": predictions}
            column = where and (row["data"].get(where[0][5:]) if where[0].startswith("data.") else row[where[0]])
            if not where or (column == where[2] if where[1] == "equal" else column > where[2]):
                yield {name: row[name] for name in _fields.split(",") if name in row}

    def task(self, project, id_, fields="id,data"):
        for task in self.tasks(project, fields, ("id", "equal", id_)):
            return task
        raise Gone(f"Project {project} has no task {id_}.")

    def _table(self, path):
        tables = {"annotations": self.annotations, "predictions": self.predictions, "projects": self.projects}
        return next((table for name, table in tables.items() if name in path), self.task_rows)

    def _of(self, table, task):
        return [dict(row) for row in table.values() if row["task"] == task]

    def _touched(self, row):
        row["updated_at"] = now()
        if "created_at" in row and row.get("task") in self.task_rows:
            self.task_rows[row["task"]]["updated_at"] = now()
        return deepcopy(row)
