"""Put a result in front of the reviewer: the prediction, the polygon tasks and the status."""

import shutil
import time

from popcat_backend.jobs.context import JobContext, JobProgress
from popcat_backend.jobs.sync import UNPLAYABLE
from popcat_backend.review.labels import current_labels
from popcat_backend.review.segments import plan_segments, segment_tasks
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.records import Posted, Segment, TaskState
from popcat_backend.studio.api import Json
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.polygon_project import polygon_project_of, post_polygons
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import holds, is_ours, revision_of, stamped

from popcat.core.tracks import Tracks
from popcat.formats import label_studio
from popcat.formats.video_regions import Player
from popcat.progress import unwatched
from popcat.runs.folder import Run
from popcat.video import Video

NEXT_CLICKS = "Reload, point at the {version} tab, click ⋮ and Duplicate Annotation, correct it and submit."


def make_regions(snapshot: TaskSnapshot, video: Video, run: Run, extras: list[tuple[int | None, Json]]) -> Posted:
    project, player = snapshot.project, Player(video, snapshot.rate)
    tracks = in_config_labels(run.tracks, project)

    def regions(rows: Tracks) -> list[Json]:
        plain = label_studio.regions(rows, player, project.controls.box, project.controls.video)
        by_track = {label_studio.track_number(region) or 0: region for region in plain}
        answers = [
            _answer(extra, None if id_ is None else by_track[id_])
            for id_, extra in extras
            if id_ is None or id_ in by_track
        ]
        return [*(stamped(region, run.folder.name, id_) for id_, region in by_track.items()), *answers]

    posted = Posted(regions=regions(tracks), score=run.report.score, model_version=project.folder.model_version())
    keyframes = sum(len(region["value"].get("sequence", ())) for region in posted.regions)
    spans = [(s.start, s.stop) for s in snapshot.state.segments] or plan_segments(
        tracks, keyframes, len(video), project.settings.segment_tracks
    )
    if spans:
        posted.regions = []
        posted.segment_regions = {
            start: regions(Segment(task=0, start=start, stop=stop).cut(tracks)) for start, stop in spans
        }
    return posted


def _answer(extra: Json, region: Json | None) -> Json:
    """An answer to another control. One for a track has that track's id and keyframes, as the editor writes it."""
    answer: Json = {name: extra[name] for name in ("id", "from_name", "to_name", "type", "value") if name in extra}
    if region is None:
        return answer
    geometry = {name: part for name, part in region["value"].items() if name != "labels"}
    return answer | {"id": region["id"], "value": geometry | extra["value"]}


def in_config_labels(tracks: Tracks, project: Project) -> Tracks:
    """Label Studio drops an unknown label without a word, so classes take the config's spelling or are left out."""
    labels = project.controls.labels
    spelling = {label.casefold(): label for label in labels}
    names = tuple(name if name in labels else spelling.get(name.casefold(), name) for name in tracks.class_names)
    return tracks.changed(class_names=names).with_class_names(labels)


def deliver(snapshot: TaskSnapshot, video: Video, run: Run, progress: JobProgress) -> None:
    project, key, posted = snapshot.project, run.folder.name, Posted.read(run.folder)
    starts, player = sorted(posted.segment_regions), Player(video, snapshot.rate)
    segments = segment_tasks(snapshot, list(zip(starts, [*starts[1:], len(video)], strict=True))) if starts else []
    finished = {part.task for part in snapshot.parts if part and part.kind == "done"}
    with progress.stage("post"):
        _post(project, snapshot.id, key, posted, None, instead_of_segments=bool(segments))
        for segment in (segment for segment in segments if segment.task not in finished):
            _post(project, segment.task, key, posted, segment)
            first, last = player.number_of(segment.start), player.number_of(segment.stop - 1)
            project.set_status(
                segment.task,
                f"ready: frames {first} to {last} of task {snapshot.id}. Go to frame {first}, correct and submit.",
            )
        with TaskState.edit(snapshot.folder) as state:
            state.delivered, state.delivered_at = key, time.time()
    shutil.rmtree(snapshot.folder / f"checkpoint-{key}", ignore_errors=True)
    with progress.stage("polygons") as advance:
        tracks = in_config_labels(run.tracks, project)
        companion = post_polygons(project, snapshot.id, video, tracks, advance, create=bool(snapshot.submits))
    to_check = ", ".join(str(player.number_of(frame - 1)) for frame in run.report.review_frames)
    clicks = NEXT_CLICKS.format(version=posted.model_version) if snapshot.submits else "Reload, correct it and submit."
    sentences = [
        f"ready: {len(set(tracks.ids.tolist()))} tracks.",
        f"Review them in tasks {', '.join(str(s.task) for s in segments)}." if segments else clicks,
        f"Check frames {to_check} first." if to_check else "",
        f"Polygons are in project {companion}." if companion and snapshot.submits else "",
        "" if video.plays_in_browser else UNPLAYABLE.format(project=project.id, task=snapshot.id),
        *run.report.notes,
    ]
    project.set_status(snapshot.id, " ".join(sentences), check=progress.check)


def _post(
    project: Project, task: int, key: str, posted: Posted, segment: Segment | None, *, instead_of_segments: bool = False
) -> None:
    """Post the revision unless it is there, and remove our other predictions unless someone's work came from them."""
    regions = posted.shown_in(segment)
    facts = project.api.task(project.id, task, "id,annotations,predictions")
    ours = list(filter(is_ours, facts["predictions"]))
    current = next((prediction for prediction in ours if holds(prediction, key, regions, posted.model_version)), None)
    if current is None and not instead_of_segments:
        scores = [region["score"] for region in regions if "score" in region]
        score = sum(scores) / len(scores) if segment and scores else posted.score
        project.api.post(
            "/api/predictions/",
            {"task": task, "result": regions, "score": score, "model_version": posted.model_version},
        )
    work = [*facts["annotations"], *project.drafts(task)]
    parents, revisions = (
        {w.get("parent_prediction") for w in work},
        {revision_of(w["result"]) for w in work} - {None, key},
    )
    for prediction in ours:
        if (
            prediction is not current
            and prediction["id"] not in parents
            and revision_of(prediction["result"]) not in revisions
        ):
            project.api.call("DELETE", f"/api/predictions/{prediction['id']}/")


def refresh_polygons(job: JobContext) -> None:
    """After a Done review, the polygon tasks follow its boxes."""
    project = job.project
    snapshot = TaskSnapshot.read(project, job.work.task)
    if snapshot.is_done and polygon_project_of(project):
        video = fetch_video(project, snapshot.task)
        tracks = current_labels(snapshot, video, {})
        if tracks is not None:
            post_polygons(project, snapshot.id, video, tracks, unwatched, create=False)
