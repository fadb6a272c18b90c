"""Label Studio's editor, driven through Chromium."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright
from popcat_backend.commands.local_label_studio import USER
from popcat_backend.studio.api import Json

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
]


@contextmanager
def logged_in(url: str, password: str) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield signed_in(browser, f"{url}/user/login/", USER, password)
        browser.close()


def signed_in(browser: Browser, form_url: str, email: str, password: str) -> Page:
    """A window of a laptop's size, after filling in the form to log in or to sign up."""
    page, url = browser.new_page(viewport={"width": 1280, "height": 800}), form_url.partition("/user/")[0]
    page.set_default_timeout(60_000)
    # The pages load a script from elsewhere, and asking for tips makes the server call out.
    page.route(
        lambda address: not address.startswith((url, "blob:", "data:")) or "heidi-tips" in address,
        lambda route: route.abort(),
    )
    page.goto(form_url)
    page.fill("#email", email)
    page.fill("#password", password)
    if page.locator("#how_find_us").count():
        page.select_option("#how_find_us", index=1)
    page.press("#password", "Enter")
    page.wait_for_url(lambda address: "/user/" not in address)
    return page


def open_task(page: Page, url: str, project: int, task: int) -> None:
    page.goto(f"{url}/projects/{project}/data?task={task}")
    page.wait_for_function("window.Htx?.annotationStore?.selected && document.querySelector('.konvajs-content')")
    page.wait_for_function("[...document.querySelectorAll('video')].every(video => video.readyState >= 2)")
    page.wait_for_timeout(1000)


def regions(page: Page) -> list[Json]:
    return page.evaluate("Htx.annotationStore.selected.serializeAnnotation()")
