import json

from popcat_backend.commands.connect import connect
from popcat_backend.studio.api import LabelStudio
from popcat_backend.studio.project import Project


def test_settings_that_label_studio_undoes_are_set_again(scripted, monkeypatch):
    project, patch = scripted.project(steps=4), LabelStudio.patch
    stale = [{"extra_params": project.connection["extra_params"]}]

    def undone_once(api, path, body):
        changed = patch(api, path, body)
        if stale and path.startswith("/api/ml/"):
            patch(api, path, body | stale.pop())
        return changed

    monkeypatch.setattr(LabelStudio, "patch", undone_once)
    connect(scripted.config, scripted.url, project.id, settings=json.dumps({"steps": 7}))
    assert not stale and Project(scripted.config, project.id).settings.steps == 7
