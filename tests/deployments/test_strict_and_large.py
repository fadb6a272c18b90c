"""A Label Studio that keeps its address check, and an import of 2,000 tasks."""

from popcat_backend.commands.demo import submit_seed

from tests.backend.label_studio import new_label_studio
from tests.backend.stack import Stack, predictions, until

IMPORTED = 2000


def test_with_the_address_check_left_on_the_backend_polls(clip, tmp_path, capsys):
    with (
        new_label_studio(tmp_path / "studio", SSRF_PROTECTION_ENABLED="true") as studio,
        Stack(studio, tmp_path, scripted=True) as stack,
    ):
        stack.serve()
        studio.wait()
        project = stack.project(polygon_frames=2)
        assert "SSRF_PROTECTION_ENABLED=false" in capsys.readouterr().out
        assert project.facts["model_version"] == "POPCat" and not project.api.get("/api/webhooks/", project=project.id)
        stack.settle()
        task = submit_seed(project, clip.path, clip.seeds)
        stack.wait_for(project, task)
        assert len(predictions(project, task)) == 1
        assert "SSRF_PROTECTION_ENABLED=false" in stack.run("doctor").stdout


def test_a_seed_is_labelled_while_a_large_import_still_waits(clip, tmp_path):
    with new_label_studio(tmp_path / "studio") as studio, Stack(studio, tmp_path, scripted=True) as stack:
        stack.serve()
        studio.wait()
        project = stack.project(polygon_frames=0)
        (video,) = project.api.host_files(project.id, [("a.mp4", clip.path.read_bytes())])
        project.api.post(f"/api/projects/{project.id}/import", [{"data": {"video": video}}] * IMPORTED)

        def waiting():
            return sum(queue == "imports" for _, queue in stack.backlog.pending())

        for moment in (lambda: "job=scan started" in stack.logged(), lambda: waiting() > 0.9 * IMPORTED):
            until(moment)
            task = submit_seed(project, clip.path, clip.seeds)
            stack.wait_for(project, task)
            assert stack.started(project, "sync") < 0.2 * IMPORTED
