"""`connect`: create or configure a project."""

import time
from collections.abc import Callable, Sequence

from popcat_backend.config import Config
from popcat_backend.jobs.scan import mend_webhook, refuses_local_address
from popcat_backend.studio.api import Json, LabelStudio
from popcat_backend.studio.controls import read_controls
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import is_ours

from popcat.errors import InputError
from popcat.interface.configs import GUIDE, video_config

LOCAL_ADDRESS_REMEDY = "Label Studio refuses a backend at a local address. Start it with ML_BLOCK_LOCAL_IP=false."
NO_WEBHOOK = "It has no webhook, so the backend asks for new submits every few seconds."
TITLE = "POPCat"
READ_SECONDS = 0.5  # A read that began before a change has usually ended by then.
MOST_CHANGES = 10


def connect(
    config: Config,
    url: str,
    project: int | None = None,
    title: str = "POPCat",
    labels: Sequence[str] = (),
    settings: str | None = None,
    warn: Callable[[str], None] = print,
) -> int:
    """Returns the project's id. A label config that someone has written is never replaced."""
    api, url = LabelStudio(config), url.rstrip("/")
    created = project is None
    if project is None:
        project = api.create_project(title, video_config(labels or ["object"]), hide=("fps", "original_video", GUIDE))
    elif (current := api.get(f"/api/projects/{project}/")["label_config"]).strip() in ("", "<View></View>"):
        api.patch(f"/api/projects/{project}/", {"label_config": video_config(labels or ["object"])})
    elif missing := set(labels) - set(read_controls(current).labels):
        raise InputError(f"Project {project} has a label config without {min(missing)!r}. Add it to the config.")
    try:
        _attach(api, config, project, url, settings)
    except InputError as error:
        if created:
            api.call("DELETE", f"/api/projects/{project}/")
        raise InputError(LOCAL_ADDRESS_REMEDY) if refuses_local_address(error) else error from None
    if reason := mend_webhook(Project(config, project)):
        warn(f"Project {project}: {NO_WEBHOOK} {reason}")
    return project


def usual_url(config: Config, project: int | None) -> str:
    """Unless POPCAT_URL names one, a project that is connected already keeps its address."""
    if project is None or "url" in config.model_fields_set:
        return config.url
    ours = filter(is_ours, LabelStudio(config).get("/api/ml/", project=project))
    return next((connection["url"] for connection in ours), config.url)


def _attach(api: LabelStudio, config: Config, project: int, url: str, settings: str | None) -> None:
    body: Json = {"project": project, "url": url, "title": TITLE, "is_interactive": False}
    if config.password:
        body |= {
            "auth_method": "BASIC_AUTH",
            "basic_auth_user": config.user,
            "basic_auth_pass": config.password.get_secret_value(),
        }
    if settings is not None:
        body["extra_params"] = settings
    if (existing := _connection(api, project, url)) is None:
        try:
            api.post("/api/ml/", body)
            return
        except InputError as error:
            # When only the webhook is refused, Label Studio has saved the connection, and stopped before using it.
            if not refuses_local_address(error) or (existing := _connection(api, project, url)) is None:
                raise
    _change_connection(api, existing["id"], body)
    if not api.get(f"/api/projects/{project}/")["model_version"]:
        api.patch(f"/api/projects/{project}/", {"model_version": TITLE})
    if (old_url := existing["url"].rstrip("/")) != url:
        # Whatever listens at the old address now must not be sent people's annotations.
        for hook in api.get("/api/webhooks/", project=project):
            if hook["url"] == f"{old_url}/webhook":
                api.call("DELETE", f"/api/webhooks/{hook['id']}/")


def _change_connection(api: LabelStudio, id_: int, body: Json) -> None:
    """Label Studio saves a connection whole each time that it is read. A job's read can so undo this change."""
    for _ in range(MOST_CHANGES):
        changed = api.patch(f"/api/ml/{id_}", body)
        time.sleep(READ_SECONDS)
        kept = api.get(f"/api/ml/{id_}")
        if all(kept[field] == changed[field] for field in ("url", "auth_method", "extra_params")):
            return
    raise InputError("Label Studio keeps undoing the change to the connection. Try again when no job is running.")


def _connection(api: LabelStudio, project: int, url: str) -> Json | None:
    """The project's connection to this address, or else its connection to POPCat at another, which is to move."""
    connections = api.get("/api/ml/", project=project)
    here = [connection for connection in connections if connection["url"].rstrip("/") == url]
    return next(iter(here or filter(is_ours, connections)), None)
