"""The `popcat-backend` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from popcat_backend.config import Config
from typer import Argument, Option

from popcat.errors import PopcatError
from popcat.interface.terminal import Bars, run_command

if TYPE_CHECKING:
    from popcat_backend.studio.project import Project

app = typer.Typer(
    help="POPCat's Label Studio backend.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
jobs = typer.Typer(help="List, cancel and retry jobs.", no_args_is_help=True)
models = typer.Typer(help="List a project's models, and roll back.", no_args_is_help=True)
actions = typer.Typer(help="Label an action dataset in Label Studio.", no_args_is_help=True)
for name, group in (("jobs", jobs), ("models", models), ("actions", actions)):
    app.add_typer(group, name=name)

ProjectId = Annotated[int, Argument(help="The project's id in Label Studio.")]
JobName = Annotated[str, Argument(help="A name from `jobs list`, such as label-3-17.")]
BackendUrl = Annotated[
    str | None, Option("--url", help="The backend's address, as Label Studio reaches it. By default, POPCAT_URL.")
]
Program = Annotated[Path | None, Option("--label-studio", help="Label Studio's program, if not the Makefile's.")]
SheetFolder = Annotated[Path, Argument(metavar="DIR", help="The folder of `popcat actions prepare`.")]


def _config() -> Config:
    from popcat_backend.commands.up import with_local_login

    return with_local_login(Config.load())


def _project(id_: int) -> "Project":
    from popcat_backend.studio.project import Project

    return Project(_config(), id_)


@app.command()
def up(
    label: Annotated[
        list[str] | None, Option(help="A class to label. Repeatable. A project is made unless one has them all.")
    ] = None,
    title: Annotated[str, Option(help="The new project's title.")] = "My videos",
    port: Annotated[int, Option(min=1, max=65535, help="Label Studio's, if it is free.")] = 8080,
    label_studio: Program = None,
) -> None:
    """Run Label Studio and the backend here, keeping their data."""
    from popcat_backend.commands.local_label_studio import PROGRAM
    from popcat_backend.commands.up import up

    up(Config.load(), label_studio or PROGRAM, port, title, label or ())


@app.command()
def serve(host: str = "127.0.0.1", port: Annotated[int, Option(min=1, max=65535)] = 9090) -> None:
    """Run the backend. It has workers and a private Redis, unless REDIS_URL is set."""
    from popcat_backend.commands.serve import serve

    serve(Config.load(), host, port)


@app.command()
def worker() -> None:
    """Run jobs from the Redis at REDIS_URL."""
    from popcat_backend.commands.serve import run_workers

    run_workers(Config.load())


@app.command()
def connect(
    project: Annotated[int | None, Option(help="An existing project. Without it, a new one is made.")] = None,
    title: Annotated[str, Option(help="The new project's title.")] = "POPCat",
    label: Annotated[list[str] | None, Option(help="A label for the new project. Repeatable.")] = None,
    settings: Annotated[str | None, Option(help="The project's settings, as JSON.")] = None,
    url: BackendUrl = None,
) -> None:
    """Create or configure a project. That sets its label config, model connection and webhook."""
    from popcat_backend.commands.connect import connect, usual_url
    from popcat_backend.studio.api import LabelStudio

    config = _config()
    id_ = connect(config, url or usual_url(config, project), project, title, label or (), settings)
    api = LabelStudio(config)
    print(f"Project {id_} is connected: {api.public_url(id_) or api.url}/projects/{id_}/data")


@app.command()
def doctor(url: BackendUrl = None) -> None:
    """Check the set-up. That is Redis, the workers, the weights, the token and each connected project."""
    from popcat_backend.commands.doctor import examine

    config, healthy = _config(), True
    for passed, name, text in examine(config, (url or config.url).rstrip("/")):
        print(f"{'ok  ' if passed else 'FAIL'} {name}: {text}", flush=True)
        healthy &= passed
    raise typer.Exit(0 if healthy else 1)


@app.command()
def demo(label_studio: Program = None) -> None:
    """Start Label Studio and the backend, and label a generated clip."""
    from popcat_backend.commands.demo import demo
    from popcat_backend.commands.local_label_studio import PROGRAM

    demo(label_studio or PROGRAM)


@app.command()
def export(
    project: Annotated[int, Option(help="The project's id in Label Studio.")],
    out: Annotated[Path, Option(help="The folder to write into.")],
    format: Annotated[
        str | None, Option(help="A dataset format of `popcat export`. Without it, a run for each task.")
    ] = None,
    every: Annotated[int, Option(help="With --format, keep every Nth frame.")] = 1,
    reviewed_only: Annotated[bool, Option("--reviewed-only", help="Leave out tasks that are not Done.")] = False,
) -> None:
    """Write each task's Done review, or else its newest prediction."""
    from popcat_backend.commands.export import export_dataset, export_runs

    if format:
        with Bars() as bars:
            export_dataset(_project(project), out, format, every, bars, reviewed_only=reviewed_only)
        return
    for _, line in export_runs(_project(project), out, reviewed_only=reviewed_only):
        print(line)


