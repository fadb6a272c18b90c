"""`connect`: create or configure a project."""

from collections.abc import Sequence

from popcat_backend.config import Config
from popcat_backend.jobs.scan import mend_webhook
from popcat_backend.studio.api import Json, LabelStudio
from popcat_backend.studio.controls import read_controls
from popcat_backend.studio.project import Project

from popcat.errors import InputError
from popcat.formats.label_configs import video_config

SWITCHES = (
    "Label Studio refuses local addresses. Start it with ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false; "
    "the second lifts its address check for the whole instance."
)


def connect(
    config: Config,
    url: str,
    project: int | None = None,
    title: str = "POPCat",
    labels: Sequence[str] = (),
    settings: str | None = None,
) -> int:
    """Returns the project's id. A label config that someone has written is never replaced."""
    api, url = LabelStudio(config), url.rstrip("/")
    created = project is None
    if project is None:
        project = api.create_project(title, video_config(labels or ["object"]), hide=("fps", "original_video"))
    elif (current := api.get(f"/api/projects/{project}/")["label_config"]).strip() in ("", "<View></View>"):
        api.patch(f"/api/projects/{project}/", {"label_config": video_config(labels or ["object"])})
    elif missing := set(labels) - set(read_controls(current).labels):
        raise InputError(f"Project {project} has a label config without {min(missing)!r}. Add it to the config.")
    try:
        _attach(api, config, project, url, settings)
    except InputError as error:
        if created:
            api.call("DELETE", f"/api/projects/{project}/")
        raise InputError(SWITCHES) if refuses_local_address(error) else error from None
    return project


def refuses_local_address(error: Exception) -> bool:
    return "reserved network address" in str(error)


def _attach(api: LabelStudio, config: Config, project: int, url: str, settings: str | None) -> None:
    body: Json = {"project": project, "url": url, "title": "POPCat", "is_interactive": False}
    if config.password:
        body |= {
            "auth_method": "BASIC_AUTH",
            "basic_auth_user": config.user,
            "basic_auth_pass": config.password.get_secret_value(),
        }
    if settings is not None:
        body["extra_params"] = settings
    existing = [backend["id"] for backend in api.get("/api/ml/", project=project) if backend["url"].rstrip("/") == url]
    if existing:
        api.patch(f"/api/ml/{existing[0]}", body)
    else:
        api.post("/api/ml/", body)
    mend_webhook(Project(config, project))
