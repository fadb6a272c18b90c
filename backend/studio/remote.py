"""A task's video where it lies, read in ranges of bytes."""

import io
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from urllib.parse import urljoin

import httpx
from popcat_backend.errors import DownloadFailed
from popcat_backend.studio.addresses import allowed_ip, file_name, path_in_label_studio
from popcat_backend.studio.api import Json, certificates
from popcat_backend.studio.project import Project
from popcat_backend.studio.types import Task

from popcat.errors import InputError, PopcatError

MOST_REDIRECTS = 5
# Label Studio answers 424 when the storage behind it fails. Its 500 means a missing upload, which will not pass.
PASSING_FAILURES = {408, 424, 429, 502, 503, 504}
# Label Studio reads a whole file to serve any part of it, so few requests matter more than few bytes.
FIRST_PIECE, LARGEST_PIECE = 2**19, 2**23


@dataclass(frozen=True)
class Version:
    """What tells a file from another that has taken its place. Each is None if the server does not say."""

    size: int | None = None
    etag: str | None = None
    modified: str | None = None


class Answer:
    """The part of a file that a server sent, from byte `start`. A server may ignore the range, and start at 0."""

    def __init__(self, response: httpx.Response) -> None:
        headers = response.headers
        self._response, self.cut = response, False
        self.unchanged = response.status_code == httpx.codes.NOT_MODIFIED
        self.past_the_end = response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE
        if ranged := re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("content-range", "")):
            self.start, size = int(ranged[1]), ranged[2]
        else:
            self.start, size = 0, "" if "content-encoding" in headers else headers.get("content-length", "")
        self.version = Version(
            int(size) if size.isdecimal() else None, headers.get("etag"), headers.get("last-modified")
        )

    def chunks(self) -> Iterator[bytes]:
        """All that arrives. `cut` then says whether the connection broke."""
        try:
            yield from self._response.iter_bytes()
        except httpx.TransportError:
            self.cut = True


class RemoteVideo:
    def __init__(self, project: Project, task: Task) -> None:
        address = task["data"].get(project.controls.video_key)
        if not isinstance(address, str) or not address.strip():
            raise InputError(f"The task has no video under {project.controls.video_key!r}.")
        self.project, self.task, self.address = project, task["id"], address.strip()
        self.name = file_name(self.address)

    @property
    def is_upload(self) -> bool:
        """Label Studio gives each upload a new name, and never changes the file."""
        with self._clear_errors():
            return (path_in_label_studio(self.address, self.project, self.task) or "").startswith("/data/upload/")

    @contextmanager
    def get(self, start: int, count: int, unless_etag: str | None = None) -> Iterator[Answer]:
        # On a connection that is kept open, a response that Label Studio cuts short would end only by our timeout.
        headers = {"Range": f"bytes={start}-{start + count - 1}", "Accept-Encoding": "identity", "Connection": "close"}
        if unless_etag:
            headers["If-None-Match"] = unless_etag
        with self._clear_errors(), self._follow(headers) as response:
            answer, status = Answer(response), response.status_code
            if status in PASSING_FAILURES:
                raise DownloadFailed(f"The server of {self.name} answered {status}.")
            if not (response.is_success or (answer.unchanged and unless_etag) or (answer.past_the_end and start)):
                hint = " Add a Local Files storage that covers it." if "/local-files" in self.address else ""
                cause = "it is empty." if answer.past_the_end else f"its server answered {status}.{hint}"
                raise InputError(f"The video {self.name} cannot be fetched: {cause}")
            yield answer

    def cut_off(self) -> DownloadFailed:
        return DownloadFailed(f"The video {self.name} could not be downloaded: its server broke off.")

    @contextmanager
    def _clear_errors(self) -> Iterator[None]:
        """The libraries' messages hold the address, and so its signature."""
        try:
            yield
        except (httpx.InvalidURL, ValueError):
            raise InputError(f"The address of {self.name} is not valid.") from None
        except httpx.HTTPError as error:
            raise DownloadFailed(f"The video {self.name} could not be downloaded ({type(error).__name__}).") from None

    @contextmanager
    def _follow(self, headers: dict[str, str]) -> Iterator[httpx.Response]:
        project, address, trusted = self.project, self.address, False
        path = path_in_label_studio(address, project, self.task)
        for _ in range(MOST_REDIRECTS + 1):
            request: AbstractContextManager[httpx.Response] = (
                project.api.stream("GET", path, headers) if path else self._elsewhere(address, headers, trusted=trusted)
            )
            with request as response:
                if not response.has_redirect_location:
                    yield response
                    return
            # Label Studio sends us on only to itself, or to a storage that its operator connected.
            trusted = path is not None
            address = urljoin(str(response.url) if trusted else address, response.headers["location"])
            path = path_in_label_studio(address, project, self.task) if trusted else None
        raise InputError(f"The video's address redirects more than {MOST_REDIRECTS} times.")

    @contextmanager
    def _elsewhere(self, address: str, headers: dict[str, str], *, trusted: bool) -> Iterator[httpx.Response]:
        """Without the token, and to the IP address that was checked, so that a second lookup cannot give another."""
        url = httpx.URL(address)
        pinned = url.copy_with(host=allowed_ip(url, self.project.config, trusted=trusted))
        options: Json = {"headers": headers | {"Host": url.netloc.decode()}, "extensions": {"sni_hostname": url.host}}
        with (
            httpx.Client(timeout=60, verify=certificates()) as client,
            client.stream("GET", pinned, **options) as response,
        ):
            yield response


class CannotSeek(PopcatError):
    """The server sends a file only from its start."""


class RemoteFile(io.RawIOBase):
    """A file object that fetches only the pieces that are read.

    FFmpeg takes a failed read for the end of the file, so the failure is kept, and raised on leaving the `with` block.
    """

    def __init__(self, video: RemoteVideo) -> None:
        self._video, self._position, self._count = video, 0, FIRST_PIECE
        self._failure: PopcatError | None = None
        self._first, self._size = self._fetch(0)
        self._latest_start, self._latest = 0, self._first

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if self._failure or self._position >= self._size:
            return 0
        for start, piece in ((0, self._first), (self._latest_start, self._latest)):
            if start <= self._position < start + len(piece):
                part = memoryview(piece)[self._position - start :][: len(buffer)]
                buffer[: len(part)] = part
                self._position += len(part)
                return len(part)
        try:
            self._latest_start, self._latest = self._position, self._fetch(self._position)[0]
        except PopcatError as error:
            self._failure = error
        return self.readinto(buffer)

    def _fetch(self, start: int) -> tuple[bytearray, int]:
        """A piece, each larger than the last, and the size of the file."""
        piece = bytearray()
        with self._video.get(start, self._count) as answer:
            if answer.start != start or answer.version.size is None:
                raise CannotSeek
            for chunk in answer.chunks():
                piece += chunk
                if len(piece) >= self._count:
                    break
        if not piece and answer.version.size:
            raise self._video.cut_off()
        self._count = min(2 * self._count, LARGEST_PIECE)
        return piece, answer.version.size

    def __exit__(self, *_: object) -> None:
        if self._failure:
            raise self._failure
