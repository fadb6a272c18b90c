"""Label Studio on PostgreSQL, under a sub-path behind nginx, with a public name that the backend is not told."""

import shutil

import pytest
from popcat_backend.commands.demo import seed_regions
from popcat_backend.studio.api import TooLarge
from popcat_backend.studio.download import fetch_video, video_header
from popcat_backend.studio.polygon_project import polygon_project_of
from popcat_backend.studio.project import Project

from benchmarks.browser import logged_in, open_task
from popcat.formats.video_regions import Player
from tests.backend.stack import Stack, predictions, submit, until, upload
from tests.clips import numbered_video
from tests.deployments.services import SLOW_BYTES_A_SECOND, SUB_PATH, Site


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.start()
        yield site


@pytest.fixture(scope="module", params=["s3", "minio", "disk"])
def deployed(request, team, tmp_path_factory):
    """The backend reaches Label Studio through nginx if uploads are on disk, and otherwise at its own port."""
    with team.label_studio(uploads=request.param) as studio:
        studio.wait()
        url = team.proxy_url if request.param == "disk" else studio.url
        with Stack(studio, tmp_path_factory.mktemp("stack"), scripted=True, LABEL_STUDIO_URL=url) as stack:
            stack.serve()
            yield stack


def label(stack, project, task, clip):
    """From the import to a prediction."""
    stack.wait_for(project, task, "waiting for boxes")
    assert project.api.task(project.id, task)["data"]["fps"] == 30
    submit(project, task, seed_regions(clip.seeds, Player(clip.video, 30), project.controls))
    stack.wait_for(project, task)
    assert len(predictions(project, task)[-1]["result"]) >= len(clip.seeds)


def synced(project, kind, storage):
    """Connect a source storage that holds one video. Returns its task."""
    id_ = project.api.post(f"/api/storages/{kind}/", storage | {"project": project.id})["id"]
    project.api.post(f"/api/storages/{kind}/{id_}/sync", {})
    (task,) = project.api.tasks(project.id, "id,data")
    return task


def test_an_upload_is_labelled_and_its_polygon_pictures_load(team, deployed, clip, request):
    project = deployed.project(segmenter="sam2", polygon_frames=2)
    task = upload(project, clip.path)
    on_disk = request.node.callspec.params["deployed"] == "disk"
    assert project.api.task(project.id, task)["data"]["video"].startswith(f"{SUB_PATH}/data/" if on_disk else "upload/")
    label(deployed, project, task, clip)
    deployed.settle()
    polygons = polygon_project_of(project)
    with logged_in(team.public_url, deployed.studio.password) as page:
        open_task(page, team.public_url, project.id, task)
        assert page.evaluate("[...document.querySelectorAll('video')].some(video => video.videoWidth == 320)")
        open_task(page, team.public_url, polygons, next(project.api.tasks(polygons, "id"))["id"])
        page.wait_for_function("[...document.images].some(image => image.naturalWidth == 320)")


def test_a_converted_video_plays(team, deployed, tmp_path):
    project = deployed.project()
    task = upload(project, numbered_video(tmp_path / "café 1.mp4", codec="mpeg4"))
    deployed.wait_for(project, task, "Browsers cannot play")
    assert deployed.run("convert", project.id, task).returncode == 0
    deployed.wait_for(project, task, "waiting for boxes")
    assert video_header(project, project.api.task(project.id, task)).plays_in_browser
    with logged_in(team.public_url, deployed.studio.password) as page:
        open_task(page, team.public_url, project.id, task)
        assert page.evaluate("[...document.querySelectorAll('video')].some(video => video.videoWidth > 0)")


@pytest.mark.parametrize("source", ["pre-signed", "proxied", "local files"])
def test_a_video_in_a_storage_is_labelled(team, deployed, clip, source):
    project = deployed.project()
    if source == "local files":
        (folder := team.folder / "media" / "belts").mkdir(parents=True, exist_ok=True)
        shutil.copy(clip.path, folder / "café 1.mp4")
        task = synced(project, "localfiles", {"path": str(folder), "use_blob_urls": True})
        assert task["data"]["video"].startswith(team.public_url)
    else:
        team.put("belts", "café 1.mp4", clip.path.read_bytes())
        task = synced(project, "s3", team.storage("belts", presign=source == "pre-signed"))
    label(deployed, project, task["id"], clip)


def test_a_download_outlasts_the_time_limit_of_the_storage_proxy(team, deployed, clip, tmp_path):
    content = (clip.path.read_bytes() + b"\0\0\0\0free").ljust(6 * SLOW_BYTES_A_SECOND, b"\0")
    team.put("slow", "a.mp4", content)
    project = Project(deployed.config.model_copy(update={"data_dir": tmp_path}), deployed.project().id)
    task, log = synced(project, "s3", team.storage("slow", presign=False, slow=True)), team.folder / "studio/log.txt"
    deployed.settle()
    cuts = log.read_text().count("Time limit")
    assert fetch_video(project, task).path.read_bytes() == content
    until(lambda: log.read_text().count("Time limit") > cuts, 5, "Label Studio to say that it cut a response")


@pytest.mark.parametrize("megabytes", [2, 5], ids=["Label Studio's", "nginx's"])
def test_an_upload_limit_is_named(deployed, megabytes):
    project = deployed.project()
    with pytest.raises(TooLarge):
        project.api.host_files(project.id, [("a.mp4", bytes(megabytes * 2**20))])
