"""`up`: Label Studio and the backend on loopback, with their data kept between starts."""

import os
import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock, Timeout
from popcat_backend.commands.connect import connect
from popcat_backend.commands.local_label_studio import USER, LocalLabelStudio, answers
from popcat_backend.commands.processes import Child, exit_on_signals, free_port
from popcat_backend.config import Config
from popcat_backend.errors import Gone, Unavailable
from popcat_backend.queue.liveness import is_locked
from popcat_backend.storage.folders import DataFolder
from popcat_backend.storage.records import Record
from popcat_backend.studio.api import Json, LabelStudio
from popcat_backend.studio.controls import read_controls
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import is_ours
from pydantic import Field, SecretStr

from popcat.errors import InputError, PopcatError

LOOK_SECONDS = 2  # A new project is connected before its first video has been uploaded.
BACKEND_START_SECONDS = 120
_LOCK = "up.lock"
# Nobody else may make an account, nor reach it through a web page that points a name of its own at this machine.
_PRIVATE = {"LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK": "true", "ALLOWED_HOSTS": "127.0.0.1,localhost"}


class LocalLogin(Record):
    """What `up` made on its first start, and where it last listened."""

    file_name = "popcat-login.json"
    password: str = Field(default_factory=lambda: secrets.token_hex(8))
    token: str = Field(default_factory=lambda: secrets.token_hex(20))
    label_studio_url: str = ""
    backend_url: str = "http://127.0.0.1:9090"


def with_local_login(config: Config) -> Config:
    """With no Label Studio named, a command acts on the one that `up` is running."""
    folder = DataFolder(config.data_dir).label_studio
    if config.label_studio_url or not (folder / _LOCK).exists() or not is_locked(folder / _LOCK):
        return config
    return _logged_in(config, LocalLogin.read(folder))


def _logged_in(config: Config, login: LocalLogin) -> Config:
    local = {"label_studio_url": login.label_studio_url, "api_key": SecretStr(login.token), "url": login.backend_url}
    return config.model_copy(update=local | {"redis_url": SecretStr(""), "password": SecretStr("")})


@dataclass(frozen=True)
class LocalServers:
    config: Config
    password: str
    children: tuple[Child, ...]


@contextmanager
def local_servers(config: Config, program: Path, port: int) -> Iterator[LocalServers]:
    """If a port is taken, another is used."""
    # A proxy that this machine uses for the internet cannot reach its loopback.
    os.environ["no_proxy"] = ",".join(filter(None, ("127.0.0.1", os.getenv("no_proxy") or os.getenv("NO_PROXY"))))
    data = DataFolder(config.data_dir)
    data.label_studio.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(data.label_studio / _LOCK, timeout=0))
        except Timeout as error:
            address = LocalLogin.read(data.label_studio).label_studio_url
            raise PopcatError(f"POPCat is running already with the data in {config.data_dir}: {address}") from error
        login = LocalLogin.read(data.label_studio)
        port, backend_port = free_port(port), free_port(urlsplit(login.backend_url).port or 0)
        login.label_studio_url, login.backend_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{backend_port}"
        login.write(data.label_studio)
        config = _logged_in(config, login)

        uploads = {"DATA_UPLOAD_MAX_MEMORY_SIZE": str(round(config.most_video_gb * 2**30))}
        studio = stack.enter_context(
            LocalLabelStudio(
                program, data.label_studio, port, password=login.password, token=login.token, **_PRIVATE | uploads
            )
        )
        command = [sys.executable, "-m", "popcat_backend", "serve", "--port", str(backend_port)]
        log = stack.enter_context(data.log.open("w"))
        backend = stack.enter_context(Child("The backend", command, _backend_environment(config), log))
        backend.wait_until(lambda: answers(f"{config.url}/health"), BACKEND_START_SECONDS)
        studio.wait()
        yield LocalServers(config, login.password, (studio, backend))


