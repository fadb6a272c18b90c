"""What the overlay and the sheet show, and the page in Chromium."""

import base64
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import popcat
from benchmarks.browser import QUIET
from popcat import Tracks
from popcat.core import boxes
from popcat.runs.folder import write_report
from popcat.runs.page import document
from popcat.runs.page.content import colour_of
from popcat.tracking.questions import Question
from tests.clips import Clip, moving, number_in, numbered_video

MARKUP = '</script><img src=x onerror="document.title=1">&amp; $style'
FRAMES, SCALE = 24, 2  # The video is 320x192, and its overlay twice that.


def run_with(folder, name="video.mp4", **report):
    """Track 3 has a triangle and lasts throughout. Track 12 has only a box, on frames 9 to 16."""
    folder.mkdir()
    # Without loss: two lossy encodings would shift the grey level that tells the frame.
    numbered_video(folder / "video.mp4", count=FRAMES, size=(320, 192), codec="png", pixels="rgb24")
    first = moving(3, range(FRAMES), start=(60, 50), step=(4, 0), size=(40, 40), name="egg")
    first = first.changed(polygons=(boxes.corners(box)[:3] for box in first.xyxy))
    tracks = Tracks.concat([first, moving(12, range(8, 16), start=(240, 150), step=(0, 0), score=0.4, name=MARKUP)])
    run = Clip(folder, tracks).as_run(folder / "run", tracks)
    video = run.report.video.model_copy(update={"path": (folder / "video.mp4").rename(folder / name)})
    run = replace(run, report=run.report.model_copy(update=report | {"video": video}))
    write_report(run.folder, run.report)
    return run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    questions = [Question(frame=14, reason=MARKUP, ids=[12]), Question(frame=5, reason="3 may be two")]
    run = run_with(tmp_path_factory.mktemp("preview") / "a", questions=questions, notes=[MARKUP])
    assert popcat.preview(run.folder) == (run.folder / "preview.mp4", run.folder / "contact-sheet.jpg")
    return run


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("request", lambda r: None if r.url.startswith(("file:", "blob:", "data:")) else faults.append(r.url))
    yield page
    page.close()
    assert not faults


def decoded(text):
    return cv2.imdecode(np.frombuffer(base64.b64decode(text.partition(",")[2]), np.uint8), cv2.IMREAD_COLOR)


def frame_on_screen(page):
    """The frame that the player shows, told by its grey level."""
    page.wait_for_function("() => !video.seeking && video.readyState >= 2")
    screen = cv2.imdecode(np.frombuffer(page.locator("#screen").screenshot(style="#marks {opacity: 0}"), np.uint8), 1)
    return number_in(screen) + 1


def has_colour(picture, xy, id_):
    """Whether a pixel near this point of the source has a track's colour, allowing for compression."""
    x, y = (round(SCALE * value) for value in xy)
    return np.abs(picture[y - 2 : y + 3, x - 2 : x + 3].astype(int) - colour_of(id_)).max(axis=2).min() < 60


def test_the_overlay_has_each_box_polygon_and_caption_on_its_own_frames(run):
    pictures = [picture for _, picture in popcat.open_video(run.folder / "preview.mp4").frames()]
    assert [number_in(picture) for picture in pictures] == list(range(FRAMES))
    for frame, picture in enumerate(pictures):
        left = 40 + 4 * frame
        assert has_colour(picture, (left + 20, 50), 3), "the triangle's diagonal"
        assert has_colour(picture, (left + 5, 26), 3), "the caption"
        assert not has_colour(picture, (left + 8, 62), 3)
        assert has_colour(picture, (230, 131), 12) == (8 <= frame < 16)
        assert (np.ptp(picture[300, 445:456].sum(axis=1)) > 60) == (8 <= frame < 16), "the box's left side"


def test_the_preview_of_a_part_shows_only_that_under_the_videos_frame_numbers(page, tmp_path):
    run = run_with(tmp_path / "a", part=(11, 20), questions=[Question(frame=14, reason="look here")])
    overlay, _ = popcat.preview(replace(run, tracks=run.tracks.within(range(10, 20))))
    assert len(popcat.open_video(overlay)) == 10
    page.goto(overlay.with_name("index.html").as_uri())
    assert frame_on_screen(page) == 11
    page.get_by_role("button", name="look here").click()
    assert frame_on_screen(page) == 14 and page.locator("#frame").input_value() == "14"
    page.locator("#plot").click(position={"x": page.locator("#plot").bounding_box()["width"] * 0.85, "y": 10})
    assert frame_on_screen(page) == 19


def test_the_sheet_has_twelve_frames_from_first_to_last(run):
    sheet = cv2.imread(str(run.folder / "contact-sheet.jpg"))
    tiles = [tile for row in np.vsplit(sheet, 4) for tile in np.hsplit(row, 3)]
    assert [number_in(tile) for tile in tiles] == [0, 2, 4, 6, 8, 10, 13, 15, 17, 19, 21, 23]
    assert all(has_colour(tile, (60 + 4 * number_in(tile), 50), 3) for tile in tiles)


