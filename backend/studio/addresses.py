"""Where a task's address leads. It is a user's text, so it may reach only what is allowed."""

import base64
import ipaddress
import re
import socket
from urllib.parse import SplitResult, quote, unquote, urlsplit

import httpx
from popcat_backend.config import Config, is_loopback, listed
from popcat_backend.errors import DownloadFailed
from popcat_backend.studio.project import Project

from popcat.errors import InputError

STORAGE_SCHEMES = {"s3", "gs", "azure-blob", "azure-spi"}
# The paths at which Label Studio serves files. The rest of it is closed to a task, as the token would open it.
_SERVES_FILES = re.compile(r"/(data|storage-data|static)/|/(tasks|projects)/\d+/(resolve|presign)")
_NOT_A_VIDEO = "The video must be an upload, a file in a connected storage, or an http or https address."


def file_name(address: str) -> str:
    """A safe name for the file, without a query that may hold a signature."""
    place, _, query = address.partition("?")
    if named := re.match(r"(?:d|filepath)=([^&]+)", query):
        place = named[1]
    return re.sub(r"[^\w .()-]", "_", unquote(place).rpartition("/")[2])[-60:].strip(". ") or "video"


def path_in_label_studio(address: str, project: Project, task: int) -> str | None:
    """What to ask Label Studio for, below LABEL_STUDIO_URL. None if the address is another server's."""
    if address.startswith("upload/"):  # How a task names an upload that is kept in a bucket.
        address = f"/data/{quote(address)}"
    parts = urlsplit(address)
    if parts.scheme in STORAGE_SCHEMES:
        return f"/tasks/{task}/resolve/?fileuri={base64.urlsafe_b64encode(address.encode()).decode()}"
    path = _file_below(parts, project.api.url) or _file_below(parts, project.api.public_url(project.id))
    if path is None and parts.scheme not in ("http", "https"):
        raise InputError(_NOT_A_VIDEO)
    if path and (upload := re.fullmatch(r"/storage-data/uploaded/?\?filepath=(upload/[^&]+)", path)):
        # That path sends an empty body and leaves the rest to Label Studio's own nginx, which we may be behind.
        return path_in_label_studio(unquote(upload[1]), project, task)
    return path


def _file_below(address: SplitResult, label_studio: str) -> str | None:
    home = urlsplit(label_studio)
    if address.scheme or address.netloc:
        if not (_same_server(address, home) and address.path.startswith(f"{home.path}/")):
            return None
        paths = [address.path.removeprefix(home.path)]
    else:  # An upload from before Label Studio moved under a sub-path lacks it.
        paths = [address.path.removeprefix(home.path), address.path]
    for path in paths:
        if _SERVES_FILES.match(path) and ".." not in unquote(path).split("/"):
            return f"{path}?{address.query}" if address.query else path
    return None


def _same_server(one: SplitResult, other: SplitResult) -> bool:
    """The scheme may differ, as it does on the two sides of a proxy."""
    hosts = one.hostname or "", other.hostname or ""
    ports = {None if side.port in (80, 443) else side.port for side in (one, other)}
    return all(hosts) and len(ports) == 1 and (hosts[0] == hosts[1] or all(map(is_loopback, hosts)))


def allowed_ip(url: httpx.URL, config: Config, *, trusted: bool) -> str:
    """The IP address to connect to. Only a `trusted` or a listed host may have an internal one."""
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(_NOT_A_VIDEO)
    try:
        found = [str(info[4][0]) for info in socket.getaddrinfo(url.host, None, type=socket.SOCK_STREAM)]
    except socket.gaierror as error:
        raise DownloadFailed(f"The backend cannot find the host {url.host}.") from error
    allowed = {url.host, url.netloc.decode()} & set(listed(config.allowed_hosts.lower()))
    if not (trusted or allowed or all(map(is_public, found))):
        raise InputError(
            "The video is at an internal address. "
            f"To allow it, add {url.netloc.decode()} to POPCAT_ALLOWED_HOSTS on the backend."
        )
    return min(found, key=lambda address: ":" in address)  # IPv4 if there is one.


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):
        translated = (
            ipaddress.IPv4Address(int(parsed) % 2**32) if parsed in ipaddress.ip_network("64:ff9b::/96") else None
        )
        parsed = parsed.ipv4_mapped or parsed.sixtofour or translated or parsed
    return parsed.is_global and not parsed.is_multicast
