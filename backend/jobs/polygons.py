"""Make a video's polygon tasks follow its newest result."""

from popcat_backend.jobs.context import JobContext, JobProgress
from popcat_backend.review.prediction import in_config_labels
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.records import PostedPolygons
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.polygon_project import PolygonTasks, polygon_frames, polygon_project_of


def refresh_polygons(job: JobContext) -> None:
    project = job.project
    if (polygon_project := polygon_project_of(project)) is None:
        return
    video = fetch_video(project, project.api.task(project.id, job.work.task))
    tasks = PolygonTasks.read(project, polygon_project, job.work.task, video)
    with TaskSnapshot.locked(project, job.work.task) as snapshot:
        new_frames = polygon_frames(project, len(video)) if snapshot.submits else []
        if (run := snapshot.newest_run()) is None:
            return
        tracks = run.polygons_on([*tasks.by_frame, *new_frames])
    revision = run.folder
    changed = tasks.changes(
        in_config_labels(tracks, project), revision.name, new_frames if tracks.has_polygon.any() else []
    )
    with PostedPolygons.edit(revision) as posted:
        posted.regions, posted.submissions = posted.regions | changed, run.report.submissions
    with JobProgress(job, quiet=True).stage("polygons") as advance:
        tasks.post(changed, advance)