def test_the_page_works_alone_and_each_click_jumps_to_its_frame(run, page, tmp_path):
    page.goto(shutil.copy(run.folder / "index.html", tmp_path / "sent.html").as_uri())
    assert frame_on_screen(page) == 1
    page.click("text=3 may be two")
    assert frame_on_screen(page) == 5
    page.click(".question >> nth=0")
    assert frame_on_screen(page) == 14
    mark = page.locator("#marks > rect:not(.shade)").bounding_box()
    page.mouse.move(mark["x"] + mark["width"] / 2 + 1, mark["y"] + mark["height"] / 2 + 1)
    expect(page.locator("#pixel")).to_have_text("x 240, y 150")
    page.keyboard.press("ArrowLeft")
    assert frame_on_screen(page) == 13 and not page.locator("#marks > *").count()
    page.click(".track >> nth=1 >> img >> nth=-1")
    assert frame_on_screen(page) == 16
    plot = page.locator("#plot").bounding_box()
    page.mouse.click(plot["x"] + plot["width"] * 19.5 / FRAMES, plot["y"] + 20)
    assert frame_on_screen(page) == 20
    page.keyboard.press("Space")
    expect(page.locator("#frame")).to_have_value(str(FRAMES))


def test_the_page_shows_strips_counts_and_names_as_text(run, page):
    page.goto((run.folder / "index.html").as_uri())
    thumbnails = [decoded(image.get_attribute("src")) for image in page.locator(".track >> nth=0 >> img").all()]
    assert [number_in(thumbnail) for thumbnail in thumbnails] == [0, 4, 8, 12, 15, 19, 23]
    lines = [line.get_attribute("d") for line in page.locator("#plot path").all()]
    assert lines == ["M0 0H0V0H24", "M0 1H0V1H8V0H16V1H24"]
    for selector in ("#notes", "#questions", "#legend", "#tracks"):
        expect(page.locator(selector)).to_contain_text(MARKUP)
    assert page.title() == "video.mp4 · POPCat"
    page.select_option("#order", "score")
    expect(page.locator(".track b")).to_have_text(["12", "3"])
    page.fill("#filter", "Egg")
    expect(page.locator(".track b")).to_have_text(["3"])


def test_several_runs_open_on_a_table_worst_first(run, page, tmp_path, monkeypatch):
    worse = run_with(tmp_path / "b #1", "<b>.mp4", score=0.3, review_frames=[7])
    worst = run_with(tmp_path / "c", "c.mp4", score=0.1, warnings=[MARKUP, "Another."])
    drawn_at = (run.folder / "preview.mp4").stat().st_mtime_ns
    monkeypatch.setattr(document, "MOST_EMBEDDED_BYTES", 1.5 * (run.folder / "preview.mp4").stat().st_size)
    (path,) = popcat.preview([run, worse, worst], tmp_path / "out")
    assert (run.folder / "preview.mp4").stat().st_mtime_ns == drawn_at
    page.goto(path.as_uri())
    expect(page.locator("tbody a")).to_have_text(["c.mp4", "<b>.mp4", "video.mp4"])
    expect(page.locator("tbody .warning")).to_have_text([MARKUP])
    page.click("tbody tr >> nth=0")
    expect(page.locator("aside .warning")).to_have_text([MARKUP, "Another."])
    assert frame_on_screen(page) == 1 and page.evaluate("video.src").startswith("blob:")
    page.click("#next")
    page.click("button:has-text('frame 7')")
    expect(page.locator("aside .warning")).to_have_count(0)
    assert frame_on_screen(page) == 7 and page.evaluate("video.src") == (worse.folder / "preview.mp4").as_uri()
    page.click("text=All videos")
    expect(page.locator("table")).to_be_visible()


def test_a_run_that_has_changed_is_drawn_again(run, tmp_path):
    other = run_with(tmp_path / "b")
    popcat.preview(other)
    write_report(other.folder, other.report.model_copy(update={"score": 0.25}))
    assert popcat.preview([run, other]) == (run.folder / "index.html", other.folder / "index.html")
    assert document.read_content(other.folder / "index.html")[0]["score"] == 0.25


def test_a_run_with_no_objects(page, tmp_path):
    numbered_video(tmp_path / "video.mp4", count=1, codec="png", pixels="rgb24")
    popcat.preview(Clip(tmp_path, Tracks.of()).as_run(tmp_path / "run"))
    page.goto((tmp_path / "run" / "index.html").as_uri())
    expect(page.locator("#tracks")).to_have_text("None.")
    assert frame_on_screen(page) == 1


def test_somebodys_own_page_is_not_overwritten(run, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(popcat.InputError, match="not a preview"):
        popcat.preview(run, tmp_path)
