"""What a person does in the video editor, with the mouse and the keyboard."""

import numpy as np

from popcat.core import boxes


def go_to(page, frame):
    page.wait_for_function("Htx.annotationStore.selected.names.get('video').ref.current?.duration > 0")
    page.evaluate("frame => Htx.annotationStore.selected.names.get('video').setFrame(frame)", frame)
    page.wait_for_timeout(300)


def drag(page, size_wh, start_xy, end_xy):
    """Points are in the video's pixels. The editor centres the video, and shrinks it to fit."""
    canvas = page.locator(".konvajs-content").bounding_box()
    room = np.array([canvas["width"], canvas["height"]])
    zoom = min(1, *(room / size_wh))
    origin = [canvas["x"], canvas["y"]] + (room - np.multiply(size_wh, zoom)) / 2
    page.mouse.move(*(origin + np.multiply(start_xy, zoom)).tolist())
    page.mouse.down()
    page.mouse.move(*(origin + np.multiply(end_xy, zoom)).tolist(), steps=5)
    page.wait_for_timeout(200)
    page.mouse.up()
    page.wait_for_timeout(200)


def draw(page, size_wh, xyxy, label):
    page.keyboard.press("Escape")
    page.locator(".lsf-label", has_text=label).click()
    drag(page, size_wh, xyxy[:2], xyxy[2:])
    page.keyboard.press("Escape")


def row_of(page, track):
    """A track's row under Regions. The list has only the rows that are scrolled to."""
    row = page.locator(".lsf-outliner-item", has=page.locator(f"input[value='track {track}']"))
    page.locator(".lsf-outliner-tree").hover()
    for distance in (-9999, *[150] * 20):
        if row.count():
            break
        page.mouse.wheel(0, distance)
        page.wait_for_timeout(150)
    return row


def select(page, track):
    page.keyboard.press("Escape")
    row_of(page, track).locator(".lsf-outliner-item__title").click()


def move_box(page, size_wh, track, frame, from_xyxy, to_xyxy):
    select(page, track)
    go_to(page, frame)
    drag(page, size_wh, boxes.centres(from_xyxy), boxes.centres(to_xyxy))


def delete(page, track):
    select(page, track)
    page.keyboard.press("Backspace")


def type_id(page, track, text):
    row_of(page, track).get_by_test_id("textarea-region-input").fill(text)
    page.keyboard.press("Enter")


def duplicate_prediction(page):
    count = page.evaluate("Htx.annotationStore.annotations.length")
    tab = page.locator(".lsf-annotation-button", has_text="popcat-")
    tab.hover()
    tab.locator(".lsf-annotation-button__trigger").click()
    page.get_by_text("Duplicate Annotation", exact=True).click()
    page.wait_for_function(
        f"Htx.annotationStore.annotations.length > {count} && Htx.annotationStore.selected.regions.length"
    )
    page.wait_for_timeout(1000)  # The video is loaded afresh.


def click_submit(page, *, done=False):
    if done:
        page.keyboard.press("Escape")
        page.get_by_role("checkbox", name="Done").check()

    def is_the_submit(response):
        return "/annotations" in response.url and "drafts" not in response.url and response.request.method != "GET"

    with page.expect_response(is_the_submit) as answer:
        page.locator("button[aria-label='submit'], button[name='submit']").first.click()
    assert answer.value.ok, answer.value.text()
