"""Label Studio's API, at the configured address. The token goes nowhere else, and never across a redirect."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx
from popcat_backend.config import Config
from popcat_backend.errors import Gone, Unavailable

from popcat.errors import InputError

Json = dict[str, Any]
PAGE = 100
TOKEN_REMEDY = (
    "Set LABEL_STUDIO_API_KEY to a Personal Access Token from Account & Settings in Label Studio, "
    "and restart the backend."
)


class LabelStudio:
    def __init__(self, config: Config, timeout: float = 120) -> None:
        self.url, self._key = config.label_studio_url.rstrip("/"), config.api_key.get_secret_value().strip()
        if not self.url.startswith(("http://", "https://")):
            raise Unavailable(
                "Set LABEL_STUDIO_URL to Label Studio's address, with http:// or https://, and restart the backend."
            )
        if not self._key or not (self._key.isascii() and self._key.isprintable()):
            raise Unavailable(f"The backend has no API token. {TOKEN_REMEDY}")
        self._client = httpx.Client(base_url=self.url, timeout=timeout, follow_redirects=False)
        # A personal access token is a JWT, which is traded for a short-lived one. A legacy token is used as it is.
        self._personal = self._key.count(".") == 2
        self._header = "" if self._personal else f"Token {self._key}"

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """An authorised request, with its body not yet read."""
        try:
            for fresh in (not self._header, True):
                if fresh and self._personal:
                    self._refresh()
                with self._client.stream(method, path, headers={"Authorization": self._header}, **options) as response:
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
        if not response.is_success:
            raise Unavailable(f"Label Studio refuses the API token ({response.status_code}). {TOKEN_REMEDY}")
        self._header = f"Bearer {response.json()['access']}"

    def call(self, method: str, path: str, **options: Any) -> Any:
        with self.stream(method, path, **options) as response:
            response.read()
        if response.status_code == 404:
            raise Gone(f"Label Studio has no {path}.")
        if response.is_server_error or response.status_code == 429:
            raise Unavailable(f"Label Studio answered {response.status_code} to {method} {path}.")
        if response.is_redirect or (response.content and "json" not in response.headers.get("content-type", "")):
            raise Unavailable(
                f"{self.url} did not answer as Label Studio's API ({response.status_code}). Check LABEL_STUDIO_URL."
            )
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

    def task(self, project: int, id_: int, fields: str = "id,data") -> Json:
        for task in self.tasks(project, fields, ("id", "equal", id_)):
            return task
        raise Gone(f"Project {project} has no task {id_}.")

    def host_files(self, project: int, files: Sequence[tuple[str, Any]]) -> list[str]:
        """Upload (name, bytes or open file) pairs without making tasks of them. Returns the address of each."""
        parts = [(name, (name, content)) for name, content in files]
        path = f"/api/projects/{project}"
        ids = self.call("POST", f"{path}/import", params={"commit_to_project": False}, files=parts)["file_upload_ids"]
        stored = {upload["id"]: upload["file"] for upload in self.get(f"{path}/file-uploads", ids=json.dumps(ids))}
        return [f"/data/{stored[id_].removeprefix('/data/')}" for id_ in sorted(ids)]

    def create_project(self, title: str, label_config: str, description: str = "") -> int:
        project = self.post(
            "/api/projects/",
            {"title": title[:50].ljust(3, "."), "label_config": label_config, "description": description},
        )
        # Until a project has a tab, a direct link to one of its tasks often opens an empty editor.
        self.post("/api/dm/views/", {"project": project["id"], "data": {"title": "Default"}})
        return project["id"]
