"""A task's video: its header alone, or all of it in the cache."""

import os
import weakref
from contextlib import ExitStack, suppress
from dataclasses import astuple
from pathlib import Path

from filelock import FileLock
from popcat_backend.storage.folders import DataFolder
from popcat_backend.storage.records import Record
from popcat_backend.studio.cache import hold, trim_cache
from popcat_backend.studio.project import Project
from popcat_backend.studio.remote import Answer, CannotSeek, RemoteFile, RemoteVideo, Version
from popcat_backend.studio.stamps import digest
from popcat_backend.studio.types import Task

from popcat.errors import InputError
from popcat.interface.editor import rate_of
from popcat.interface.videos import Header, Video, open_video, read_header

# A browser's recording states no rate, and its clock's, 1000, is then given for one.
FASTEST_STATED_RATE = 240


def video_header(project: Project, task: Task) -> Header:
    """The video's rate, and whether browsers play it.

    It is downloaded only if its header has no rate, or lies out of reach because its server cannot send parts.
    """
    remote = RemoteVideo(project, task)
    with suppress(CannotSeek), RemoteFile(remote) as file:
        header = read_header(file, remote.name)
        if header.is_exact or header.rate <= FASTEST_STATED_RATE:
            return header
    video = fetch_video(project, task)
    return Header(rate_of(video), video.plays_in_browser, is_exact=True)


def fetch_video(project: Project, task: Task) -> Video:
    """The file stays in the cache for as long as the returned object is alive."""
    remote = RemoteVideo(project, task)
    folder = DataFolder(project.config.data_dir).videos / digest(project.folder.path.name, remote.address)
    with ExitStack() as holding:
        holding.enter_context(hold(folder))
        with FileLock(folder / ".downloading"):
            path = _Download(remote, folder).finish()
        video = open_video(path)
        weakref.finalize(video, holding.pop_all().close)
    return video


class _Seen(Record):
    file_name = "seen.json"
    version: Version = Version()


class _Download:
    """Goes on from the bytes that earlier requests and earlier jobs left in the folder."""

    def __init__(self, remote: RemoteVideo, folder: Path) -> None:
        self.remote, self.folder, self.config = remote, folder, remote.project.config
        self.version, self.partial = _Seen.read(folder).version, folder / "partial"
        self.most_bytes = int(self.config.most_video_gb * 2**30)

    @property
    def path(self) -> Path:
        """Each version has its own, as a job may still be reading the one before."""
        return self.folder / digest(astuple(self.version)) / self.remote.name

    @property
    def received(self) -> int:
        return self.partial.stat().st_size if self.partial.exists() else 0

    def finish(self) -> Path:
        if self.path.exists() and (self.remote.is_upload or self._is_current()):
            return self.path
        furthest, restarted = self.received, False
        while not self._request_the_rest():
            if self.received <= furthest:
                # The file may have been replaced since the last try. A server that never gets further is given up on.
                if restarted:
                    raise self.remote.cut_off()
                restarted = True
            furthest = self.received
        with self.partial.open("rb") as file:
            os.fsync(file.fileno())
        self.path.parent.mkdir(exist_ok=True)
        return self.partial.replace(self.path)

    def _is_current(self) -> bool:
        with self.remote.get(0, 1, unless_etag=self.version.etag) as answer:
            return answer.unchanged or answer.version == self.version

    def _request_the_rest(self) -> bool:
        """Returns whether the file is now whole."""
        if 0 < self.received == self.version.size:
            return True
        # A range with an end makes Label Studio's storage proxy send a few MB at a time, and not cut us off after 20 s.
        with self.remote.get(self.received, self.most_bytes + 1) as answer:
            if answer.past_the_end or answer.version != self.version or answer.start != self.received:
                self.partial.unlink(missing_ok=True)
                if answer.past_the_end or answer.start:
                    return False
            self._append(answer)
        return not answer.cut if answer.version.size is None else self.received == answer.version.size

    def _append(self, answer: Answer) -> None:
        self._check_size(answer.version.size or 0)
        if not answer.start:
            self.version = answer.version
            _Seen(version=self.version).write(self.folder)
            trim_cache(self.folder.parent, self.config.cache_gb * 2**30 - (self.version.size or 0))
        with self.partial.open("ab") as file:
            for chunk in answer.chunks():
                file.write(chunk)
                self._check_size(file.tell())

    def _check_size(self, size: int) -> None:
        if size > self.most_bytes:
            self.partial.unlink(missing_ok=True)
            raise InputError(
                f"{self.remote.name} is larger than {self.config.most_video_gb:g} GB. "
                "Cut it, or raise POPCAT_MOST_VIDEO_GB."
            )
