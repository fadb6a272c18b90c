"""A run as the one POPCat prediction of its task, or of each of its segments."""

from popcat_backend.review.segments import plan_segments, segment_tasks
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.records import Posted, Segment
from popcat_backend.studio.api import Json
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import is_ours, stamped

from popcat.interface.editor import Player, label_studio
from popcat.interface.runs import Run
from popcat.interface.tracks import Tracks
from popcat.interface.videos import Video


def make_posted(snapshot: TaskSnapshot, video: Video, run: Run, *, is_reviewed: bool) -> Posted:
    """A video is cut into segments only before anyone has reviewed it whole, and stays cut in the same places."""
    project, player, answers = snapshot.project, Player(video, snapshot.rate), run.answers
    tracks = in_config_labels(run.tracks.without_polygons(), project)

    def regions(rows: Tracks) -> list[Json]:
        result = label_studio.regions(rows, player, project.controls.names, answers)
        return [stamped(r, run.folder.name) if r["type"] == label_studio.BOX_TYPE else r for r in result]

    report = run.report
    posted = Posted(
        score=report.score,
        model_version=project.folder.model_version(),
        submissions=report.submissions,
        generation=report.generation,
    )
    spans = [(segment.start, segment.stop) for segment in snapshot.state.segments]
    if not spans:
        posted.regions = regions(tracks)
        keyframes = sum(len(region["value"].get("sequence", ())) for region in posted.regions)
        spans = [] if is_reviewed else plan_segments(tracks, keyframes, len(video), project.settings.segment_tracks)
    if spans:
        posted.regions = []
        posted.segment_regions = {start: regions(tracks.within(range(start, stop))) for start, stop in spans}
    return posted


def in_config_labels(tracks: Tracks, project: Project) -> Tracks:
    """Label Studio drops an unknown label without a word, so classes take the config's spelling or are left out."""
    labels = project.controls.labels
    spelling = {label.casefold(): label for label in labels}
    names = tuple(name if name in labels else spelling.get(name.casefold(), name) for name in tracks.class_names)
    return tracks.changed(class_names=names).with_class_names(labels)


def post_predictions(snapshot: TaskSnapshot, posted: Posted, frame_count: int) -> list[Segment]:
    """Returns the segments, whose tasks are made where they are missing."""
    project, starts = snapshot.project, sorted(posted.segment_regions)
    if not starts:
        _post(project, snapshot.id, posted.regions, posted.score, posted.model_version)
        return []
    segments = segment_tasks(snapshot, list(zip(starts, [*starts[1:], frame_count], strict=True)))
    for prediction in filter(is_ours, snapshot.predictions):
        project.api.call("DELETE", f"/api/predictions/{prediction['id']}/")
    for segment in segments:
        _post(project, segment.task, posted.shown_in(segment), posted.score, posted.model_version)
    return segments


def _post(project: Project, task: int, regions: list[Json], score: float, model_version: str) -> None:
    """Update the prediction in place: Label Studio refuses a submit whose prediction has been deleted."""
    prediction = {"result": regions, "score": score, "model_version": model_version}
    ours = sorted(p["id"] for p in project.predictions(task) if is_ours(p))
    if ours:
        project.api.patch(f"/api/predictions/{ours[-1]}/", prediction)
    else:
        project.api.post("/api/predictions/", prediction | {"task": task})
    # Format 1 left one for each review.
    for old in ours[:-1] if len(ours) > 1 and not project.drafts(task) else ():
        project.api.call("DELETE", f"/api/predictions/{old}/")
