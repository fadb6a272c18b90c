"""Writing the page, with its style, script and videos inside it, and reading its content back."""

import json
import os
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

from popcat.errors import InputError
from popcat.runs.folder import staged
from popcat.runs.page.content import Content

PAGE = "index.html"
MOST_EMBEDDED_BYTES = 100 * 2**20  # A browser holds the page in memory several times over. Further videos are linked.
_SIGNATURE = b'<meta name="generator" content="POPCat preview 1">'
_CONTENT_TAG = '<script id="content" type="application/json">\n'


@dataclass(frozen=True)
class Entry:
    name: str
    content: Content
    overlay: Path


def is_page(path: Path) -> bool:
    """Whether POPCat wrote this file."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _SIGNATURE in file.read(500)


def check_free(folder: Path) -> None:
    if (folder / PAGE).exists() and not is_page(folder / PAGE):
        raise InputError(f"This would overwrite {folder / PAGE}, which is not a preview. Move it away.")


def write_page(folder: Path, entries: Sequence[Entry]) -> Path:
    """The page lists the entries worst first."""
    runs, videos, room = [], [], MOST_EMBEDDED_BYTES
    for index, entry in enumerate(sorted(entries, key=lambda entry: entry.content["score"])):
        link = None
        if (size := entry.overlay.stat().st_size) <= room:
            room -= size
            encoded = b64encode(entry.overlay.read_bytes()).decode()
            videos.append(f'<script id="video-{index}" type="text/plain">{encoded}</script>')
        else:
            link = quote(Path(os.path.relpath(entry.overlay.resolve(), folder.resolve())).as_posix())
        runs.append(entry.content | {"name": entry.name, "link": link})
    text = Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=_asset("page.js"),
        content=json.dumps(runs).replace("<", "\\u003c"),  # No name can then close the element.
        videos="\n".join(videos),
    )
    with staged(folder) as draft:
        (draft / PAGE).write_text(text, encoding="utf-8")
    return folder / PAGE


def read_content(page: Path) -> list[Content]:
    with page.open(encoding="utf-8") as lines:
        return next((json.loads(next(lines)) for line in lines if line == _CONTENT_TAG), [])


def _asset(name: str) -> str:
    return files("popcat.runs.page").joinpath(name).read_text(encoding="utf-8")
