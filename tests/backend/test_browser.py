"""What a person does, in Chromium."""

from fractions import Fraction

import numpy as np
import pytest
from popcat_backend.commands.demo import submit_seed
from popcat_backend.commands.export import export_runs
from popcat_backend.storage.records import TaskState
from popcat_backend.studio.api import LabelStudio
from popcat_backend.studio.polygon_project import polygon_project_of

import popcat
from benchmarks.browser import logged_in, open_task, regions, signed_in
from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.formats.label_configs import video_config
from popcat.formats.video_regions import Player
from tests.backend.gestures import click_submit, delete, draw, duplicate_prediction, move_box, type_id
from tests.backend.stack import predictions, status, until, upload
from tests.clips import numbered_video


@pytest.fixture(scope="module")
def page(studio):
    with logged_in(studio.url, studio.password) as opened:
        yield opened


@pytest.fixture(scope="module")
def colleague(studio, page):
    return signed_in(page.context.browser, f"{studio.url}/user/signup/", "second@example.com", "a long password 2")


def shows(page, text):
    """The status says this, and leaves the play button in view, above the bottom bar."""
    assert text in page.locator(".lsf-main-view").inner_text()
    play, bar = (page.locator(part).bounding_box() for part in (".lsf-timeline-controls", ".lsf-bottombar"))
    assert play["y"] + play["height"] <= bar["y"] + 1


def answered(stack, project, task, text):
    until(lambda: text in status(project, task), what=lambda: f"{text!r} in {status(project, task)!r}")
    stack.settle()
    return popcat.read_run(
        project.folder.task(task) / "revisions" / TaskState.read(project.folder.task(task)).delivered
    )


def clear_of_others(tracks, frame):
    """The boxes of a frame that a mouse can take hold of, and that have been in view since the first."""
    rows = tracks.on_frame(frame - 1)
    apart = (boxes.iou(rows.xyxy, rows.xyxy) > 0.05).sum(axis=1) == 1
    return rows[apart & boxes.clear_of_edge(rows.xyxy, (320, 192)) & np.isin(rows.ids, tracks.on_frame(0).ids)]


def test_draw_submit_swap_join_finish_and_open_a_polygon_task(scripted, studio, page, clip):
    project = scripted.project(segmenter="sam2", polygon_frames=2)
    per_track = '<Choices name="state" toName="video" perRegion="true"><Choice value="bent"/></Choices>\n</View>'
    config = project.facts["label_config"].strip().removesuffix("</View>") + per_track
    project.api.patch(f"/api/projects/{project.id}/", {"label_config": config})
    task, size_wh = upload(project, clip.path), clip.video.size_wh
    scripted.wait_for(project, task, "waiting for boxes")
    open_task(page, studio.url, project.id, task)
    shows(page, "submit, and reload")
    drawn = clip.seeds[(clip.seeds.xyxy[:, 0] > 40) & (clip.seeds.xyxy[:, 2] < 200)][:3]
    for box, index in zip(drawn.xyxy, drawn.classes, strict=True):
        draw(page, size_wh, box, drawn.class_names[index])
    page.locator(".lsf-outliner-item__title").first.click()
    page.get_by_text("bent").click()
    click_submit(page)
    first = answered(scripted, project, task, "ready").tracks
    match = matching_rows(drawn, first, 0.85)
    assert (match >= 0).all() and first.drawn[match].all()
    assert [first.class_names[i] for i in first.classes[match]] == [drawn.class_names[i] for i in drawn.classes]

    open_task(page, studio.url, project.id, task)
    shows(page, "Duplicate Annotation")
    duplicate_prediction(page)
    assert len(regions(page)) == len(predictions(project, task)[0]["result"])
    assert [(r["id"], r["value"]["choices"]) for r in regions(page) if r["type"] == "choices"] == [
        ("track-1", ["bent"])
    ]
    # One track is dragged onto another object of about its size, and a third is split in its id field.
    rows = clear_of_others(first, 20)
    alike = boxes.iou(*[boxes.from_centres(np.zeros(2), boxes.sizes(rows.xyxy))] * 2) - np.eye(len(rows))
    ours, theirs = (rows[[row]] for row in np.unravel_index(alike.argmax(), alike.shape))
    third = int(np.setdiff1d(first.on_frame(30).ids, [*ours.ids, *theirs.ids])[-1])
    move_box(page, size_wh, ours.ids[0], 20, ours.xyxy[0], theirs.xyxy[0])
    type_id(page, third, "split 41")
    click_submit(page)
    second = answered(scripted, project, task, "Swapped").tracks
    later = first[(first.ids == theirs.ids[0]) & (first.frames > 20)]
    assert set(second.ids[matching_rows(later, second)]) == {ours.ids[0]} and len(second) == len(first)

    open_task(page, studio.url, project.id, task)
    shows(page, f"Split {third} from frame 41, as {second.ids.max()}. Swapped")
    duplicate_prediction(page)
    type_id(page, second.ids.max(), str(third))
    click_submit(page, done=True)
    final = answered(scripted, project, task, f"done. Joined {second.ids.max()} to {third}.")
    assert final.report.reviewed and set(final.tracks.ids) == set(first.ids) and len(predictions(project, task)) == 1

    open_task(page, studio.url, project.id, task)
    shows(page, "done.")
    polygons = polygon_project_of(project)
    assert page.get_by_role("link", name=f"project {polygons}").get_attribute("href").endswith(f"/{polygons}/data")
    frame = next(row for row in project.api.tasks(polygons, "id,data") if row["data"]["frame"] == 1)
    open_task(page, studio.url, polygons, frame["id"])
    assert {region["type"] for region in regions(page)} == {"polygonlabels"}
    assert page.get_by_role("heading", name="video.mp4, frame 1").is_visible()
    assert page.evaluate("[...document.images].some(image => image.naturalWidth == 320)")
    gone = regions(page)[0]["meta"]["popcat_track"]
    page.locator(".lsf-outliner-item__title").first.click()
    page.keyboard.press("Backspace")
    click_submit(page)
    list(export_runs(project, scripted.folder / "polygons"))
    exported = popcat.read_run(scripted.folder / "polygons" / f"task-{task}").tracks
    assert set(final.tracks.on_frame(0).ids) - set(exported.on_frame(0).ids) == {gone}
    # Only that changed, though the editor rewrites every number.
    assert exported.drawn.sum() <= final.tracks.drawn.sum() and len(exported) == len(final.tracks) - 1


