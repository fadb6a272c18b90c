"""How a long prediction behaves in Label Studio: posting it, opening it in the editor, and playing it."""

import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from popcat_backend.commands.demo import local_project, password_of
from popcat_backend.commands.local_label_studio import PROGRAM
from popcat_backend.studio.polygon_project import PolygonTasks, ensure_polygon_project, polygon_frames

import popcat
from benchmarks.browser import logged_in, open_task
from benchmarks.running import print_header, print_row
from popcat.formats import label_studio
from popcat.formats.video_regions import Player, rate_of
from popcat.progress import unwatched

SETTLING_SECONDS = 1  # That `open_task` waits at its end.
_PLAY = """async () => {
    const video = Htx.annotationStore.selected.names.get("video"), start = performance.now(), seen = new Set();
    video.ref.current.play();
    while (performance.now() - start < 5000) seen.add(await new Promise(requestAnimationFrame) && video.frame);
    return 1000 * seen.size / (performance.now() - start);
}"""


def in_the_editor(folder: Path, track_counts: list[int]) -> None:
    """The run's first tracks, for each of these counts, as the prediction of a task with the whole video."""
    run = popcat.read_run(folder)
    video, ids = run.open_video(), np.unique(run.tracks.ids)
    with ExitStack() as stack:
        project = local_project(stack, PROGRAM, run.tracks.class_names)
        api, controls = project.api, project.controls
        address = api.host_files(project.id, [(video.path.name, video.path.read_bytes())])[0]
        data = {controls.video_key: address, str(controls.rate_key): rate_of(video)}
        password = password_of(project)
        page = stack.enter_context(logged_in(api.url, password))
        print_header("Tracks", "Keyframes", "Post, s", "Open, s", "Frames shown a second")
        for count in track_counts:
            task = api.post("/api/tasks/", {"project": project.id, "data": data})["id"]
            start, tracks = time.perf_counter(), run.tracks[np.isin(run.tracks.ids, ids[:count])]
            regions = label_studio.regions(tracks, Player(video, controls.rate(data)), controls.names)
            api.post("/api/predictions/", {"task": task, "result": regions, "model_version": "popcat-0"})
            posted = time.perf_counter()
            open_task(page, api.url, project.id, task)
            regions = label_studio.box_regions(regions)
            page.wait_for_function(f"Htx.annotationStore.selected.regions.length == {len(regions)}")
            opening = time.perf_counter() - posted - SETTLING_SECONDS
            keyframes = sum(len(region["value"]["sequence"]) for region in regions)
            print_row([len(regions), keyframes, posted - start, opening, float(page.evaluate(_PLAY))])
        page.goto("about:blank")
        start = time.perf_counter()
        polygons = PolygonTasks.read(project, ensure_polygon_project(project), task, video)
        polygons.post(polygons.changes(tracks, "0" * 16, polygon_frames(project, len(video))), unwatched)
        print(f"\nPolygon tasks: {time.perf_counter() - start:.1f} s.")
