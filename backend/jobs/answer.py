"""Answer a submit at once: apply it to the saved observations, with no model, and update the prediction."""

from popcat_backend.jobs.context import JobContext
from popcat_backend.jobs.deliver import deliver
from popcat_backend.jobs.sync import plan
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.studio.download import fetch_video


def answer(job: JobContext) -> None:
    with TaskSnapshot.locked(job.project, job.work.task) as snapshot:
        if snapshot.needs_an_answer:
            deliver(job, snapshot, fetch_video(job.project, snapshot.task))
    plan(job, snapshot)
