"""`./lab restore` and `./lab progress`."""

import shutil

import pytest
from helpers import tritonlab

from tritonlab import LabError, material
from tritonlab.course.progress import describe_progress, record_progress
from tritonlab.course.restoring import restore
from tritonlab.course.workspace import is_untouched, open_workspace

MODEL, CASE = "practice/shout/1/model.py", "repairs/case-2"
LESSON = "notebooks/01_minimal_python_backend"


@pytest.fixture
def workspace(tmp_path):
    return open_workspace(tmp_path / "mes leçons")


def test_each_ruined_file_is_kept_beside_the_restored_one(workspace):
    for number in (1, 2):
        (workspace / MODEL).write_text(f"try {number}")
        assert f"Yours is now {MODEL}.mine-{number}." in restore(workspace, MODEL)
    assert (workspace / MODEL).read_bytes() == (material.ROOT / MODEL).read_bytes()
    assert [(workspace / f"{MODEL}.mine-{n}").read_text() for n in (1, 2)] == ["try 1", "try 2"]
    assert is_untouched(workspace, "practice/shout")  # so its check says "not attempted" again


def test_a_kept_notebook_still_opens_as_one(workspace):
    (workspace / f"{LESSON}.ipynb").write_text("mine")
    restore(workspace, f"{LESSON}.ipynb")
    assert (workspace / f"{LESSON}.mine-1.ipynb").read_text() == "mine"


def test_a_kept_folder_leaves_the_repository(workspace):
    (workspace / CASE / "shout/v1").rename(workspace / CASE / "shout/one")
    restore(workspace, f"{CASE}/shout/")
    assert [path.name for path in (workspace / CASE).iterdir()] == ["shout"]
    assert is_untouched(workspace, CASE)
    assert (workspace / "replaced" / CASE / "shout.mine-1/one/model.py").exists()


def test_what_was_deleted_returns_and_what_is_unchanged_is_left(workspace):
    shutil.rmtree(workspace / CASE / "shout")
    assert restore(workspace, CASE).startswith(f"Restored {CASE}.")
    (workspace / MODEL).unlink()
    assert restore(workspace, workspace / MODEL).startswith(f"Restored {MODEL}.\n")
    assert "already" in restore(workspace, MODEL)
    assert is_untouched(workspace, "practice") and is_untouched(workspace, "repairs")


def test_a_file_in_place_of_a_folder_stops_nothing(workspace):
    shutil.rmtree(workspace / "practice/shout")
    (workspace / "practice/shout").write_text("mine")
    open_workspace(workspace)
    restore(workspace, "practice/shout")
    assert is_untouched(workspace, "practice")
    assert (workspace / "replaced/practice/shout.mine-1").read_text() == "mine"


@pytest.mark.parametrize("path", ["", ".", "..", "/", "results", "notebooks/exercises", "a\0"])
def test_only_the_courses_own_paths_are_restored(workspace, path):
    with pytest.raises(LabError, match="The course has no file or folder"):
        restore(workspace, path)


@pytest.mark.parametrize(("typed", "meant"), [("price", "price"), ("practice/helo", "hello")])
def test_a_near_miss_suggests_one_model_and_never_a_whole_repository(workspace, typed, meant):
    with pytest.raises(LabError, match=rf"such as practice/{meant}\.$"):
        restore(workspace, typed)


def test_progress_counts_passes_and_lists_the_lessons_that_are_begun(workspace):
    record_progress(workspace, "01/language-of", passed=True)
    record_progress(workspace, "01/count-characters", passed=False)
    record_progress(workspace, "01/no-longer-in-the-course", passed=True)
    lines = [" ".join(line.split()) for line in describe_progress(workspace).splitlines()]
    assert lines[:5] == [
        "01_minimal_python_backend 1 of 3 passed",
        "language-of: passed",
        "count-characters: tried",
        "language-confidence: not attempted",
        "02_transformer_translator 0 of 4 passed",
    ]
    assert lines[-1].startswith("You have passed 1 of ")


def test_the_command_takes_a_path_from_the_current_folder(workspace):
    (workspace / MODEL).write_text("mine")
    place = {"cwd": workspace / "practice/shout", "env": {"TRITONLAB_WORKSPACE": workspace}}
    assert tritonlab("restore", "1/model.py", **place).returncode == 0
    assert is_untouched(workspace, MODEL)
