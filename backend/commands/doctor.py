"""`doctor`: check each part, and say how to mend it."""

from collections.abc import Callable, Iterator
from functools import partial

from popcat_backend.commands.connect import LOCAL_ADDRESS_REMEDY, NO_WEBHOOK
from popcat_backend.config import Config
from popcat_backend.errors import Gone
from popcat_backend.jobs.scan import refuses_local_address, webhook_url, why_refused
from popcat_backend.queue.backlog import Backlog
from popcat_backend.queue.liveness import living_workers
from popcat_backend.queue.worker import ROLES
from popcat_backend.studio.api import Json, LabelStudio
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import is_ours
from redis import RedisError

from popcat.errors import InputError, PopcatError
from popcat.interface.training import weights

NO_REDIS = "Redis does not answer. Start it and check REDIS_URL, or unset that and use `popcat-backend serve`."
NO_PROJECT = "None is connected. Run `popcat-backend connect`, or add the URL under Settings > Model."


def examine(config: Config, url: str) -> Iterator[tuple[bool, str, str]]:
    """Whether each check passed, its name, and what was found or what to do."""
    for name, check in (("Redis", _redis), ("Worker", _worker), ("Jobs", _jobs), ("Weights", _weights)):
        yield _outcome(name, partial(check, config))
    yield (token := _outcome("Token", partial(_token, config)))
    if not token[0]:
        return
    api = LabelStudio(config)
    projects = [project["id"] for project in api.projects()]
    yield _outcome("Local addresses", partial(_local_addresses, api, url, projects))
    connected = [id_ for id_ in projects if _is_connected(api, id_, url)]
    for id_ in connected:
        yield _outcome(f"Project {id_}", partial(_project, config, id_))
    if not connected:
        yield False, "Projects", NO_PROJECT


def _is_connected(api: LabelStudio, project: int, url: str) -> bool:
    connections = api.get("/api/ml/", project=project)
    return any(is_ours(connection) or connection["url"].rstrip("/") == url for connection in connections)


def _outcome(name: str, check: Callable[[], str]) -> tuple[bool, str, str]:
    try:
        return True, name, check()
    except PopcatError as error:
        return False, name, str(error)
    except RedisError:
        return False, name, NO_REDIS


def _redis(config: Config) -> str:
    return f"version {Backlog(config, timeout=3).redis.info('server')['redis_version']}"


def _worker(config: Config) -> str:
    backlog = Backlog(config, timeout=3)
    workers = living_workers(backlog.data)
    if missing := [role for role in ROLES if role not in workers]:
        raise PopcatError(
            f"No {missing[0]} worker is running on {config.data_dir}. Start `popcat-backend worker` with that folder."
        )
    return f"{len(workers)} processes, {len(list(backlog.pending()))} jobs pending"


def _jobs(config: Config) -> str:
    """A task shows its own failures, but nothing shows those of a scan."""
    for work, cause in Backlog(config, timeout=3).causes().items():
        if work.kind in ("scan", "poll"):
            raise PopcatError(f"The last look over project {work.project} failed: {cause}")
    return "no look over a project has failed"


def _weights(config: Config) -> str:
    for repository in (weights.SAM2, weights.DINO, weights.TRUNK):
        weights.fetch(repository)
    pips = config.pips_weights or weights.cached(*weights.PIPS)
    return "SAM 2.1, DINOv2 and the trunk are cached; " + (
        "PIPs is too" if pips else "PIPs is not, so optical flow may run alone"
    )


def _token(config: Config) -> str:
    return f"accepted, as {LabelStudio(config, timeout=10).get('/api/current-user/whoami')['email']}"


def _refusal(api: LabelStudio, path: str, body: Json) -> InputError:
    """What Label Studio objects to in a request. Each is invalid on purpose, so that nothing is saved."""
    try:
        api.post(path, body)
    except InputError as error:
        return error
    raise PopcatError(f"Label Studio accepted an invalid request to {path}. Remove what it has added.")


def _local_addresses(api: LabelStudio, url: str, projects: list[int]) -> str:
    body = {"url": url, "timeout": "never"} | ({"project": projects[0]} if projects else {})
    if refuses_local_address(_refusal(api, "/api/ml/", body)):
        raise PopcatError(LOCAL_ADDRESS_REMEDY)
    return f"Label Studio may call {url}"


def _project(config: Config, id_: int) -> str:
    project = Project(config, id_)
    try:
        connection = project.connection
    except Gone:
        raise PopcatError(
            "Its model connection has never worked. Run `popcat-backend connect --project` for the cause."
        ) from None
    if connection["state"] != "CO":
        raise PopcatError(
            connection.get("error_message")
            or f"Label Studio cannot reach {connection['url']}. Start `popcat-backend serve`."
        )
    _check_webhook(project)
    return f"connected, with a webhook and {len(project.controls.labels)} labels"


def _check_webhook(project: Project) -> None:
    config, url = project.config, webhook_url(project)
    refusal = _refusal(project.api, "/api/webhooks/", {"project": project.id, "url": url, "is_active": "never"})
    if refuses_local_address(refusal) or "'url'" in str(refusal):
        raise PopcatError(f"{NO_WEBHOOK} {why_refused(refusal)}")
    for hook in project.api.get("/api/webhooks/", project=project.id):
        authorised = not config.password or (hook["headers"] or {}).get("Authorization") == config.webhook_header
        if hook["url"] == url and hook["is_active"] and authorised:
            return
    raise PopcatError(
        f"It has no working webhook, so submits arrive late. Run `popcat-backend connect --project {project.id}`."
    )
