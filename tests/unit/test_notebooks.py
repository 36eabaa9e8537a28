"""The notebooks and docs: fresh recordings, the usual shape, safe reruns, working links."""

import ast
import json
import re
import runpy
import shutil
from collections import defaultdict

import pytest
from helpers import ROOT

from tritonlab import LabError, material
from tritonlab.authoring import recording
from tritonlab.course.exercises import load_exercises
from tritonlab.weights.environments import LESSON_PACKAGES

LESSONS = material.lessons()


def read(path):
    return json.loads(path.read_bytes())


def sources(path, kind):
    return ["".join(cell["source"]) for cell in read(path)["cells"] if cell["cell_type"] == kind]


def text_of(path, kind):
    return "\n".join(sources(path, kind))


def prose_of(page):
    return text_of(page, "markdown") if page.suffix == ".ipynb" else page.read_text()


def anchors_in(page):
    headings = re.findall("(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def write_one_cell(path, source, outputs):
    cell = {"cell_type": "code", "id": "only", "metadata": {}, "execution_count": None}
    cells = [cell | {"source": source, "outputs": outputs}]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    path.write_text(json.dumps(notebook))


@pytest.mark.parametrize("number", LESSONS)
def test_the_recording_is_fresh(number):
    assert recording.stale_parts(LESSONS[number]) == [], f"run: ./lab run {number} --record"


@pytest.mark.parametrize("number", LESSONS)
def test_it_was_recorded_with_the_python_of_the_lock(number):
    version = re.search(r"- python=(3\.\d+)", (ROOT / "locks/conda.yml").read_text())[1]
    assert f"Python {version}, " in str(read(LESSONS[number])["cells"][2]["outputs"])


def test_the_readme_shows_the_ladder_that_lesson_07_recorded():
    maker = runpy.run_path(ROOT / "docs/make_ladder_plot.py")
    assert maker["PLOT"].read_bytes() == maker["recorded_plot"](), "run docs/make_ladder_plot.py"


@pytest.mark.parametrize("number", ["20", "21"])
def test_the_shipping_lessons_were_recorded_with_an_engine_and_a_cluster(number):
    outputs = str([cell.get("outputs") for cell in read(LESSONS[number])["cells"]])
    assert "$ docker build" in outputs and "Skipped" not in outputs


def test_lesson_13_was_recorded_with_promtool():
    assert "Skipped" not in str([cell.get("outputs") for cell in read(LESSONS["13"])["cells"]])


@pytest.mark.parametrize("number", LESSONS)
def test_has_the_shape_of_a_lesson(number):
    prose, code = text_of(LESSONS[number], "markdown"), text_of(LESSONS[number], "code")
    for part in (f"# {number} · ", "**Predict:**", "![", "## Key points", "**Next:**"):
        assert part in prose
    without_us = prose.split("\n## Without tritonlab\n")[1].split("\n## ")[0]
    assert "```" in without_us and "](https://github.com/triton-inference-server/" in without_us
    assert f"\n| {number} | " in (ROOT / "docs/instructor.md").read_text()
    checked = re.findall(r'lab\.check\("(.*?)"', code)
    assert checked == list(load_exercises(number))
    assert 2 <= len(checked) == prose.count("### Exercise") <= (12 if number == "14" else 4)
    assert not re.search(r"localhost|127\.0\.0\.1", code)


DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
SCOPES = (*DEFINITIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def global_names(node, local=frozenset()):
    """Yields ("binds", name) and ("reads", name), in the order in which they happen."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name(id=name, ctx=context) if name not in local:
            yield "reads" if isinstance(context, ast.Load) else "binds", name
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) if name not in local:
            yield "binds", name
        case ast.alias(name=name, asname=other):
            yield "binds", other or name
        case ast.Assign():
            children = [node.value, *node.targets]
        case ast.AugAssign(target=ast.Name(id=name)) if name not in local:
            yield "reads", name
    if isinstance(node, SCOPES):
        inside = list(ast.walk(node))
        local |= {n.arg for n in inside if isinstance(n, ast.arg)}
        local |= {n.id for n in inside if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
    for child in children:
        yield from global_names(child, local)


def calls_lab(node, *methods):
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="lab"), attr=method)):
            return method in methods
    return False


def arguments(call):
    return ", ".join(map(ast.unparse, call.args))


def rerun_hazards(cells):
    """What one cell keeps for later, and running another cell again would take from it."""
    trees = [ast.parse(cell) for cell in cells]
    meanings, kept, makers = defaultdict(dict), set(), defaultdict(list)
    for number, tree in enumerate(trees):
        bound = set()
        for statement in tree.body:
            names = list(global_names(statement))
            # With no variable in it, the same statement means the same in any cell.
            constant = {name for act, name in names if act == "reads"} <= {"lab"}
            for act, name in names:
                if act == "binds":
                    bound.add(name)
                    imported = isinstance(statement, ast.Import | ast.ImportFrom)
                    meaning = "import" if imported else ast.dump(statement) if constant else number
                    meanings[name][number] = meaning
                    if isinstance(statement, ast.Assign):
                        makers[name].append(statement.value)
                elif name not in bound or isinstance(statement, DEFINITIONS):  # called later
                    kept.add(name)

    copies, unloaded = defaultdict(set), set()
    for tree in trees:
        calls = [n for n in ast.walk(tree) if calls_lab(n, "scratch", "serve", "load", "unload")]
        last = {}
        for call in sorted(calls, key=lambda call: call.lineno):
            if calls_lab(call, "scratch"):
                copies[folder_of(call)].add(ast.unparse(call))
            else:
                last[arguments(call)] = call.func.attr
        unloaded |= {model for model, method in last.items() if method == "unload"}

    hazards = set()
    for name in kept:
        if len(set(meanings[name].values())) > 1:
            hazards.add(f"{name} means different things in two cells: rename one")
        for value in makers[name]:
            if calls_lab(value, "scratch") and len(copies[folder_of(value)]) > 1:
                hazards.add(f"{name} shares its folder with another copy: give one a name=")
            if calls_lab(value, "serve", "load") and arguments(value) in unloaded:
                hazards.add(f"{name} gets unloaded: load it in each cell that uses it")
    return sorted(hazards)


def folder_of(scratch):
    named = [keyword.value for keyword in scratch.keywords if keyword.arg == "name"]
    return ast.unparse([*named, *scratch.args][0])


@pytest.mark.parametrize("number", LESSONS)
def test_an_earlier_cell_can_be_run_again(number):
    assert rerun_hazards(sources(LESSONS[number], "code")) == []


@pytest.mark.parametrize(
    ("cells", "hazard"),
    [
        (["a = 1", "a = 2", "print(a)"], "a means"),
        (["for a in 'xy': pass", "a = 2", "def f(): return a"], "a means"),
        (["a = lab.load(s.name)", "a = lab.load(s.name)", "a"], "a means"),
        (["a = lab.scratch('m')", "b = lab.scratch('m', 'c')", "b"], "b shares"),
        (["a = lab.serve('m')", "use(a); lab.unload('m')"], "a gets"),
        (["a = 1; print(a)", "a = 2; print(a)", "[a for a in 'xy']", "def f(a): return a"], ""),
        (["a = lab.serve('m')", "a = lab.serve('m')", "a"], ""),
        (["a = lab.scratch('m', name='n')", "b = lab.scratch('m', 'c')", "a, b"], ""),
        (["a = lab.serve('m')", "a = lab.serve('m'); use(a); lab.unload('m')"], ""),
    ],
)
def test_which_cells_count_as_a_hazard(cells, hazard):
    assert ", ".join(" ".join(found.split()[:2]) for found in rerun_hazards(cells)) == hazard


def test_fetch_packs_what_lesson_02_packs():
    arguments = ", ".join(f'"{package}"' for package in LESSON_PACKAGES)
    assert f"pack_environment({arguments})" in text_of(LESSONS["02"], "code")


@pytest.mark.parametrize(
    "page",
    [*LESSONS.values(), *ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / material.START_PAGE],
    ids=lambda page: page.name,
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", re.sub("`.*?`", "", prose_of(page)))
    assert [path for path, _ in links if not (page.parent / path).exists()] == []
    parts = [(page.parent / (path or page.name), part) for path, part in links if part]
    assert [(path.name, part) for path, part in parts if part not in anchors_in(path)] == []


def test_a_change_to_code_or_to_a_shown_part_makes_a_recording_stale(tmp_path):
    for folder in ("model_repository", "practice", "data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    model = tmp_path / "model_repository/t5-translate/1/model.py"

    model.write_text(model.read_text().replace("def find_weights", "def unshown"))
    assert recording.stale_parts(LESSONS["02"], tmp_path) == []
    model.write_text(model.read_text().replace("except ValueError", "except KeyError"))
    assert recording.stale_parts(LESSONS["02"], tmp_path) == [str(model.relative_to(tmp_path))]

    notebook = read(LESSONS["02"])
    notebook["cells"][0]["source"].append(" Prose may change freely.")
    (tmp_path / "prose.ipynb").write_text(json.dumps(notebook))
    assert recording.stale_parts(tmp_path / "prose.ipynb") == []
    notebook["cells"][1]["source"].append("\n1 + 1")
    (tmp_path / "code.ipynb").write_text(json.dumps(notebook))
    assert recording.stale_parts(tmp_path / "code.ipynb") == ["its code"]


def test_showing_a_file_that_the_lesson_wrote_does_not_make_it_stale(tmp_path):
    shows = [{"path": "results/made.json", "symbol": None}]
    output = {
        "output_type": "display_data",
        "data": {},
        "metadata": {"tritonlab": {"shows": shows}},
    }
    lesson = tmp_path / "lesson.ipynb"
    write_one_cell(lesson, "show()", [output])
    recording.record(lesson, lesson)
    assert recording.stale_parts(lesson) == []


def test_recording_drops_progress_bars_and_refuses_machine_paths(tmp_path):
    lesson, executed = tmp_path / "lesson.ipynb", tmp_path / "executed.ipynb"

    def record(**streams):
        outputs = [{"output_type": "stream", "name": n, "text": t} for n, t in streams.items()]
        write_one_cell(lesson, "work()", [])
        write_one_cell(executed, "work()", outputs)
        recording.record(lesson, executed)
        return ["".join(output["text"]) for output in read(lesson)["cells"][0]["outputs"]]

    assert record(stderr="\r50%|##  |", stdout="done") == ["done"]
    with pytest.raises(LabError, match="a path of this machine"):
        record(stdout=f"saved {ROOT}/x")
