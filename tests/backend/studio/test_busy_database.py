"""Label Studio's SQLite database, while something else writes to it."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from popcat_backend.studio.api import LabelStudio

from popcat.formats.label_configs import polygon_config
from tests.backend.label_studio import DATABASE
from tests.backend.stack import Stack


def keep_busy(database):
    """For about two seconds. Label Studio repeats an import after three."""
    with closing(sqlite3.connect(database, timeout=30, isolation_level=None)) as connection:
        for _ in range(25):
            connection.execute("BEGIN IMMEDIATE")
            time.sleep(0.07)
            connection.execute("ROLLBACK")
            time.sleep(0.01)


def test_an_import_that_label_studio_repeats_keeps_its_predictions(studio, tmp_path):
    api = LabelStudio(Stack(studio, tmp_path).config)
    project = api.create_project("Busy", polygon_config(["part"]))
    data = {"image": "/data/a.jpg", "source_video": "a.mp4", "frame": 1, "tracks": ""}
    (database,) = tmp_path.parent.glob(f"studio[0-9]*/{DATABASE}")
    with ThreadPoolExecutor() as pool:
        pool.submit(keep_busy, database)
        api.import_predicted(project, [(data, {"result": [], "model_version": "popcat-0"})] * 2)
    assert [len(task["predictions"]) for task in api.tasks(project, "id,predictions")] == [1, 1]
