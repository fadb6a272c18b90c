"""Headers read in ranges, downloads that resume, and the cache."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import av
import pytest
from popcat_backend.errors import DownloadFailed
from popcat_backend.studio import remote
from popcat_backend.studio.cache import trim_cache
from popcat_backend.studio.download import fetch_video, video_header

from popcat.errors import InputError
from popcat.video.rate import rate_of
from tests.backend.servers import serving
from tests.backend.studio.stand_ins import File, stand_in_project, task
from tests.clips import numbered_video

UPLOAD, STORED = task("/data/upload/3/a.mp4"), task("s3://belts/a.mp4")


@pytest.fixture(scope="module")
def content(clip):
    return clip.path.read_bytes()


@pytest.fixture(scope="module")
def index_last(tmp_path_factory):
    """An MP4 as cameras write it, with its index at the end, here behind 4 MB of padding."""
    whole = numbered_video(tmp_path_factory.mktemp("camera") / "a.mp4").read_bytes()
    index = whole.rindex(b"moov") - 4
    assert index > whole.index(b"mdat")
    return whole[:index] + (2**22).to_bytes(4, "big") + b"free".ljust(2**22 - 4, b"\0") + whole[index:]


def test_a_header_is_read_without_downloading_the_video(index_last, tmp_path):
    file = File(index_last)
    with stand_in_project(tmp_path, file) as (project, _):
        header = video_header(project, STORED)
        assert len(file.sent) == 2 and sum(length for _, length in file.sent) < len(index_last) / 4
        assert not list(tmp_path.rglob("*.mp4"))
        assert header.plays_in_browser and header.rate == rate_of(fetch_video(project, STORED))


def test_a_server_without_ranges_is_downloaded_from_only_if_the_index_is_last(content, index_last, tmp_path):
    for served, copies in ((content + b"\0\0\0\0free" + bytes(2**20), 0), (index_last, 1)):
        with stand_in_project(tmp_path, File(served, ranges=False)) as (project, _):
            assert video_header(project, STORED).plays_in_browser
        assert len(list(tmp_path.rglob("*.mp4"))) == copies


def test_a_recording_that_states_no_rate_is_downloaded_to_measure_one(tmp_path):
    with av.open(tmp_path / "recorded.webm", "w") as container:
        stream = container.add_stream("libvpx", 1000, width=32, height=32)
        for millisecond in (0, 97, 203, 298, 401, 500):
            frame = av.VideoFrame(32, 32)
            frame.pts = millisecond
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with stand_in_project(tmp_path, File((tmp_path / "recorded.webm").read_bytes())) as (project, _):
        assert video_header(project, STORED).rate == rate_of(fetch_video(project, STORED)) < 1000


def test_a_server_that_fails_within_the_header_is_not_taken_for_a_damaged_file(index_last, tmp_path):
    with stand_in_project(tmp_path, File(index_last, requests=1)) as (project, _), pytest.raises(DownloadFailed):
        video_header(project, STORED)


def test_a_remote_file_reads_like_a_local_one(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "FIRST_PIECE", 64)
    chance = random.Random(0)
    content = chance.randbytes(5000)
    with (
        stand_in_project(tmp_path, File(content, cut=300)) as (project, _),
        remote.RemoteFile(remote.RemoteVideo(project, STORED)) as file,
    ):
        for _ in range(40):
            start = file.seek(chance.randint(-5000, 50), os.SEEK_END)
            read = file.read(chance.randint(1, 500))
            assert read == content[start : start + len(read)] and bool(read) == (start < 5000)
        file.seek(0)
        assert file.read() == content


def test_a_cached_upload_needs_no_request_and_a_stored_file_no_byte(content, tmp_path):
    file = File(content)
    with stand_in_project(tmp_path, file) as (project, requests):
        fetch_video(project, UPLOAD)
        assert [request.path for request in requests] == ["/api/projects/3/", "/data/upload/3/a.mp4"]
        assert len(fetch_video(project, UPLOAD)) == 45 and len(requests) == 2
        for _ in range(2):
            fetch_video(project, STORED)
    assert file.sent == [(0, len(content)), (0, len(content)), (0, 0)]


@pytest.mark.parametrize("etags", [('"1"', '"2"'), (None, None)])
def test_a_replaced_file_is_fetched_again_and_the_old_one_stays_readable(content, index_last, tmp_path, etags):
    file = File(content, etag=etags[0])
    with stand_in_project(tmp_path, file) as (project, _):
        old = fetch_video(project, STORED)
        file.content, file.etag = index_last, etags[1]
        assert fetch_video(project, STORED).path.read_bytes() == index_last and old.path.read_bytes() == content


def test_a_download_resumes_after_each_cut_and_across_tries(content, tmp_path):
    file = File(content, cut=len(content) // 5, requests=2)
    with stand_in_project(tmp_path, file) as (project, _):
        with pytest.raises(DownloadFailed, match="503"):
            fetch_video(project, STORED)
        file.requests = None
        assert fetch_video(project, STORED).path.read_bytes() == content
    assert sum(length for _, length in file.sent) == len(content)


@pytest.mark.parametrize("change", ["same size", "shorter", "no ranges"])
def test_parts_of_two_files_are_never_joined(content, tmp_path, change):
    before = bytes(len(content) * (4 if change == "shorter" else 1))
    file = File(before, cut=len(before) // 2, requests=1)
    with stand_in_project(tmp_path, file) as (project, _):
        with pytest.raises(DownloadFailed):
            fetch_video(project, STORED)
        file.__init__(content, etag='"2"', ranges=change != "no ranges")
        assert fetch_video(project, STORED).path.read_bytes() == content


def test_jobs_that_want_one_video_download_it_once(content, tmp_path):
    file = File(content, cut=len(content) // 3)
    with stand_in_project(tmp_path, file) as (project, _), ThreadPoolExecutor(3) as pool:
        videos = list(pool.map(lambda _: fetch_video(project, UPLOAD), range(3)))
    assert {video.path.read_bytes() for video in videos} == {content}
    assert sum(length for _, length in file.sent) == len(content)


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        ((200, {"Content-Length": 10**12}, b""), InputError, "larger than 20 GB"),
        ((200, {"Content-Length": 1000}, b"short"), DownloadFailed, "broke off"),
        ((424, {}, b""), DownloadFailed, "424"),
        ((503, {}, b""), DownloadFailed, "503"),
        ((404, {}, b""), InputError, "404"),
        ((416, {}, b""), InputError, "empty"),
    ],
)
@pytest.mark.parametrize("through_label_studio", [True, False])
def test_a_failed_download_names_the_cause_and_hides_the_signature(
    tmp_path, answer, error, message, through_label_studio
):
    with (
        serving(lambda _: answer) as (port, _),
        stand_in_project(tmp_path, lambda _: answer, allowed_hosts="127.0.0.1") as (project, requests),
        pytest.raises(error, match=message) as raised,
    ):
        root = "/data" if through_label_studio else f"http://127.0.0.1:{port}"
        fetch_video(project, task(f"{root}/a.mp4?signature=hush"))
    assert "hush" not in str(raised.value) and not list(tmp_path.rglob("*.mp4")) and len(requests) <= 4


def test_a_video_is_evicted_only_once_nobody_uses_it(content, tmp_path):
    with stand_in_project(tmp_path, File(content), cache_gb=1.5 * len(content) / 2**30) as (project, _):
        videos = [fetch_video(project, task(f"/data/upload/3/{name}.mp4")) for name in "abc"]
        for path in tmp_path.rglob("*"):
            os.utime(path, (1, 1))
        del videos[1]
        fetch_video(project, task("/data/upload/3/d.mp4"))
    assert sorted(path.stem for path in tmp_path.rglob("*.mp4")) == ["a", "c", "d"]


def test_the_cache_drops_the_oldest_videos_that_no_living_process_holds(tmp_path):
    script = "import pathlib, sys; from popcat_backend.studio.cache import hold; "
    script += "held = hold(pathlib.Path(sys.argv[1])); print(flush=True); input()"
    command = [sys.executable, "-c", script, tmp_path / "held"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        for used, name in enumerate(("held", "old", "new")):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / "a.mp4").write_bytes(bytes(100))
            os.utime(tmp_path / name, (used, used))
        trim_cache(tmp_path, 200)
        assert {path.parent.name for path in tmp_path.rglob("*.mp4")} == {"held", "new"}
        job.kill()
    trim_cache(tmp_path, 100)
    assert {path.parent.name for path in tmp_path.rglob("*.mp4")} == {"new"}
