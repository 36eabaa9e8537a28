"""Lesson 05's model from an empty folder: each likely mistake gets a verdict that names it."""

import contextlib
import shutil

import pytest

from tritonlab.course import Lesson
from tritonlab.course.exercises import Edit, load_exercises

pytestmark = pytest.mark.lessons

ANSWER = load_exercises("05")["initials"].answer
CODE, CONFIG = "1/model.py", "config.pbtxt"
MISTAKES = [
    (CONFIG, "input [", "# input [", "one input, named FULL_NAME"),
    (CONFIG, '"INITIALS"', '"initials"', "one output, named INITIALS"),
    (CONFIG, 'S", data_type: TYPE_STRING', 'S", data_type: TYPE_UINT8', "text is TYPE_STRING"),
    (CONFIG, "[ 1 ] } ]\noutput", "[ -1, 1 ] } ]\noutput", "the shape of one row"),
    (CONFIG, "max_batch_size: 8", "", "Set it to 8"),
    (CONFIG, "dynamic_batching", "# dynamic_batching", "merges no requests"),
    (CONFIG, "50000", "50", "waits up to 0.05 ms"),
    (CODE, "class TritonPythonModel", "class Initials", "TritonPythonModel"),
    (CODE, "def execute", "def run", "needs the method"),
    (CODE, "(self, requests)", "(requests)", "Check the arguments"),
    (CODE, 'request, "FULL_NAME"', 'request, "INPUT_TEXT"', "for the tensor FULL_NAME"),
    (CODE, 'Tensor("INITIALS"', 'Tensor("OUTPUT"', "has no INITIALS"),
    (CODE, "rows.flat", "rows", "two axes"),
    (CODE, "rows.flat", "rows[0]", "answer every row"),
    (CODE, ".reshape(-1, 1)", "", "with the shape [1]"),
    (CODE, 'row.decode("utf-8")', "row", "arrives as bytes"),
    (CODE, 'row.decode("utf-8")', "str(row)", "not with str()"),
    (CODE, "not all(", "not any(", "second row is empty was answered"),
    (CODE, "except ValueError", "except KeyError", "blames the server"),
    (CODE, "(batch), len(batch) +", "(places), len(places) +", "its own rows"),
    (CODE, "in places:", "in places[:1]:", "one response for each request"),
]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("workspace")
    with contextlib.chdir(workspace), contextlib.closing(Lesson("05", workspace=workspace)) as lab:
        yield lab


def verdict_after(edits, lab, capsys):
    folder = lab.workspace / "practice/initials"
    shutil.rmtree(folder, ignore_errors=True)
    for edit in edits:
        edit.apply(folder)
    lab.check("initials")
    return capsys.readouterr().out


@pytest.mark.parametrize(("file", "old", "new", "reason"), MISTAKES)
def test_a_mistake_is_named(lab, capsys, file, old, new, reason):
    verdict = verdict_after([*ANSWER, Edit(file, old, new)], lab, capsys)
    assert "initials: wrong" in verdict
    assert reason in verdict


@pytest.mark.parametrize("file", [CODE, CONFIG])
def test_an_empty_file_is_wrong(lab, capsys, file):
    assert f"{file} is empty" in verdict_after([*ANSWER, Edit(file, "", "")], lab, capsys)


def test_the_answer_passes(lab, capsys):
    assert "initials: passed" in verdict_after(ANSWER, lab, capsys)
