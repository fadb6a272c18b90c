"""The cache of videos: a folder for each address, kept for as long as any process uses it."""

import fcntl
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import IO

from filelock import FileLock

# Every user of a folder holds a shared lock on this file, which ends with the process however that ends.
_IN_USE = ".in-use"


def hold(folder: Path) -> IO[bytes]:
    """Make the folder if need be, and keep it in the cache until the returned file is closed."""
    with _changing(folder.parent):
        folder.mkdir(exist_ok=True)
        file = (folder / _IN_USE).open("ab")
        fcntl.flock(file, fcntl.LOCK_SH)
        os.utime(folder)
    return file


def trim_cache(cache: Path, most_bytes: float) -> None:
    """Delete the videos that were used longest ago, but none that is in use."""
    with _changing(cache):
        folders = sorted((path for path in cache.iterdir() if path.is_dir()), key=lambda path: path.stat().st_mtime)
        sizes = [_size(folder) for folder in folders]
        excess = sum(sizes) - most_bytes
        for folder, size in zip(folders, sizes, strict=True):
            if excess <= 0:
                return
            with (folder / _IN_USE).open("ab") as file, suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder, ignore_errors=True)  # On NFS, the open lock file outlives this.
                excess -= size


def _changing(cache: Path) -> FileLock:
    cache.mkdir(parents=True, exist_ok=True)
    return FileLock(cache / ".lock")


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # A download may finish, and be renamed, at any time.
            total += path.stat().st_size if path.is_file() else 0
    return total
