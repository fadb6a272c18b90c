"""Fetch a task's video into the cache. A task's address is a user's text, so it may reach only what is allowed."""

import base64
import ipaddress
import posixpath
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import httpx
from popcat_backend.config import Config, is_loopback, listed
from popcat_backend.errors import DownloadFailed
from popcat_backend.storage.records import replacing
from popcat_backend.studio.api import Json
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import digest

from popcat.errors import InputError
from popcat.video import Video, open_video

STORAGE_SCHEMES = {"s3", "gs", "azure-blob", "azure-spi"}
MOST_REDIRECTS = 5
IN_USE_SECONDS = 120  # A job touches its video as it goes; one touched this recently is not evicted.


def fetch_video(project: Project, task: Json) -> Video:
    address = task["data"].get(project.controls.video_key)
    if not isinstance(address, str) or not address.strip():
        raise InputError(f"The task has no video under {project.controls.video_key!r}.")
    name, config = file_name(address), project.config
    try:
        with _open(project, task["id"], address.strip()) as response:
            # Not 500, which is how Label Studio reports a missing upload.
            if response.status_code in (408, 429, 502, 503, 504):
                raise DownloadFailed(f"The server of {name} answered {response.status_code}.")
            if not response.is_success:
                hint = " Add a Local Files storage that covers it." if "/local-files" in address else ""
                raise InputError(
                    f"The video {name} cannot be fetched: its server answered {response.status_code}.{hint}"
                )
            version = [response.headers.get(header) for header in ("etag", "last-modified", "content-length")]
            path = config.data_dir / "videos" / digest(project.folder.path.name, address, version) / name
            if not path.exists():
                _save(response, path, config)
    except (httpx.InvalidURL, ValueError) as error:
        raise InputError(f"The address of {name} is not valid.") from error
    except httpx.HTTPError as error:
        raise DownloadFailed(f"The video {name} could not be downloaded ({type(error).__name__}).") from None
    path.touch()
    return open_video(path)


def file_name(address: str) -> str:
    """A safe name for the file, without a query that may hold a signature."""
    place = address.partition("?d=")[2] if "/local-files" in address else address.partition("?")[0]
    return re.sub(r"[^\w .()-]", "_", unquote(place).rpartition("/")[2])[-60:].strip(". ") or "video"


@contextmanager
def _open(project: Project, task: int, address: str) -> Iterator[httpx.Response]:
    path, trusted = _path_in_label_studio(address, task, project.api.url), False
    if path:
        with project.api.stream("GET", path) as response:
            if not response.is_redirect:
                yield response
                return
            # Label Studio sends us on to a storage that its operator connected.
            address, trusted = urljoin(project.api.url, response.headers["location"]), True
    for _ in range(MOST_REDIRECTS):
        url = httpx.URL(address)
        pinned = url.copy_with(host=_allowed_address(url, project.config, trusted=trusted))
        # The request goes to the address that was checked, so that a second lookup cannot give another.
        options: Json = {"headers": {"Host": url.netloc.decode()}, "extensions": {"sni_hostname": url.host}}
        with httpx.Client(timeout=60) as client, client.stream("GET", pinned, **options) as response:
            if not response.is_redirect:
                yield response
                return
            address, trusted = urljoin(address, response.headers["location"]), False
    raise InputError(f"The video's address redirects more than {MOST_REDIRECTS} times.")


def _path_in_label_studio(address: str, task: int, label_studio: str) -> str | None:
    parts, home = urlsplit(address), urlsplit(label_studio)
    if parts.scheme in STORAGE_SCHEMES:
        return f"/tasks/{task}/resolve/?fileuri={base64.urlsafe_b64encode(address.encode()).decode()}"
    both_local = is_loopback(parts.hostname or "") and is_loopback(home.hostname or "") and parts.port == home.port
    if (parts.scheme or parts.netloc) and not (parts.netloc == home.netloc or both_local):
        return None
    path = parts.path.removeprefix(home.path)
    if not re.match(
        r"/(data|storage-data)/|/(tasks|projects)/\d+/(resolve|presign)", posixpath.normpath(unquote(path))
    ):
        raise InputError("The video must be an upload, a file in a connected storage, or an http or https address.")
    return f"{path}?{parts.query}" if parts.query else path


def _allowed_address(url: httpx.URL, config: Config, *, trusted: bool) -> str:
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("The video must be an upload, a file in a connected storage, or an http or https address.")
    try:
        found = [str(info[4][0]) for info in socket.getaddrinfo(url.host, None, type=socket.SOCK_STREAM)]
    except socket.gaierror as error:
        raise DownloadFailed(f"The host {url.host} cannot be found.") from error
    allowed = {url.host, url.netloc.decode()} & set(listed(config.allowed_hosts.lower()))
    if not (trusted or allowed or all(map(is_public, found))):
        raise InputError(
            "The video is at an internal address. "
            f"To allow it, add {url.netloc.decode()} to POPCAT_ALLOWED_HOSTS on the backend."
        )
    return min(found, key=lambda address: ":" in address)


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):
        translated = (
            ipaddress.IPv4Address(int(parsed) % 2**32) if parsed in ipaddress.ip_network("64:ff9b::/96") else None
        )
        parsed = parsed.ipv4_mapped or parsed.sixtofour or translated or parsed
    return parsed.is_global and not parsed.is_multicast


def _save(response: httpx.Response, path: Path, config: Config) -> None:
    promised, most = int(response.headers.get("content-length", 0)), config.most_video_gb * 2**30
    too_large = InputError(
        f"{path.name} is larger than {config.most_video_gb:g} GB. Cut it, or raise POPCAT_MOST_VIDEO_GB."
    )
    if promised > most:
        raise too_large
    trim_cache(path.parent.parent, config.cache_gb * 2**30 - promised)
    with replacing(path) as draft, draft.open("wb") as file:
        for chunk in response.iter_bytes(2**20):
            file.write(chunk)
            if file.tell() > most:
                raise too_large


def trim_cache(folder: Path, most_bytes: float) -> None:
    """Delete the videos that were used longest ago."""
    files = []
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            files += [(file.stat().st_mtime, file.stat().st_size, file)] if file.is_file() else []
    total = sum(size for _, size, _ in files)
    for used, size, file in sorted(files):
        if total > most_bytes and time.time() - used > IN_USE_SECONDS:
            file.unlink(missing_ok=True)
            total -= size
            with suppress(OSError):
                file.parent.rmdir()
