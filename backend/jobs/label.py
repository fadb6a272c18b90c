"""Look at a video with a model, training one first if people have taught it something, and deliver the result."""

from pathlib import Path

import numpy as np
from popcat_backend.errors import Stopped
from popcat_backend.jobs.context import JobContext, JobProgress
from popcat_backend.jobs.deliver import deliver
from popcat_backend.jobs.sync import plan
from popcat_backend.review.record import updated_record
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.records import TaskState
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.settings import offered

from popcat.errors import InputError
from popcat.interface.corrections import Corrections
from popcat.interface.runs import REPORT, Run, is_no_worse, read_run
from popcat.interface.training import Job, Model, load_model


def label(job: JobContext) -> None:
    project = job.project
    video = fetch_video(project, project.api.task(project.id, job.work.task))
    with TaskSnapshot.locked(project, job.work.task) as snapshot:
        state, folder = snapshot.state, snapshot.folder
        key = job.key = state.wanted
        if key is None:
            raise Stopped("the task has changed since the job was queued")
        earlier = snapshot.newest_run()
        corrections, ledger = updated_record(snapshot, video, earlier)
        own_model = _own_model(snapshot, earlier, corrections)
    if (refusal := ledger.last_refusal()) and not earlier and not corrections.submissions:
        raise InputError(refusal[1])

    def still_wanted() -> None:
        if TaskState.read(folder.path).wanted != key:
            raise Stopped("a newer submit has replaced it")

    # Behind a result that is in use, the status goes on describing that result.
    progress = JobProgress(job, still_wanted, quiet=bool(state.delivered))
    folder.clear_work(keep=[key])
    pipeline = Job(video, project.settings.for_pipeline(project.config), progress, corrections, earlier)
    learnt = _run_pipeline(snapshot, pipeline, own_model, *folder.work_places(key))
    # A seed that has changed, or new settings, replace the result. Anything else has to earn its place.
    replaces = state.setup != snapshot.setup or (bool(state.lesson) and not corrections.said.seen)

    def if_no_worse(newest: Run | None, record: Corrections) -> Run | None:
        still_wanted()
        if not learnt or not newest or replaces:
            return learnt
        if is_no_worse(learnt.observations(), newest.observations(), record.said):
            return learnt
        job.log.info("the new model agrees less with the corrections, and is not used")
        return None

    with progress.stage("post"), TaskSnapshot.locked(project, snapshot.id) as latest:
        deliver(job, latest, video, if_no_worse)
    with TaskState.edit(folder.path) as after:
        after.lesson = None if after.lesson == state.lesson else after.lesson
        after.setup, after.model, after.asked_model = snapshot.setup, project.model_number, 0
    folder.clear_work()
    progress.record()
    plan(job, latest)


def _own_model(snapshot: TaskSnapshot, earlier: Run | None, corrections: Corrections) -> Model | None:
    """After a review, the model of this video's last run, unless the project has trained a newer one since."""
    is_current = snapshot.state.model == snapshot.project.model_number
    if earlier and corrections.said.seen and snapshot.state.lesson and is_current and earlier.model.is_dir():
        return load_model(earlier.model)
    return None


def _run_pipeline(snapshot: TaskSnapshot, job: Job, own_model: Model | None, out: Path, checkpoint: Path) -> Run | None:
    """None if there is nothing to look with: no drawn box to learn from, no model and no detector."""
    project, state, said = snapshot.project, snapshot.state, job.corrections.said
    if (out / REPORT).exists():
        return read_run(out)
    only_model_is_newer = state.delivered and not state.lesson and state.setup == snapshot.setup
    is_finished = said.is_finished(np.arange(len(job.video))).all()
    if said.boxes.drawn.any() and not only_model_is_newer and not is_finished:
        start = own_model or (load_model(project.model) if project.model else None)
        # With `detector` unset again, training goes back to POPCat's own.
        is_another = start and start.facts.detector and not job.settings.detector
        return job.annotate(out, None if is_another else start, checkpoint)
    if project.model:
        return job.apply(out, project.model)
    if project.settings.pre_annotate:
        detectors = [offered(name, project.config) for name in project.settings.pre_annotate]
        return job.track(out, detectors, project.settings.pre_annotate_classes or project.controls.labels, True)
    return None
