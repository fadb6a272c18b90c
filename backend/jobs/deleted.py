"""Clear what a deleted project leaves in the data folder.

"Not found" is also the answer of a proxy, of another Label Studio, and to another organisation's token. So a folder
notes the account that saw its project, and goes only when that same account lists its projects without it.
"""

import logging
import shutil
from contextlib import suppress

from popcat_backend.config import Config
from popcat_backend.queue.backlog import Backlog, Work
from popcat_backend.storage.folders import ProjectFolder
from popcat_backend.storage.records import replacing
from popcat_backend.studio.api import LabelStudio
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import digest

log = logging.getLogger(__name__)


def note_account(project: Project) -> None:
    account = _account(project.api)
    if _noted_account(project.folder) != account:
        with replacing(project.folder.account) as draft:
            draft.write_text(account)


def clear_if_deleted(config: Config, backlog: Backlog, asking: Work) -> None:
    api = LabelStudio(config)
    account = _account(api)
    folders = [f for f in backlog.data.project_folders() if f.id == asking.project and _noted_account(f) == account]
    if not folders or any(project["id"] == asking.project for project in api.projects()):
        return
    others = [work for work, _ in backlog.pending() if work.project == asking.project and work != asking]
    # A running job would make the folder again. It ends by itself, and a later scan comes back here.
    if any(map(backlog.is_running, others)):
        return
    for work in others:
        backlog.cancel(work)
    for folder in folders:
        shutil.rmtree(folder.path)
        log.info("Project %d was deleted in Label Studio, so %s is removed.", folder.id, folder.path)


def _account(api: LabelStudio) -> str:
    user = api.get("/api/current-user/whoami")
    return digest(user["id"], user["date_joined"], user["active_organization"])


def _noted_account(folder: ProjectFolder) -> str | None:
    with suppress(FileNotFoundError):
        return folder.account.read_text()
    return None