def _backend_environment(config: Config) -> dict[str, str]:
    return os.environ | {
        "LABEL_STUDIO_URL": config.label_studio_url,
        "LABEL_STUDIO_API_KEY": config.api_key.get_secret_value(),
        "POPCAT_DATA_DIR": str(config.data_dir),
        "REDIS_URL": "",
        "BASIC_AUTH_PASS": "",
    }


def up(config: Config, program: Path, port: int, title: str, labels: Sequence[str]) -> None:
    exit_on_signals()
    print("Starting Label Studio and the backend. The first start takes about a minute.", flush=True)
    with local_servers(config, program, port) as servers:
        config, api = servers.config, LabelStudio(servers.config)
        try:
            _follow_backend(config)
            page = f"/projects/{_project_to_open(config, title, labels)}/data"
        except Unavailable:
            page, login = "/user/account", DataFolder(config.data_dir).label_studio / LocalLogin.file_name
            print(f"\nLabel Studio refuses POPCat's token. If it was reset, put the new one in {login} and restart.")
        print(f"\nOpen {api.url}{page}")
        print(f"and log in as {USER} with the password {servers.password}")
        print("Import a video, draw a box around each object on one frame, and submit.")
        print(f"\nEverything is kept in {config.data_dir}. Press Ctrl-C to stop.", flush=True)
        _keep_running(servers)


def _keep_running(servers: LocalServers) -> None:
    api, before, looked_at = LabelStudio(servers.config), list[Json](), set[tuple[int, str]]()
    while True:
        time.sleep(LOOK_SECONDS)
        for child in servers.children:
            child.keep_alive()
        with suppress(Unavailable, Gone):
            projects = _newest_projects(api)
            # `connect`, in another terminal, gets the time to finish with a project that it has just made.
            _connect_new_projects(servers.config, [facts for facts in projects if facts in before], looked_at)
            before = projects


def _follow_backend(config: Config) -> None:
    """The backend's port may be another than at the last start."""
    api = LabelStudio(config)
    for project in api.projects():
        moved = [c for c in api.get("/api/ml/", project=project["id"]) if is_ours(c) and c["url"] != config.url]
        if moved:
            _connect_or_say_why(config, project["id"])


def _project_to_open(config: Config, title: str, labels: Sequence[str]) -> int:
    """The newest video project with these labels. One is made if there is none."""
    for facts in _newest_projects(LabelStudio(config)):
        if (theirs := _video_labels(facts)) and set(labels) <= set(theirs):
            return facts["id"]
    return connect(config, config.url, title=title, labels=labels)


def _connect_new_projects(config: Config, projects: list[Json], looked_at: set[tuple[int, str]]) -> None:
    """Each project for boxes on video is connected once: a person who removes the connection is not overruled."""
    for facts in projects:
        id_, look = facts["id"], (facts["id"], facts["label_config"])
        if look not in looked_at and _video_labels(facts) and _was_never_connected(Project(config, id_)):
            _connect_or_say_why(config, id_)
        looked_at.add(look)


def _was_never_connected(project: Project) -> bool:
    return not project.folder.path.exists() and not project.api.get("/api/ml/", project=project.id)


def _connect_or_say_why(config: Config, project: int) -> None:
    try:
        connect(config, config.url, project)
        print(f"Project {project} is connected.", flush=True)
    except InputError as error:
        print(f"Project {project} could not be connected: {error}", flush=True)


def _newest_projects(api: LabelStudio) -> list[Json]:
    """Without those that someone is still filling in."""
    projects = api.get("/api/projects/", include="id,label_config,is_draft", page_size=100)["results"]
    return [facts for facts in projects if not facts["is_draft"]]


def _video_labels(facts: Json) -> Sequence[str]:
    """No labels, unless the project is for boxes on video."""
    try:
        return read_controls(facts["label_config"]).labels
    except InputError:
        return ()
