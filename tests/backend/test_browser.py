"""What a person does, in Chromium."""

from fractions import Fraction

import numpy as np
import pytest
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.studio.api import LabelStudio
from popcat_backend.studio.polygon_project import polygon_project_of
from popcat_backend.studio.project import Project

import popcat
from benchmarks.browser import logged_in, open_task, regions
from popcat.core.matching import matching_rows
from popcat.formats.label_configs import video_config
from popcat.formats.video_regions import Player
from tests.backend.stack import predictions, upload
from tests.clips import numbered_video


@pytest.fixture(scope="module")
def page(studio):
    with logged_in(studio.url, studio.password) as opened:
        yield opened


def drag(page, size_wh, xyxy):
    """The video is shown at its own size, in the middle of the canvas."""
    canvas = page.locator(".konvajs-content").bounding_box()
    origin = np.array([canvas["x"] + canvas["width"] / 2, canvas["y"] + canvas["height"] / 2]) - np.divide(size_wh, 2)
    page.mouse.move(*(origin + xyxy[:2]).tolist())
    page.mouse.down()
    page.mouse.move(*(origin + xyxy[2:]).tolist(), steps=5)
    page.wait_for_timeout(200)
    page.mouse.up()
    page.wait_for_timeout(200)


def click_submit(page):
    with page.expect_response(lambda response: "/annotations" in response.url and response.request.method == "POST"):
        page.get_by_role("button", name="Submit").click()


def test_draw_submit_review_and_open_a_polygon_task(stack, studio, page, clip):
    project = stack.project(segmenter="sam2", polygon_frames=2)
    per_track = '<Choices name="state" toName="video" perRegion="true"><Choice value="bent"/></Choices>\n</View>'
    config = project.facts["label_config"].strip().removesuffix("</View>") + per_track
    project.api.patch(f"/api/projects/{project.id}/", {"label_config": config})
    task, video = upload(project, clip.path), clip.video
    stack.wait_for(project, task, "waiting for boxes")
    open_task(page, studio.url, project.id, task)
    drawn = clip.seeds[(clip.seeds.xyxy[:, 0] > 40) & (clip.seeds.xyxy[:, 2] < 200)][:3]
    for box, index in zip(drawn.xyxy, drawn.classes, strict=True):
        page.keyboard.press("Escape")
        page.locator(".lsf-label", has_text=drawn.class_names[index]).click()
        drag(page, video.size_wh, box)
    page.keyboard.press("Escape")
    page.locator(".lsf-outliner-item").first.click()
    page.get_by_text("bent").click()
    click_submit(page)
    stack.wait_for(project, task)
    result = popcat.read_run(next(project.folder.task(task).glob("revisions/*"))).tracks
    match = matching_rows(drawn, result, 0.85)
    assert (match >= 0).all() and [result.class_names[i] for i in result.classes[match]] == [
        drawn.class_names[i] for i in drawn.classes
    ]

    open_task(page, studio.url, project.id, task)
    assert page.get_by_role("heading", name="POPCat: ready").is_visible()
    tab = page.locator(".lsf-annotation-button", has_text="popcat-0")
    tab.hover()
    tab.locator(".lsf-annotation-button__trigger").click()
    page.get_by_text("Duplicate Annotation", exact=True).click()
    page.wait_for_function("Htx.annotationStore.annotations.length == 2 && Htx.annotationStore.selected.regions.length")
    assert len(regions(page)) == len(predictions(project, task)[0]["result"])
    assert [(r["id"], r["value"]["choices"]) for r in regions(page) if r["type"] == "choices"] == [
        ("track-1", ["bent"])
    ]

    # The gesture that joins two tracks.
    page.locator(".lsf-outliner-item").nth(1).click()
    page.get_by_role("button", name="Edit region's meta").click()
    page.locator(".lsf-region-meta textarea, textarea").first.fill("track 1")
    page.keyboard.press("Enter")
    page.get_by_text("Done", exact=False).first.click()
    click_submit(page)
    stack.wait_for(project, task, "done")
    review = TaskSnapshot.read(Project(stack.config, project.id), task).review(video)
    assert review.guidance.confirmed_ids == {1} and set(review.played.ids) == set(result.ids) - {2}
    assert review.guidance.seeds.frames.tolist() == [0] * (len(drawn) - 1) and not len(review.guidance.rejected)

    companion = polygon_project_of(project)
    frame = next(row for row in project.api.tasks(companion, "id,data") if row["data"]["frame"] == 1)
    open_task(page, studio.url, companion, frame["id"])
    assert {region["type"] for region in regions(page)} == {"polygonlabels"}
    assert page.evaluate("Htx.annotationStore.selected.editable && Htx.annotationStore.selected.type") == "annotation"
    assert page.evaluate("[...document.images].some(image => image.naturalWidth == 320)")
    stack.settle()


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
def test_the_editor_shows_the_picture_that_we_expect(stack, studio, page, tmp_path, name, options):
    video, api = popcat.open_video(numbered_video(tmp_path / name, **options)), LabelStudio(stack.config)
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
