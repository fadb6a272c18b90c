"""A file server and a Label Studio that know just enough to be downloaded from."""

import json
import re
from contextlib import contextmanager
from urllib.parse import urlsplit

from popcat_backend.config import Config
from popcat_backend.studio.project import Project
from pydantic import SecretStr

from popcat.formats.label_configs import video_config
from tests.backend.servers import serving

TOKEN = "only-for-label-studio"
JSON = {"Content-Type": "application/json"}


class File:
    """Answers with `content`. It breaks off after `cut` bytes of a response, and is down after `requests` of them."""

    def __init__(self, content, *, ranges=True, etag='"1"', cut=None, requests=None):
        self.content, self.ranges, self.etag, self.cut, self.requests = content, ranges, etag, cut, requests
        self.sent = []  # The first byte and the length of each body.

    def __call__(self, request):
        if self.requests is not None and len(self.sent) >= self.requests:
            return 503, {}, b""
        status, headers, start, body = 200, {"ETag": self.etag} if self.etag else {}, 0, self.content
        if self.etag and request.headers["If-None-Match"] == self.etag:
            status, body = 304, b""
        elif self.ranges and (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["Range"] or "")):
            status, start = 206, int(asked[1])
            if not (body := body[start : int(asked[2]) + 1]):
                return 416, {}, b""
            headers["Content-Range"] = f"bytes {start}-{start + len(body) - 1}/{len(self.content)}"
        self.sent.append((start, len(body[: self.cut])))
        return status, headers | {"Content-Length": len(body)}, body[: self.cut]


@contextmanager
def stand_in_project(folder, other, *, sub_path="", public="", **config):
    """Yields project 3 and the requests so far. `other` answers whatever is not about the project itself."""
    facts = {"id": 3, "created_at": "2026-01-01T00:00:00Z", "label_config": video_config(["a"])}
    known = {
        f"{sub_path}/api/projects/3/": facts,
        f"{sub_path}/api/projects/3/sample-task/": {"sample_task": {"clip": f"{public}/static/samples/a.mp4"}},
    }

    def answer(request):
        path = urlsplit(request.path).path
        return (200, JSON, json.dumps(known[path]).encode()) if path in known else other(request)

    with serving(answer) as (port, requests):
        url = f"http://127.0.0.1:{port}{sub_path}"
        yield Project(Config(label_studio_url=url, api_key=SecretStr(TOKEN), data_dir=folder, **config), 3), requests


def task(address):
    return {"id": 7, "data": {"video": address}}