@app.command()
def convert(
    project: ProjectId,
    source: Annotated[str, Argument(help="A task's id, or a video file to add.")],
    limit_mb: Annotated[float, Option(min=0, help="Label Studio's upload limit, which the copy is made to fit.")] = 250,
    out: Annotated[Path | None, Option(help="Write the copy to this MP4 file, at any size, and do not upload.")] = None,
) -> None:
    """Convert a video to one that browsers play, and upload it."""
    from popcat_backend.commands.convert import convert, convert_to_file

    if out:
        convert_to_file(_project(project), source, out)
        print(f"Wrote {out}. Put it in a storage of the project, and sync that.")
    else:
        print(f"Task {convert(_project(project), source, limit_mb)} has a video that browsers play. Open it again.")


@jobs.command("list")
def list_jobs() -> None:
    """Show the jobs that are queued, running or failed."""
    from popcat_backend.commands.manage import job_lines

    print("\n".join(job_lines(_config())) or "No jobs.")


@jobs.command()
def cancel(name: JobName) -> None:
    """Stop a job, or take it off the queue."""
    from popcat_backend.commands.manage import cancel

    cancel(_config(), name)


@jobs.command()
def retry(name: JobName) -> None:
    """Queue a failed or cancelled job again."""
    from popcat_backend.commands.manage import retry

    retry(_config(), name)


@models.command("list")
def list_models(project: ProjectId) -> None:
    """Show each version with its scores. A star marks the one in use."""
    from popcat_backend.commands.manage import model_lines

    print("\n".join(model_lines(_project(project))) or "No models yet.")


@models.command()
def rollback(
    project: ProjectId, to: Annotated[int | None, Option(help="By default, the one in use before.")] = None
) -> None:
    """Put another version in use."""
    from popcat_backend.commands.manage import use_model

    print(f"Model {use_model(_project(project), to)} is in use.")


@actions.command()
def push(folder: SheetFolder, title: str = "Actions") -> None:
    """Make a project with a task for each second of each clip."""
    from popcat_backend.commands.actions import push
    from popcat_backend.studio.api import LabelStudio

    api = LabelStudio(_config())
    project = push(api, folder, title)
    print(f"Project {project} is ready: {api.url}/projects/{project}/data")


@actions.command()
def pull(folder: SheetFolder, project: ProjectId) -> None:
    """Fetch the submitted boxes and actions."""
    from popcat_backend.commands.actions import pull
    from popcat_backend.studio.api import LabelStudio

    print(f"{pull(LabelStudio(_config()), folder, project)} keyframes are labelled.")


def main() -> None:
    def run() -> None:
        from redis import RedisError

        try:
            app(prog_name="popcat-backend")
        except RedisError as error:
            raise PopcatError("Redis does not answer. Run `popcat-backend doctor`.") from error

    run_command(run)
