"""The command line's own work: its arguments, its help and what it prints."""

import re
from dataclasses import replace
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

import popcat
from popcat.cli import app, bars
from popcat.runs.folder import Question


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), env={"COLUMNS": "80"})


@pytest.fixture
def annotate(clip, tmp_path, monkeypatch):
    """Run `popcat annotate` on a seed file's text, with a stand-in for the job. Gives what the job was passed."""

    def run(seed_text, *options, **report):
        passed, run = {}, clip.as_run(tmp_path / "run")

        def job(_video, seed, _out, _settings, **keywords):
            passed.update(keywords, seed=seed)
            return replace(run, report=run.report.model_copy(update=report | {"review_frames": [9]}))

        monkeypatch.setitem(vars(popcat), "annotate", job)
        (tmp_path / "seed.txt").write_text(seed_text)
        return command("annotate", clip.path, "--seed", tmp_path / "seed.txt", "--out", run.folder, *options), passed

    return run


def test_version():
    assert command("--version").stdout == f"popcat {version('popcat')}\n"


@pytest.mark.parametrize("name", ["", "annotate", "apply", "train", "track", "preview", "count", "export", "actions"])
def test_help_is_whole_at_80_columns(name):
    text = command(*name.split(), "--help").stdout
    assert "Usage" in text and max(map(len, text.splitlines())) <= 80
    assert "…" not in text and not re.search(r"[a-z]\.\.\.", text)
    if name == "annotate":
        assert "--no-positional-filter" in text and "corrects that run" in " ".join(text.split())


@pytest.mark.parametrize(
    ("classes", "labels", "expected"),
    [
        (["", ""], ["egg"], ["egg", "egg"]),
        (["1", "1"], ["egg"], ["egg", "egg"]),
        (["10", "2", "10"], ["egg", "crack"], ["crack", "egg", "crack"]),
        (["crack", "egg"], ["egg", "crack"], ["crack", "egg"]),
        (["1", "2"], ["egg"], "one --label for each class"),
        (["", ""], ["egg", "crack"], "has one class"),
        (["hen"], ["egg"], "names its classes already: hen"),
        (["1", "2"], ["egg", "Egg"], "a name of its own"),
    ],
)
def test_label_names_the_classes_that_have_no_name(annotate, classes, labels, expected):
    text = "".join(f"1,{row + 1},{30 * row},9,20,20,1,{name}\n" for row, name in enumerate(classes))
    done, passed = annotate(text, *(f"--label={label}" for label in labels))
    if isinstance(expected, str):
        assert expected in str(done.exception) and not passed
    else:
        assert [passed["seed"].class_names[index] for index in passed["seed"].classes] == expected


def test_annotate_starts_from_a_model_and_prints_each_question(annotate, tmp_path):
    done, passed = annotate("1,1,9,9,5,5", "--model", tmp_path, questions=[Question(frame=7, reason="4 may be two")])
    assert passed["start"] == tmp_path and done.stdout.splitlines()[1:] == ["frame 7: 4 may be two"]
    assert len(annotate("1,1,9,9,5,5")[0].stdout.splitlines()) == 1


def test_the_score_and_each_warning_are_printed(annotate):
    summary, *rest = annotate("1,1,9,9,5,5", score=0.314, warnings=["One.", "Two."])[0].stdout.splitlines()
    assert "score 0.31," in summary and rest == ["Warning: One.", "Warning: Two."]


@pytest.mark.parametrize("zone", ["100 -5 200 192", "100,0 200,0 200,192 100,192", "100 0 200.0 0 200 192 100 192"])
def test_count_takes_a_zone_as_a_row_of_numbers(clip, tmp_path, zone):
    run = clip.as_run(tmp_path / "run")
    done = command("count", "--zone", *zone.split(), run.folder, "--line", 160, -1, 160, 192, "--out", tmp_path / "out")
    totals = popcat.count(run, line=(160, 0, 160, 192), zone=(100, 0, 200, 192)).totals()
    name = max(totals, key=lambda name: totals[name]["entries"])
    line = "{objects} objects, {right} right, {left} left, {entries} entries, {visits} visits".format(**totals[name])
    assert totals[name]["entries"] and f"{name}: {line}" in done.stdout
    assert (tmp_path / "out" / "crossings.csv").exists()


def test_train_and_export_take_a_folder_of_runs(clip, tmp_path, monkeypatch):
    folders, passed = [clip.as_run(tmp_path / "runs" / name).folder for name in ("2", "10")], []
    monkeypatch.setitem(vars(popcat), "train_model", lambda *arguments, progress: passed.extend(arguments))
    command("train", tmp_path / "runs", "--out", tmp_path / "model", "--steps", 7)
    assert passed == [folders, tmp_path / "model", popcat.Settings(steps=7)]
    command("export", tmp_path / "runs", "--format", "cvat", "--out", tmp_path / "dataset")
    assert len(list((tmp_path / "dataset").glob("*.xml"))) == 2


def test_preview_prints_where_the_page_is(clip, tmp_path):
    done = command("preview", clip.as_run(tmp_path / "run").folder, "--out", tmp_path / "out")
    assert done.stdout.splitlines()[-1] == str(tmp_path / "out" / "index.html")
    assert (tmp_path / "out" / "index.html").read_bytes() == (tmp_path / "run" / "index.html").read_bytes()


def test_a_log_gets_a_plain_line_now_and_then_while_the_job_runs(capsys, monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(bars, "monotonic", lambda: now[0])
    with bars.Bars() as progress:
        with progress.stage("train") as advance:
            for second in range(1, 25):
                now[0] += 1
                advance(second / 25)
            assert capsys.readouterr().err == "train: 0%\ntrain: 40%\ntrain: 80%\n"
        progress.note("[red]:egg:")
    assert capsys.readouterr().err == "train: 100%\n[red]:egg:\n"
