"""`actions push` and `pull`, with a real Label Studio."""

import pytest
from popcat_backend.commands.actions import pull, push
from popcat_backend.studio.api import LabelStudio

import popcat
from benchmarks.browser import logged_in, open_task
from popcat.actions import ava
from popcat.actions.sheet import Sheet
from popcat.synthetic.conveyor import Conveyor
from tests.backend.stack import Stack
from tests.clips import Clip

ACTIONS = ["walk", "$pay", "tip US$5"]
ADDED = {"id": "new", "from_name": "person", "to_name": "image", "type": "rectanglelabels"} | {
    "value": {"x": 5, "y": 5, "width": 10, "height": 10, "rectanglelabels": ["person"]}
}


@pytest.fixture
def api(studio, tmp_path):
    return LabelStudio(Stack(studio, tmp_path).config)


def dataset(folder, random_seed=0, actions=ACTIONS):
    """Its one clip is always called video_001."""
    clip = Clip.make(folder, Conveyor(frames=40, size_wh=(160, 96), parts=3, fps=10, random_seed=random_seed))
    run = clip.as_run(folder / "run", clip.truth.changed(classes=0, class_names=("person",), scores=0.8))
    popcat.prepare_actions([run.folder], actions, folder / "set", clip_seconds=4)
    return folder / "set"


def annotate(api, project, choice):
    """Add a person who has this action."""
    (task,) = api.tasks(project, "id,predictions")
    chosen = ADDED | {"from_name": "actions", "type": "choices", "value": {"choices": [choice]}}
    return api.post(
        f"/api/tasks/{task['id']}/annotations/", {"result": [*task["predictions"][0]["result"], ADDED, chosen]}
    )


def people(folder):
    return [(person.id, *person.actions) for person in Sheet.read(folder).keyframes[0].people]


def test_pulls_follow_an_annotation_until_it_is_deleted(api, tmp_path):
    folder = dataset(tmp_path)
    tracked, project = people(folder), push(api, folder, "Actions")
    annotation = annotate(api, project, "walk")
    for _ in range(2):
        assert (pull(api, folder, project), people(folder)) == (1, [*tracked, (max(tracked)[0] + 1, "walk")])
    api.call("DELETE", f"/api/annotations/{annotation['id']}/")
    assert (pull(api, folder, project), people(folder)) == (0, tracked)


def test_another_datasets_project_is_refused_with_or_without_a_fingerprint(api, tmp_path):
    folder, other_video = dataset(tmp_path / "a"), dataset(tmp_path / "b", random_seed=1)
    project = push(api, folder, "Actions")
    annotate(api, project, "tip US")  # What the editor saves where the config has no alias.
    for other in (other_video, dataset(tmp_path / "c", actions=["sit"])):
        with pytest.raises(popcat.InputError, match="another dataset"):
            pull(api, other, project)
    (task,) = api.tasks(project, "id,data")
    api.patch(f"/api/tasks/{task['id']}/", {"data": {k: v for k, v in task["data"].items() if k != "dataset"}})
    with pytest.raises(popcat.InputError, match="another dataset"):
        pull(api, other_video, project)
    assert (pull(api, folder, project), people(folder)[-1][1]) == (1, "tip US$5")


def test_a_name_with_a_dollar_sign_is_shown_and_written(api, studio, tmp_path):
    folder = dataset(tmp_path)
    project = push(api, folder, "Actions")
    with logged_in(studio.url, studio.password) as page:
        open_task(page, studio.url, project, next(api.tasks(project, "id"))["id"])
        page.locator(".lsf-outliner-item").first.click()
        for name in ACTIONS[1:]:
            page.get_by_text(name.replace("$", "$\N{WORD JOINER}")).click()
        with page.expect_response(lambda reply: "/annotations" in reply.url and reply.request.method == "POST"):
            page.get_by_role("button", name="Submit").click()
    pull(api, folder, project)
    assert [row[1:] for row in people(folder) if row[1:]] == [("$pay", "tip US$5")]
    ava.write(folder, Sheet.read(folder))
    assert (folder / "annotations" / "action_list.pbtxt").read_text().split('"')[1::2] == ACTIONS
