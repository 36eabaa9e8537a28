import json
import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from helpers import python, run

from tritonlab import LabError, material
from tritonlab.course.start_page import write_start_page
from tritonlab.course.workspace import MANIFEST, UPDATES, find_workspace, open_workspace

MODEL = "practice/hello/1/model.py"


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A copy of the course that a test can release changes to."""
    for folder in ("notebooks", "practice"):
        shutil.copytree(material.ROOT / folder, tmp_path / "course" / folder)
    monkeypatch.setattr(material, "ROOT", tmp_path / "course")
    return tmp_path / "course"


@pytest.fixture
def workspace(course, tmp_path):
    return open_workspace(tmp_path / "mes leçons")


def test_holds_lessons_without_outputs_or_answers(course, workspace):
    name = material.lessons()["01"].relative_to(course)
    assert any(cell.get("outputs") for cell in nbformat.read(course / name, 4).cells)
    assert not any(cell.get("outputs") for cell in nbformat.read(workspace / name, 4).cells)
    assert not (workspace / "notebooks/exercises").exists()


def test_lessons_are_saved_as_jupyter_saves_them(workspace):
    for path in sorted(workspace.glob("notebooks/*.ipynb")):
        assert path.read_text() == nbformat.writes(nbformat.read(path, 4)) + "\n"
    assert path.name == [*material.lessons().values()][-1].name


def test_untouched_files_follow_the_course_and_deleted_ones_return(course, workspace):
    (course / MODEL).write_text("better")
    shutil.rmtree(workspace / "practice/shout")
    open_workspace(workspace)
    assert (workspace / MODEL).read_text() == "better"
    assert (workspace / "practice/shout/config.pbtxt").exists()


def test_edits_survive_every_update_and_the_new_version_is_offered_once(course, workspace, capsys):
    (workspace / MODEL).write_text("mine")
    open_workspace(workspace)
    assert not (workspace / UPDATES).exists()
    (course / MODEL).write_text("better")
    for _ in range(2):
        open_workspace(workspace)
    assert (workspace / MODEL).read_text() == "mine"
    assert [path.read_text() for path in workspace.glob(f"{UPDATES}/*/{MODEL}")] == ["better"]
    assert capsys.readouterr().err.count(f"Kept your {MODEL}") == 1


@pytest.mark.parametrize(
    "damage", [b"", b"{", b"[]", b'{"format": 1, "files": 3}', b"\xff", b"[" * 9999], ids=range(6)
)
def test_a_damaged_manifest_loses_nothing(workspace, damage):
    (workspace / MODEL).write_text("mine")
    (workspace / MANIFEST).write_bytes(damage)
    open_workspace(workspace)
    assert (workspace / MODEL).read_text() == "mine"


def test_format_1_opens(course, tmp_path):
    sha256_of_old = "cba06b5736faf67e54b07b561eae94395e774c517a7d910a54369e1263ccfbd4"
    stored = tmp_path / "stored"
    (stored / MODEL).parent.mkdir(parents=True)
    (stored / MODEL).write_text("old")
    (stored / MANIFEST).write_text(json.dumps({"format": 1, "files": {MODEL: sha256_of_old}}))
    assert (open_workspace(stored) / MODEL).read_text() == (course / MODEL).read_text()


def test_a_newer_format_is_refused(workspace):
    (workspace / MANIFEST).write_text('{"format": 2}')
    with pytest.raises(LabError, match="newer tritonlab"):
        open_workspace(workspace)


def test_a_notebook_finds_the_workspace_that_it_is_in(workspace, monkeypatch):
    monkeypatch.delenv("TRITONLAB_WORKSPACE")
    monkeypatch.chdir(workspace / "notebooks")
    assert find_workspace() == workspace


def test_the_course_itself_and_a_file_are_refused(course):
    with pytest.raises(LabError, match="the course itself"):
        open_workspace(course)
    with pytest.raises(LabError, match="set TRITONLAB_WORKSPACE"):
        open_workspace(course / MODEL)


def test_a_repair_by_renaming_lasts_until_its_whole_case_is_deleted(tmp_path):
    case = open_workspace(tmp_path) / "repairs/case-2"
    (case / "shout/v1").rename(case / "shout/1")
    open_workspace(tmp_path)
    assert sorted(path.name for path in (case / "shout").iterdir()) == ["1", "config.pbtxt"]
    shutil.rmtree(case)
    open_workspace(tmp_path)
    assert sorted(path.name for path in (case / "shout").iterdir()) == ["config.pbtxt", "v1"]


def test_an_up_to_date_workspace_opens_on_a_full_disk(tmp_path):
    (open_workspace(tmp_path) / MODEL).write_text("mine")
    code = f"""
        import resource, signal
        from tritonlab.course.workspace import open_workspace
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        open_workspace({str(tmp_path)!r})
    """
    assert run(python(code)).stderr == ""
    (tmp_path / "practice/shout/config.pbtxt").unlink()
    assert "Make room" in run(python(code)).stderr
    assert [path.name for path in (tmp_path / "practice/shout").iterdir()] == ["1"]


def test_every_link_in_a_workspace_leads_to_something_in_it(tmp_path):
    workspace, links = open_workspace(tmp_path), []
    write_start_page(workspace)
    for page in [*workspace.rglob("*.md"), *workspace.glob("notebooks/*.ipynb")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)\s]*\)", page.read_text()):
            links.append(page.parent / target)
    assert len(links) > 100
    assert [link for link in links if not link.exists()] == []


def test_lab_runs_in_a_workspace_as_in_a_checkout(tmp_path):
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    done = run(["./lab", "progress"], cwd=open_workspace(tmp_path), env={"PATH": path})
    assert "You have passed 0 of" in done.stdout, done.stderr
