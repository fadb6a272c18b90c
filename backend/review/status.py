"""What a task's status says. An open editor never refreshes it, so each text stays true after the next submit."""

import re

from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.records import ProjectState, Segment, Summary, TaskState
from popcat_backend.studio.api import Json

from popcat.interface.configs import GUIDE

WAITING = "waiting for boxes. Draw a box around each object on one frame, submit, and reload to follow the job."
LABELLING = "labelling starts when this task is first opened. Draw nothing yet: reload in a minute."
QUEUED = "queued. Reload to follow the job."
UNPLAYABLE = (
    "Browsers cannot play this file; `popcat-backend convert {project} {task}` replaces it with one that plays."
)
NO_ANSWER = "If this has not changed after you submit and reload, run `popcat-backend doctor`."
NO_TRACKS = "Nothing was found. Draw a box around each object on one frame, submit and reload."
DUPLICATE = "The newest result is the popcat tab, on the right: ⋮, Duplicate Annotation. Correct it, submit, reload."
CORRECT = "Correct it, submit and reload."
MENDING = "Wrong id? Drag its box onto the right object. To join, type an id under Regions."
LEARNING = "Still learning from your fixes."
TO_SEED = "To use its keyframes as seeds instead, tick Re-run and press Update."
MOST_QUESTIONS = 3  # Lines that fit above the video on a laptop.


def show_status(snapshot: TaskSnapshot, more_data: Json | None = None) -> None:
    """Write the status that the stored state calls for, on the task and its segments. A job shows its own progress."""
    state = TaskState.read(snapshot.folder.path)
    if not more_data and state.wanted and not state.delivered:
        return
    summary = Summary.read(snapshot.folder.path)
    for segment, frames in zip(state.segments, summary.segment_frames, strict=False):
        if segment not in snapshot.lost_segments:
            write(snapshot, segment.task, *_of_segment(snapshot, state, summary, segment, frames))
    write(snapshot, snapshot.id, *_of_video(snapshot, state, summary), more_data)


def write(snapshot: TaskSnapshot, task: int, line: str, guide: list[str], more_data: Json | None = None) -> None:
    """`guide` is lines of Markdown that hold no user's text. Without a place for them, the gist joins the line."""
    project = snapshot.project
    if project.controls.shows_guide:
        project.set_status(task, line, (more_data or {}) | {GUIDE: "  \n".join(filter(None, guide))})
    else:
        questions = [text for text in guide if text.startswith("**frame")]
        shorter = [text.replace(MENDING, "") for text in guide if text not in questions[1:]]
        project.set_status(task, " ".join([line, *map(_plain, shorter)]), more_data)


def _plain(markdown: str) -> str:
    return re.sub(r"\[(.*?)\]\(.*?\)", r"\1", markdown).replace("**", "")


def _of_video(snapshot: TaskSnapshot, state: TaskState, summary: Summary) -> tuple[str, list[str]]:
    project, reading = snapshot.project, " ".join(summary.reading)
    if state.refusal and state.refusal_is_latest:
        return f"failed: {state.refusal}", ["Nothing in that submit was applied. Mend it, press Update and reload."]
    refused = f" An earlier submit is not in use: {state.refusal}" if state.refusal else ""
    if state.done and not state.delivered:
        return "done. It was labelled in full, and is exported and learnt from as drawn.", [
            TO_SEED * bool(project.controls.review)
        ]
    if not state.plays_in_browser and not state.delivered:
        return UNPLAYABLE.format(project=project.id, task=snapshot.id), []
    if not state.delivered:
        can_predict = project.model or project.settings.pre_annotate
        return LABELLING if can_predict else WAITING, [NO_ANSWER]
    if state.done:
        return f"done. {reading}{refused}", [_links(snapshot, state)]
    line = f"ready: {summary.tracks} tracks. {reading} {_learning(state)}{refused}"
    if state.segments:
        return line, [
            *_doubts(summary, []),
            f"It is reviewed in segments: {len(summary.finished_segments)} of {len(state.segments)} are done.",
            _links(snapshot, state),
        ]
    steps = _next_step(snapshot, None) if summary.tracks else NO_TRACKS
    hint = MENDING if summary.tracks and not reading else ""
    return line, [*_doubts(summary, summary.questions), steps, f"{hint} {_links(snapshot, state)}".strip()]


def _of_segment(
    snapshot: TaskSnapshot, state: TaskState, summary: Summary, segment: Segment, frames: tuple[int, int]
) -> tuple[str, list[str]]:
    first, last = frames
    latest = snapshot.submits[-1].segment if snapshot.submits else None
    if state.refusal and state.refusal_is_latest and latest == segment:
        return _of_video(snapshot, state, summary)
    where = f"frames {first} to {last} of task {snapshot.id}. {' '.join(summary.reading) * (latest == segment)}"
    if segment.task in summary.finished_segments:
        return f"done: {where}", [_links(snapshot, state)]
    asked = _doubts(summary, [question for question in summary.questions if first <= question[0] <= last])
    steps = f"Go to frame {first}. {_next_step(snapshot, segment)}"
    return f"ready: {where} {_learning(state)}", [*asked, steps, _links(snapshot, state)]


def _learning(state: TaskState) -> str:
    if not state.wanted:
        return ""
    return f"Learning failed: {state.failure}" if state.failed == state.wanted else LEARNING


def _doubts(summary: Summary, questions: list[tuple[int, str]]) -> list[str]:
    """The first warning takes the place of a question. With no tracks, the next step says the same."""
    warnings = [f"**Warning:** {warning}" for warning in summary.warnings[:1] if summary.tracks]
    return [*warnings, *(f"**frame {number}:** {reason}." for number, reason in questions)][:MOST_QUESTIONS]


def _next_step(snapshot: TaskSnapshot, segment: Segment | None) -> str:
    """The editor opens on a copy of the prediction only while the task has no annotation."""
    has_annotation = any(submit.segment == segment for submit in snapshot.submits)
    return DUPLICATE if has_annotation else CORRECT


def _links(snapshot: TaskSnapshot, state: TaskState) -> str:
    project = snapshot.project
    root, polygons = project.api.public_url(project.id), ProjectState.read(project.folder.path).companion
    links = [f"[task {s.task}]({root}/projects/{project.id}/data?task={s.task})" for s in state.segments]
    parts = [f"Segments: {', '.join(links)}." if links else ""]
    parts += [f"Polygons: [project {polygons}]({root}/projects/{polygons}/data)." if polygons else ""]
    return " ".join(filter(None, parts))