def test_an_editor_that_stays_open_through_a_colleagues_review_submits_on_top_of_it(
    scripted, studio, page, colleague, clip
):
    project, size_wh = scripted.project(polygon_frames=0), clip.video.size_wh
    task = submit_seed(project, clip.path, clip.seeds)
    first = answered(scripted, project, task, "ready").tracks
    rows, (prediction,) = clear_of_others(first, 20), predictions(project, task)
    for window in (page, colleague):
        open_task(window, studio.url, project.id, task)
    # The colleague makes a copy now, and submits it last.
    duplicate_prediction(colleague)
    duplicate_prediction(page)
    delete(page, rows.ids[0])
    click_submit(page)
    answered(scripted, project, task, f"Deleted {rows.ids[0]}.")
    open_task(page, studio.url, project.id, task)
    duplicate_prediction(page)
    click_submit(page, done=True)
    answered(scripted, project, task, "done")

    move_box(colleague, size_wh, rows.ids[1], 20, rows.xyxy[1], rows.xyxy[1] + 5)
    click_submit(colleague)
    run = answered(scripted, project, task, "older copy")
    assert run.report.reviewed and set(run.tracks.ids) == set(first.ids) - {rows.ids[0]}
    np.testing.assert_allclose(run.tracks.xyxy[rows[[1]].rows_in(run.tracks)], rows.xyxy[[1]] + 5, atol=1.5)
    assert [p["id"] for p in predictions(project, task)] == [prediction["id"]]
    assert len({annotation["completed_by"] for annotation in project.annotations(task)}) == 2
    open_task(colleague, studio.url, project.id, task)
    shows(colleague, "Done stands")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", {}),
        ("phone.mp4", {"rotation": -90}),
        ("wide.mp4", {"aspect": Fraction(4, 3)}),
        ("late.mp4", {"times": range(400, 880, 40)}),
        ("late.webm", {"times": range(400, 880, 40), "codec": "libvpx-vp9"}),
        ("variable.mp4", {"times": [0, 33, 66, 100, 133, 166, 233, 300, 366, 433, 500, 566], "options": {"bf": "0"}}),
    ],
)
def test_the_editor_shows_the_picture_that_we_expect(scripted, studio, page, tmp_path, name, options):
    video, api = popcat.open_video(numbered_video(tmp_path / name, **options)), LabelStudio(scripted.config)
    project = api.create_project("Frames", video_config(["a"]).replace('frameRate="$fps"', ""))
    address = api.host_files(project, [(name, video.path.read_bytes())])[0]
    open_task(
        page, studio.url, project, api.post("/api/tasks/", {"project": project, "data": {"video": address}})["id"]
    )
    player = Player(video, 24)
    look = """async number => {
        const tag = Htx.annotationStore.selected.names.get("video"), element = document.querySelector("video");
        tag.setFrame(number);
        do await new Promise(done => setTimeout(done, 250)); while (element.seeking);
        const canvas = new OffscreenCanvas(8, 8).getContext("2d");
        canvas.drawImage(element, 0, 0, 8, 8);
        const grey = canvas.getImageData(4, 4, 1, 1).data[1];
        return [Math.round((grey - 20) / 8), element.videoWidth, element.videoHeight];
    }"""
    for number in (3, len(player.shown) // 2 + 1, len(player.shown) - 2):
        assert page.evaluate(look, number) == [player.shown[number - 1], *video.size_wh]
