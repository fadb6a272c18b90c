"""`doctor`: check each part, and say how to mend it."""

from collections.abc import Callable, Iterator
from functools import partial

from popcat_backend.commands.connect import SWITCHES, refuses_local_address
from popcat_backend.config import Config
from popcat_backend.errors import Gone
from popcat_backend.jobs.scan import webhook_url
from popcat_backend.queue.backlog import QUEUES, Backlog
from popcat_backend.studio.api import LabelStudio
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import is_ours
from redis import RedisError
from rq import Worker
from rq.serializers import JSONSerializer

from popcat.errors import InputError, PopcatError
from popcat.models import weights


def examine(config: Config, url: str) -> Iterator[tuple[bool, str, str]]:
    """Whether each check passed, its name, and what was found or what to do."""
    for name, check in (("Redis", _redis), ("Worker", _worker), ("Weights", _weights)):
        yield _outcome(name, partial(check, config))
    yield (token := _outcome("Token", partial(_token, config)))
    if token[0]:
        api = LabelStudio(config)
        projects = [project["id"] for project in api.projects()]
        connected = [
            id_
            for id_ in projects
            if any(is_ours(b) or b["url"].rstrip("/") == url for b in api.get("/api/ml/", project=id_))
        ]
        yield _outcome("Local addresses", partial(_switches, api, url, projects))
        for id_ in connected:
            yield _outcome(f"Project {id_}", partial(_project, config, id_))
        if not connected:
            yield (
                False,
                "Projects",
                "None is connected. Run `popcat-backend connect`, or add the URL under Settings > Model.",
            )


def _outcome(name: str, check: Callable[[], str]) -> tuple[bool, str, str]:
    try:
        return True, name, check()
    except PopcatError as error:
        return False, name, str(error)
    except RedisError:
        return (
            False,
            name,
            "Redis does not answer. Start it and check REDIS_URL, or unset that and use `popcat-backend serve`.",
        )


def _redis(config: Config) -> str:
    return f"version {Backlog(config, timeout=3).redis.info('server')['redis_version']}"


def _worker(config: Config) -> str:
    backlog = Backlog(config, timeout=3)
    workers = Worker.all(backlog.redis, serializer=JSONSerializer)
    if {f"popcat-{queue}" for queue in QUEUES} - {name for worker in workers for name in worker.queue_names()}:
        raise PopcatError("No worker is running. Start `popcat-backend worker`.")
    return f"{len(workers)} processes, {len(list(backlog.pending()))} jobs pending"


def _weights(config: Config) -> str:
    for repository in (weights.SAM2, weights.DINO, weights.TRUNK):
        weights.fetch(repository)
    pips = config.pips_weights or weights.cached(*weights.PIPS)
    return "SAM 2.1, DINOv2 and the trunk are cached; " + (
        "PIPs is too" if pips else "PIPs is not, so optical flow may run alone"
    )


def _token(config: Config) -> str:
    return f"accepted, as {LabelStudio(config, timeout=10).get('/api/current-user/whoami')['email']}"


def _switches(api: LabelStudio, url: str, projects: list[int]) -> str:
    """Each request is invalid on purpose, so that Label Studio checks the address and saves nothing."""
    probes: dict[str, tuple[str, dict[str, object]]] = {
        "ML_BLOCK_LOCAL_IP": ("/api/ml/", {"url": url, "timeout": "never"}),
        "SSRF_PROTECTION_ENABLED": ("/api/webhooks/", {"url": f"{url}/webhook", "is_active": "never"}),
    }
    for switch, (path, body) in probes.items():
        try:
            api.post(path, body | ({"project": projects[0]} if projects else {}))
        except InputError as error:
            if refuses_local_address(error):
                raise PopcatError(f"{switch} is on. {SWITCHES}") from None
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
    hooks = [
        hook
        for hook in project.api.get("/api/webhooks/", project=id_)
        if hook["url"] == webhook_url(project) and hook["is_active"]
    ]
    if not any(
        not config.password or (hook["headers"] or {}).get("Authorization") == config.webhook_header for hook in hooks
    ):
        raise PopcatError(
            f"It has no working webhook, so submits arrive late. Run `popcat-backend connect --project {id_}`."
        )
    return f"connected, with a webhook and {len(project.controls.labels)} labels"
