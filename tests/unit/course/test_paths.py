"""The paths: the lessons, the start page, the README and the instructor's plans agree on them."""

import json
import re
import runpy

import pytest
from helpers import ROOT

from tritonlab import material
from tritonlab.course.exercises import load_exercises
from tritonlab.course.paths import load_paths
from tritonlab.course.progress import FILE, record_progress
from tritonlab.course.start_page import write_start_page
from tritonlab.course.workspace import open_workspace

PATHS = load_paths()
LESSONS = {each.number: each for path in PATHS for each in path.lessons + path.optional}


def line_with(label, number):
    """From the label to the end of its cell."""
    cells = json.loads(material.lessons()[number].read_bytes())["cells"]
    (found,) = (text for cell in cells if label in (text := "".join(cell["source"])))
    return found.partition(label)[2]


def lessons_linked_in(text):
    return set(re.findall(r"\]\((\d\d)_\w+\.ipynb", text))


def test_every_lesson_is_on_a_path():
    assert sorted(LESSONS) == list(material.lessons())


def test_a_lesson_comes_after_what_it_needs():
    core = [lesson.number for lesson in PATHS[0].lessons]
    from_elsewhere = []
    for path in PATHS:
        done = set() if path is PATHS[0] else set(core)
        for lesson in path.lessons + path.optional:
            from_elsewhere += [(lesson.number, need) for need in lesson.needs if need not in done]
            done.add(lesson.number)
    assert from_elsewhere == [("12", "11")]  # its path says so


@pytest.mark.parametrize("number", material.lessons())
def test_a_lesson_names_its_paths_its_needs_its_time_and_what_comes_next(number):
    lesson = LESSONS[number]
    assert lesson.exercises == list(load_exercises(number))
    on = [path.name for path in PATHS if lesson in path.lessons + path.optional]
    assert re.findall(r"\[(.*?)\]\(00_start", line_with("**Path:**", number).split("\n")[0]) == on
    assert lessons_linked_in(line_with("**Needs:**", number).split("\n")[0]) == set(lesson.needs)
    assert line_with("**Time:**", number).startswith(f" about {lesson.minutes} minutes")

    following = {
        later.number
        for path in PATHS
        for earlier, later in zip(path.lessons, path.lessons[1:], strict=False)
        if earlier == lesson
    }
    if lesson == PATHS[0].lessons[-1]:
        following = {path.lessons[0].number for path in PATHS[1:]}
    closing = line_with("**Next:**", number)
    assert following <= lessons_linked_in(closing)
    assert following or "(00_start_here.md" in closing


@pytest.mark.parametrize("page", ["README.md", "docs/instructor.md"])
def test_the_manual_follows_the_paths(page):
    text = (ROOT / page).read_text()
    for path in PATHS:
        rows = [line for line in text.split("\n") if line.startswith("|") and path.name in line]
        numbers = [lesson.number for lesson in path.lessons]
        assert any(re.search(".*".join(numbers), row) for row in rows), path.name


def test_the_start_page_and_the_map_are_fresh():
    for name, content in runpy.run_path(ROOT / "docs/make_start_page.py")["files"]().items():
        assert (ROOT / name).read_text() == content, "run: python docs/make_start_page.py"


def page_after(workspace, **passed):
    for lesson, count in passed.items():
        for name in LESSONS[lesson[1:]].exercises[:count]:
            record_progress(workspace, f"{lesson[1:]}/{name}", passed=True)
    write_start_page(workspace)
    return (workspace / material.START_PAGE).read_text()


def next_in_core(page):
    return re.findall(r"▶ \*\*\[(\d\d)", page.split("## ")[1])


def test_the_learners_page_shows_progress_and_the_next_lesson(tmp_path):
    workspace = open_workspace(tmp_path)
    assert "**Begin with [01 · " in page_after(workspace)
    page = page_after(workspace, _01=1)
    assert ("You have passed 1 of" in page, "| 1/3 |" in page) == (True, True)
    assert next_in_core(page) == ["01"]
    page = page_after(workspace, _01=3)
    assert ("| 3/3 ✓ |" in page, next_in_core(page)) == (True, ["02"])
    assert "Continue with [02 · " in page
    assert next_in_core(page_after(workspace, _04=1)) == ["04"]  # 02 and 03 were skipped
    page = page_after(workspace, _05=9)
    assert ("Choose a path below" in page, next_in_core(page)) == (True, [])


def test_an_edited_page_is_kept_and_a_deleted_one_comes_back(tmp_path):
    workspace = open_workspace(tmp_path)
    file = workspace / material.START_PAGE
    mine = page_after(workspace).replace("# Start here", "# My notes")
    file.write_text(mine)
    assert page_after(workspace, _01=1) == mine
    file.unlink()
    assert "You have passed 1 of" in page_after(workspace)


def test_damaged_progress_leaves_the_page_without_it(tmp_path):
    workspace = open_workspace(tmp_path)
    (workspace / FILE).write_text("{")
    page = page_after(workspace)
    assert ("## Core" in page, "Passed" in page) == (True, False)
