"""Label Studio's API, at the configured address. The token goes nowhere else, and never across a redirect."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, cast
from urllib.parse import urlsplit

import httpx
from popcat_backend.config import Config
from popcat_backend.errors import Gone, Unavailable
from popcat_backend.studio.types import Task

from popcat.errors import InputError

Json = dict[str, Any]
PAGE = 100
# In pixels: with the id and the video, a status fills a window 1280 wide.
_SHOWN = ("id", "data", "predictions_score")
_WIDTHS = {"tasks:data.status": 700, "tasks:data.source_video": 300}
# Label Studio has no 413. The last of these, with a 500, is how it usually answers a request that is too large.
_OVER_THE_LIMIT = re.compile("Maximum total size of all|DATA_UPLOAD_MAX_MEMORY_SIZE|cannot access body after reading")
TOKEN_REMEDY = (
    "Set LABEL_STUDIO_API_KEY to a Personal Access Token from Account & Settings in Label Studio, "
    "and restart the backend."
)

# Loading the certificates takes longer than most jobs' requests do, and every job makes a client.
certificates = cache(httpx.create_ssl_context)


class TooLarge(InputError):
    """Label Studio, or a proxy in front of it, does not take a request of this size."""


class LabelStudio:
    def __init__(self, config: Config, timeout: float = 120) -> None:
        self.url, self._key = config.label_studio_url.rstrip("/"), config.api_key.get_secret_value().strip()
        if not self.url.startswith(("http://", "https://")):
            raise Unavailable(
                "Set LABEL_STUDIO_URL to Label Studio's address, with http:// or https://, and restart the backend."
            )
        if not self._key or not (self._key.isascii() and self._key.isprintable()):
            raise Unavailable(f"The backend has no API token. {TOKEN_REMEDY}")
        self._client = httpx.Client(base_url=self.url, timeout=timeout, follow_redirects=False, verify=certificates())
        # A personal access token is a JWT, which is traded for a short-lived one. A legacy token is used as it is.
        self._personal = self._key.count(".") == 2
        self._header = "" if self._personal else f"Token {self._key}"
        self._public_url: str | None = None

    @contextmanager
    def stream(
        self, method: str, path: str, headers: dict[str, str] | None = None, **options: Any
    ) -> Iterator[httpx.Response]:
        """An authorised request, with its body not yet read."""
        try:
            for fresh in (not self._header, True):
                if fresh and self._personal:
                    self._refresh()
                authorised = (headers or {}) | {"Authorization": self._header}
                with self._client.stream(method, path, headers=authorised, **options) as response:
                    if response.status_code != 401:
                        yield response
                        return
        except httpx.TransportError as error:
            raise Unavailable(
                f"Label Studio does not answer at {self.url} ({type(error).__name__}). Check LABEL_STUDIO_URL."
            ) from None
        raise Unavailable(f"Label Studio refuses the API token. {TOKEN_REMEDY}")

    def _refresh(self) -> None:
        response = self._client.post("/api/token/refresh/", json={"refresh": self._key})
        self._check_is_api(response)
        if not response.is_success:
            raise Unavailable(f"Label Studio refuses the API token ({response.status_code}). {TOKEN_REMEDY}")
        self._header = f"Bearer {response.json()['access']}"

    def _check_is_api(self, response: httpx.Response) -> None:
        """A proxy's own 404, or one from a wrong sub-path, must not pass for a deleted project."""
        status, request = response.status_code, response.request
        if response.is_server_error or status == 429:
            raise Unavailable(f"Label Studio answered {status} to {request.method} {request.url.path}.")
        is_json = "json" in response.headers.get("content-type", "")
        if response.is_redirect or not (is_json or (response.is_success and not response.content)):
            raise Unavailable(f"{self.url} did not answer as Label Studio's API ({status}). Check LABEL_STUDIO_URL.")

    def call(self, method: str, path: str, **options: Any) -> Any:
        with self.stream(method, path, **options) as response:
            response.read()
        if response.status_code == 413 or (response.is_error and _OVER_THE_LIMIT.search(response.text)):
            raise TooLarge(
                f"{method} {path} is too large for Label Studio. Raise its DATA_UPLOAD_MAX_MEMORY_SIZE, "
                "or the limit of the proxy in front of it (client_max_body_size in nginx)."
            )
        self._check_is_api(response)
        if response.status_code == 404:
            raise Gone(f"Label Studio has no {path}.")
        if not response.is_success:
            body = response.json()
            detail = body.get("validation_errors") or body.get("detail") or body if isinstance(body, dict) else body
            raise InputError(f"Label Studio refused {method} {path} ({response.status_code}): {str(detail)[:500]}")
        return response.json() if response.content else None

    def get(self, path: str, **params: Any) -> Any:
        return self.call("GET", path, params=params)

    def post(self, path: str, body: Any, **params: Any) -> Any:
        return self.call("POST", path, json=body, params=params)

    def patch(self, path: str, body: Json) -> Any:
        return self.call("PATCH", path, json=body)

    def projects(self) -> Iterator[Json]:
        page: Json = {"next": True}
        for number in range(1, 10**6):
            if not page["next"]:
                return
            page = self.get("/api/projects/", page=number, page_size=PAGE, include="id,title,description")
            yield from page["results"]

    def tasks(self, project: int, fields: str, where: tuple[str, str, Any] | None = None) -> Iterator[Json]:
        """With these comma-separated fields. `where` is a numeric column, an operator and a value.

        Unlike reading a task by its id, this never makes Label Studio predict.
        """
        options: Json = {"project": project, "include": fields, "page_size": PAGE, "resolve_uri": False, "review": True}
        if {"annotations", "predictions"} & set(fields.split(",")):
            # The filter applies to the fields of annotations too.
            options |= {"fields": "all", "include": f"{fields},result,was_cancelled,updated_at,parent_prediction"}
        if where:
            only = {"filter": f"filter:tasks:{where[0]}", "operator": where[1], "type": "Number", "value": where[2]}
            options["query"] = json.dumps({"filters": {"conjunction": "and", "items": [only]}})
        for number in range(1, 10**6):
            page = self.get("/api/tasks/", page=number, **options)
            yield from page["tasks"]
            if number * PAGE >= page["total"]:
                return

    def task(self, project: int, id_: int, fields: str = "id,data") -> Task:
        for task in self.tasks(project, fields, ("id", "equal", id_)):
            return cast(Task, task)
        raise Gone(f"Project {project} has no task {id_}.")

    def public_url(self, project: int) -> str:
        """The address that Label Studio was told browsers use, with any sub-path. Empty if it was told none.

        It is for recognising and writing addresses: no request goes there. The API shows it only in a sample task.
        """
        if self._public_url is None:
            config = '<View><Video name="clip" value="$clip"/></View>'
            sample = self.post(f"/api/projects/{project}/sample-task/", {"label_config": config})["sample_task"]
            self._public_url = sample["clip"].rpartition("/static/")[0]
        return self._public_url

    def host_files(self, project: int, files: Sequence[tuple[str, Any]]) -> list[str]:
        """Upload (name, bytes or open file) pairs without making tasks of them. Returns the address of each."""
        parts = [(name, (name, content)) for name, content in files]
        path = f"/api/projects/{project}"
        ids = self.call("POST", f"{path}/import", params={"commit_to_project": False}, files=parts)["file_upload_ids"]
        stored = {upload["id"]: upload["file"] for upload in self.get(f"{path}/file-uploads", ids=json.dumps(ids))}
        # This path serves an upload wherever it is kept: on Label Studio's disk, or in a bucket.
        root = urlsplit(self.public_url(project)).path
        return [f"{root}/data/{stored[id_].removeprefix('/data/')}" for id_ in sorted(ids)]

    def import_predicted(self, project: int, tasks: Sequence[tuple[Json, Json]]) -> None:
        """Make a task of each (data, prediction) pair.

        This takes two requests. When SQLite is busy, Label Studio repeats an import without the predictions in it.
        """
        path = f"/api/projects/{project}/import"
        ids = self.post(path, [{"data": data} for data, _ in tasks], return_task_ids=True)["task_ids"]
        predictions = [prediction | {"task": id_} for id_, (_, prediction) in zip(ids, tasks, strict=True)]
        self.post(f"{path}/predictions", predictions)

    def create_project(self, title: str, label_config: str, description: str = "", hide: Sequence[str] = ()) -> int:
        """Its Data Manager shows each task's id, its prediction's score and its data, but for the keys in `hide`."""
        fields = {"title": title[:50].ljust(3, "."), "label_config": label_config, "description": description}
        project = self.post("/api/projects/", fields)["id"]
        columns = self.get("/api/dm/columns/", project=project)["columns"]
        built_in = [column["id"] for column in columns if not column.get("parent") and column["id"] not in _SHOWN]
        hidden = [f"tasks:{name}" for name in built_in] + [f"tasks:data.{key}" for key in hide]
        tab = {"title": "Default", "hiddenColumns": {"explore": hidden, "labeling": hidden}, "columnsWidth": _WIDTHS}
        # Until a project has a tab, a direct link to one of its tasks often opens an empty editor.
        self.post("/api/dm/views/", {"project": project, "data": tab})
        return project
