"""The committed notebooks and docs: fresh recordings, the usual shape, working links."""

import re
import shutil

import nbformat
import pytest
from helpers import ROOT

from tritonlab import LabError, material
from tritonlab.authoring import recording
from tritonlab.course.exercises import load_exercises
from tritonlab.weights.environments import LESSON_PACKAGES

LESSONS = material.lessons()


def text_of(path, kind):
    return "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == kind)


@pytest.mark.parametrize("number", LESSONS)
def test_the_recording_is_fresh(number):
    assert recording.stale_parts(LESSONS[number]) == [], f"run: ./lab run {number} --record"


@pytest.mark.parametrize("number", LESSONS)
def test_has_the_shape_of_a_lesson(number):
    prose, code = text_of(LESSONS[number], "markdown"), text_of(LESSONS[number], "code")
    for part in (f"# {number} · ", "**Predict:**", "![", "## Key points", "**Next:**"):
        assert part in prose
    assert f"\n| {number} | " in (ROOT / "docs/instructor.md").read_text()
    checked = re.findall(r'lab\.check\("(.*?)"', code)
    assert checked == list(load_exercises(number))
    assert 2 <= len(checked) == prose.count("### Exercise") <= (12 if number == "14" else 4)
    assert not re.search(r"localhost|127\.0\.0\.1", code)


def test_fetch_packs_what_lesson_02_packs():
    arguments = ", ".join(f'"{package}"' for package in LESSON_PACKAGES)
    assert f"pack_environment({arguments})" in text_of(LESSONS["02"], "code")


@pytest.mark.parametrize(
    "page",
    [*LESSONS.values(), *ROOT.glob("*.md"), *ROOT.glob("docs/*.md")],
    ids=lambda page: page.name,
)
def test_links_lead_somewhere(page):
    text = text_of(page, "markdown") if page.suffix == ".ipynb" else page.read_text()
    links = re.findall(r"\]\((?!https?:)([^)#]+)", re.sub("`.*?`", "", text))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_a_change_to_code_or_to_a_shown_part_makes_a_recording_stale(tmp_path):
    for folder in ("model_repository", "practice", "data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    model = tmp_path / "model_repository/t5-translate/1/model.py"

    model.write_text(model.read_text().replace("def find_weights", "def unshown"))
    assert recording.stale_parts(LESSONS["02"], tmp_path) == []
    model.write_text(model.read_text().replace("except ValueError", "except KeyError"))
    assert recording.stale_parts(LESSONS["02"], tmp_path) == [str(model.relative_to(tmp_path))]

    notebook = nbformat.read(LESSONS["02"], 4)
    notebook.cells[0].source += " Prose may change freely."
    nbformat.write(notebook, tmp_path / "prose.ipynb")
    assert recording.stale_parts(tmp_path / "prose.ipynb") == []
    notebook.cells[1].source += "\n1 + 1"
    nbformat.write(notebook, tmp_path / "code.ipynb")
    assert recording.stale_parts(tmp_path / "code.ipynb") == ["its code"]


def test_showing_a_file_that_the_lesson_wrote_does_not_make_it_stale(tmp_path):
    shows = [{"path": "results/made.json", "symbol": None}]
    output = nbformat.v4.new_output("display_data", metadata={"tritonlab": {"shows": shows}})
    lesson = tmp_path / "lesson.ipynb"
    cell = nbformat.v4.new_code_cell("show()", outputs=[output])
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), lesson)
    recording.record(lesson, lesson)
    assert recording.stale_parts(lesson) == []


def test_recording_drops_progress_bars_and_refuses_machine_paths(tmp_path):
    lesson, executed = tmp_path / "lesson.ipynb", tmp_path / "executed.ipynb"

    def record(**streams):
        outputs = [nbformat.v4.new_output("stream", name=n, text=t) for n, t in streams.items()]
        for path, stored in ((lesson, []), (executed, outputs)):
            cell = nbformat.v4.new_code_cell("work()", outputs=stored)
            nbformat.write(nbformat.v4.new_notebook(cells=[cell]), path)
        recording.record(lesson, executed)
        return [output.text for output in nbformat.read(lesson, 4).cells[0].outputs]

    assert record(stderr="\r50%|##  |", stdout="done") == ["done"]
    with pytest.raises(LabError, match="a path of this machine"):
        record(stdout=f"saved {ROOT}/x")
