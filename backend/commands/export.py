"""`export`: each task's labels as a run folder."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from popcat_backend.review.labels import current_run
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.folders import DataFolder
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.project import Project

from popcat.errors import InputError
from popcat.interface.runs import (
    CORRECTIONS,
    OBSERVATIONS,
    REPORT,
    VideoFacts,
    claimed,
    export,
    read_run,
    require_empty,
    staged,
    write_labels,
    write_report,
)
from popcat.progress import Progress


def export_runs(project: Project, out: Path, *, reviewed_only: bool = False) -> Iterator[tuple[Path | None, str]]:
    """Write `out/task-<id>` for each task that has labels. Yields each folder, or None, with a line about it."""
    tasks = list(project.api.tasks(project.id, "id,data"))
    parents = {task["data"]["segment_of"]: task["id"] for task in tasks if "segment_of" in task["data"]}
    videos = [task["id"] for task in tasks if "segment_of" not in task["data"]]
    failures = [
        f"Task {segment} is a segment of task {parent}, which was deleted, so it could not be exported."
        for parent, segment in parents.items()
        if parent not in videos
    ]
    for task in videos:
        folder = out / f"task-{task}"
        try:
            with TaskSnapshot.locked(project, task) as snapshot:
                kind = _export_task(snapshot, folder, reviewed_only)
        except InputError as error:
            failures.append(f"Task {task} could not be exported: {error}")
            continue
        if kind is None and (folder / REPORT).exists():
            # An earlier export of it would pass for part of this one.
            shutil.rmtree(folder)
        lacking = "Done review" if reviewed_only else "prediction or review"
        yield (folder, f"task {task}: {kind}") if kind else (None, f"task {task}: left out, as it has no {lacking}")
    for folder in sorted(set(out.glob("task-*")) - {out / f"task-{task}" for task in videos}):
        yield None, f"{folder.name}: kept from an earlier export. The project has no such task."
    if failures:
        raise InputError(" ".join(failures))


def export_dataset(
    project: Project, out: Path, format: str, every: int, progress: Progress, *, reviewed_only: bool
) -> None:
    require_empty(out)
    with DataFolder(project.config.data_dir).scratch() as scratch:
        # A Label Studio task points at its video, so that has to stay.
        runs = out.with_name(f"{out.name}-runs") if format == "label-studio" else scratch
        folders = []
        for folder, line in export_runs(project, runs, reviewed_only=reviewed_only):
            progress.note(line)
            folders += [folder] if folder else []
        if not folders:
            raise InputError(f"Project {project.id} has no labels to export.")
        export(folders, format, out, every=every, progress=progress)


def _export_task(snapshot: TaskSnapshot, folder: Path, reviewed_only: bool) -> str | None:
    """Returns what was written, or None. A bare seed is never exported."""
    project = snapshot.project
    if not (snapshot.submits if reviewed_only else snapshot.submits or snapshot.state.delivered):
        return None
    video = fetch_video(project, snapshot.task)
    with current_run(snapshot, video) as current:
        ledger, corrections = snapshot.folder.read_record()
        refusal = ledger.last_refusal()
        if refusal and not corrections.submissions and any(snapshot.is_by_hand(s.annotation) for s in snapshot.submits):
            raise InputError(refusal[1])
        is_only_a_seed = not (snapshot.state.delivered or corrections.said.seen)
        if not current.report.reviewed and (reviewed_only or is_only_a_seed):
            return None
        run = read_run(current.folder)
        tracks = run.tracks.with_class_names(
            dict.fromkeys([*project.controls.labels, *run.tracks.with_used_classes().class_names])
        )
        facts = VideoFacts.of(video).model_copy(update={"path": (folder / video.path.name).absolute()})
        report = run.report.model_copy(update={"video": facts, "class_names": list(tracks.class_names)})
        with claimed(folder), staged(folder) as draft:
            # The run keeps its own video, as the cache's copy may be evicted.
            shutil.copyfile(video.path, draft / video.path.name)
            if model := run.model if run.model.is_dir() else project.model:
                shutil.copytree(model, draft / "model")
            run.observations().save(draft / OBSERVATIONS)
            corrections.save(draft / CORRECTIONS)
            write_labels(draft, video, tracks, report.score, run.answers)
            write_report(draft, report)
    kind = "reviewed" if report.reviewed else "unreviewed"
    return f"{kind}, without a submit that was refused. {refusal[1]}" if refusal else kind
