"""A real Label Studio that starts in seconds, as its migrated database and its bytecode are kept between runs."""

import os
import shutil
from pathlib import Path
from subprocess import run
from tempfile import TemporaryDirectory

from filelock import FileLock
from popcat_backend.commands.local_label_studio import LocalLabelStudio, environment_for

from tests.clips import ROOT

PROGRAM = ROOT / ".venv-label-studio" / "bin" / "label-studio"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "popcat-tests"
DATABASE = "label_studio.sqlite3"
BYTECODE = {"PYTHONPYCACHEPREFIX": str(CACHE / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}


def new_label_studio(folder, **variables):
    copy_empty_database(folder)
    return LocalLabelStudio(PROGRAM, folder, **BYTECODE | variables)


def copy_empty_database(folder):
    (release,) = PROGRAM.resolve().parents[1].glob("lib/*/site-packages/label_studio-*.dist-info")
    cached = CACHE / f"{release.stem}.sqlite3"
    with FileLock(CACHE / "lock"):
        if not cached.exists():
            with TemporaryDirectory(dir=CACHE) as scratch:
                # Every command of Label Studio's migrates the database first, and this one adds no user.
                run([PROGRAM, "version"], env=environment_for(Path(scratch)) | BYTECODE, check=True)
                Path(scratch, DATABASE).replace(cached)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(cached, folder / DATABASE)
