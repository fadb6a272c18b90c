"""`export`: each task's labels as a run folder."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from popcat_backend.review.labels import current_labels, newest_run
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.studio.api import Json
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.polygon_project import submitted_polygons
from popcat_backend.studio.project import Project

from popcat.errors import InputError
from popcat.progress import Progress
from popcat.runs.export import export, require_empty
from popcat.runs.folder import Report, VideoFacts, staged, write_labels, write_report


def export_runs(project: Project, out: Path, *, reviewed_only: bool = False) -> Iterator[tuple[Path | None, str]]:
    """Write `out/task-<id>` for each task that has labels. Yields each folder, or None, with a line about it."""
    polygons, failures = submitted_polygons(project), []
    for task in list(project.api.tasks(project.id, "id,data")):
        if "segment_of" in task["data"]:
            continue
        snapshot, folder = TaskSnapshot.read(project, task["id"]), out / f"task-{task['id']}"
        if snapshot.is_done or (snapshot.state.delivered and not reviewed_only):
            try:
                _write(snapshot, polygons.get(snapshot.id, {}), folder)
            except InputError as error:
                failures.append(f"Task {snapshot.id} could not be exported: {error}")
                continue
            yield folder, f"task {snapshot.id}: {'reviewed' if snapshot.is_done else 'unreviewed'}"
        else:
            lacking = "Done review" if reviewed_only else "prediction or review"
            yield None, f"task {snapshot.id}: left out, as it has no {lacking}"
    if failures:
        raise InputError(" ".join(failures))


def export_dataset(
    project: Project, out: Path, format: str, every: int, progress: Progress, *, reviewed_only: bool
) -> None:
    require_empty(out)
    with tempfile.TemporaryDirectory(dir=project.config.data_dir) as scratch:
        # A Label Studio task points at its video, so that has to stay.
        runs = out.with_name(f"{out.name}-runs") if format == "label-studio" else Path(scratch)
        folders = []
        for folder, line in export_runs(project, runs, reviewed_only=reviewed_only):
            progress.note(line)
            folders += [folder] if folder else []
        if not folders:
            raise InputError(f"Project {project.id} has no labels to export.")
        export(folders, format, out, every=every, progress=progress)


def _write(snapshot: TaskSnapshot, edits: dict[int, Json], folder: Path) -> None:
    video, run = fetch_video(snapshot.project, snapshot.task), newest_run(snapshot, with_polygons=False)
    tracks = current_labels(snapshot, video, edits)
    assert tracks is not None
    tracks = tracks.with_class_names(dict.fromkeys([*snapshot.project.controls.labels, *tracks.class_names]))
    facts = VideoFacts.of(video).model_copy(update={"path": (folder / video.path.name).absolute()})
    report = run.report if run else Report(video=facts, class_names=[])
    changes = {"video": facts, "class_names": list(tracks.class_names), "reviewed": snapshot.is_done}
    report = report.model_copy(update=changes | ({"score": 1.0, "review_frames": []} if snapshot.is_done else {}))
    with staged(folder) as draft:
        # The run keeps its own video, as the cache's copy may be evicted.
        shutil.copyfile(video.path, draft / video.path.name)
        model = run.model if run and run.model.is_dir() else snapshot.project.model
        if model:
            shutil.copytree(model, draft / "model")
        write_labels(draft, video, tracks, report.score)
        write_report(draft, report)
