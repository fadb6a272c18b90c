"""What a project that POPCat makes opens on, in Chromium."""

from benchmarks.browser import logged_in
from tests.backend.stack import upload


def test_the_video_and_its_status_fit_a_small_window(scripted, studio, clip):
    project = scripted.project()
    scripted.wait_for(project, upload(project, clip.path), "waiting for boxes")
    with logged_in(studio.url, studio.password) as page:
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(f"{studio.url}/projects/{project.id}/data")
        status = page.get_by_text("POPCat: waiting for boxes").bounding_box()
        titles = page.locator(".lsf-table-head").inner_text().split()
    types = ("vid", "str")
    assert [title for title in titles if title not in types] == ["ID", "Prediction", "score", "video", "status"]
    assert status["x"] + status["width"] <= 1280
