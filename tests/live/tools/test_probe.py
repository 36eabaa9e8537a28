"""The probe, against faulty and sound models in the real Triton."""

import json
import re
import shutil
import sys

import pytest
from helpers import DATA, ROOT, python, run, tritonlab, write_model

from tritonlab import LabError
from tritonlab.bench import Workload, answers, measure
from tritonlab.course import Lesson
from tritonlab.doctor import probe
from tritonlab.server import EmbeddedServer
from tritonlab_tools.probe.trial import (
    BAD,
    BATCHED,
    EMPTY,
    FORMS,
    MATCHES,
    MIXED,
    PRIVATE,
    REPEATS,
)

TEXTS = ROOT / "repairs/texts.json"
LAST = "[getattr(self, 'last', ''), setattr(self, 'last', text)][0]"
ANSWERS = {
    "random": "__import__('random').random()",
    "remembers": f"text + {LAST}",
    "swayed": f"len(text) + len({LAST})",
    "rounds": "text + 'ab'[(n := vars(self).setdefault('n', [])).append(1) or len(n) % 2]",
}


def failed(report):
    return {check.name for check in report.checks if check.status == "FAILED"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for case in range(8, 13):
        (model,) = (ROOT / f"repairs/case-{case}").iterdir()
        shutil.copytree(model, root / f"case-{case}")
    for name, answer in ANSWERS.items():
        folder = write_model(root, name, answer)
        for file in (folder / "config.pbtxt", folder / "1/model.py"):
            file.write_text(file.read_text().replace('"IN"', '"TEXT"'))
    config = shutil.copytree(root / "case-12", root / "other-type") / "config.pbtxt"
    config.write_text(config.read_text().replace("UINT8", "INT32"))
    with EmbeddedServer(root, options=["--load-model=*"]) as server:
        yield server


@pytest.mark.parametrize(
    ("model", "tolerance", "expected"),
    [
        ("case-8", 0, {BAD}),
        ("case-9", 0, {MIXED, PRIVATE}),
        ("case-10", 0, {FORMS}),
        ("case-11", 0, {EMPTY}),
        ("case-12", 0, set()),
        ("other-type", 0, {MATCHES}),
        ("random", 0, {REPEATS}),
        ("random", 1, set()),
        ("rounds", 0, {REPEATS}),
        ("rounds", 0.3, set()),
        ("remembers", 0, {PRIVATE, BATCHED}),
        ("remembers", 1, {PRIVATE, BATCHED}),
        ("swayed", 0, {PRIVATE, BATCHED}),
    ],
)
def test_each_fault_fails_its_own_checks(server, model, tolerance, expected):
    samples = ROOT / "repairs/numbers.json" if model == "case-10" else TEXTS
    report = probe(server.endpoint(model), samples, tolerance=tolerance, timeout=5)
    assert (failed(report), bool(report)) == (expected, not expected)


def test_the_reproduction_is_two_requests_that_show_the_leak_whatever_their_text(server, tmp_path):
    texts = ["it's \"{first}\"\n'''", "\x1b[2J), exit(3) #", "Grüße, 世界", "the fourth one"]
    (tmp_path / "in.json").write_text(
        json.dumps({"data": [{"TEXT": [text]} for text in texts]}), encoding="utf-8-sig"
    )
    done = tritonlab("probe", "case-9", "--url", server.grpc, "--input-data", tmp_path / "in.json")
    assert (done.returncode, "\x1b" in done.stdout) == (1, False)
    script = re.search(r"(?s)# To see it again.*\n\)\n", done.stdout)[0]
    shown = run(python(script)).stdout.splitlines()
    assert len(shown) == 2
    assert "EXIT(3)" in next(line for line in shown if "request 2" in line)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[", "not valid JSON"),
        ('{"data": [{"TEXT": ["a"]}, {"TEXT": ["a"]}]}', "two or more different"),
        ('{"data": [{"TEXT": ["a"]}, {"text": ["b"]}]}', "request 2: there is no input 'text'"),
        ('{"data": [{"TEXT": ["a"]}, {"TEXT": [1]}]}', "must be a list of texts"),
    ],
)
def test_bad_samples_are_refused(server, tmp_path, content, cause):
    (tmp_path / "in.json").write_text(content)
    with pytest.raises(LabError, match=cause):
        probe(server.endpoint("case-9"), tmp_path / "in.json")


def test_a_wrong_call_exits_with_2(server, closed_port):
    for name, url, cause in [
        ("nobody", server.grpc, "unknown model"),
        ("case-9", server.http, "gRPC port"),
        ("case-9", f"127.0.0.1:{closed_port}", "gRPC port"),
    ]:
        done = tritonlab("probe", name, "--url", url, "--input-data", TEXTS)
        assert (done.returncode, cause in done.stderr) == (2, True)


def test_lines_and_a_folder_find_the_same_fault_as_json(server, tmp_path):
    texts = [step["TEXT"][0] for step in json.loads(TEXTS.read_text())["data"]]
    (tmp_path / "lines.txt").write_text("\n".join(texts))
    (tmp_path / "folder").mkdir()
    for number, text in enumerate(texts):
        (tmp_path / f"folder/{number}.txt").write_text(text)
    for name in ("lines.txt", "folder"):
        assert failed(probe(server.endpoint("case-9"), tmp_path / name)) == {MIXED, PRIVATE}


def test_a_workload_reaches_a_text_input_of_any_name(server):
    model, workload = server.endpoint("case-9"), Workload(["one", "two"])
    assert answers(model, workload) == ["ONE", "TWO"]
    assert len(measure(model, workload, requests=4, quiet=True).latencies_ms) == 4


def test_the_manuals_tests_run_in_a_users_project(tmp_path):
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/tools.md").read_text())
    (tmp_path / "test_mine.py").write_text(example)
    shutil.copytree(ROOT / "repairs/case-9", tmp_path / "model_repository")
    shutil.copy(TEXTS, tmp_path / "samples.json")
    done = run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path)
    assert "1 failed, 1 passed" in done.stdout


@pytest.mark.slow
def test_the_sample_faults_are_caught(tmp_path):
    models = shutil.copytree(DATA / "faults/live", tmp_path / "live")
    with EmbeddedServer(models, options=["--load-model=*"]) as server:
        samples = DATA / "faults/live-input.json"
        names = [path.name for path in models.iterdir()]
        assert [name for name in names if probe(server.endpoint(name), samples)] == ["sound"]


ENGLISH = ["Good morning to you.", "The shop is closed.", "We like tea."]
GERMAN = ["Guten Morgen, Anna.", "Der Laden ist zu.", "Wir trinken gern Tee."]
TRANSLATE = Workload(ENGLISH, inputs={"SRC_LANG": "eng", "TGT_LANG": "deu"})
PROMPTS = [[464, 3290, 318], [40, 588, 8887], [1026, 373, 257, 3223]]
IDS = [{"input_ids": p, "input_lengths": [len(p)], "request_output_len": [3]} for p in PROMPTS]
T5 = [
    {"input_ids": [*p, 1], "sequence_length": [len(p) + 1], "max_output_len": [3]} for p in PROMPTS
]
LLM = [{"text_input": [text], "max_tokens": [4], "stream": [True]} for text in ENGLISH]
COURSE = {
    None: {
        "language-id": Workload(ENGLISH + GERMAN),
        "t5-translate": TRANSLATE,
        "flan-t5-translate": Workload(GERMAN, inputs={"SRC_LANG": "deu", "TGT_LANG": "eng"}),
        "translate": Workload(GERMAN),
        "t5-generate": Workload([f"translate English to German: {text}" for text in ENGLISH]),
        "gpt2-pytorch": IDS,
    },
    "batching": {"language-id": Workload(ENGLISH + GERMAN), "t5-translate": TRANSLATE},
    "naive-batching": {"t5-translate": TRANSLATE},
    "fast": {"t5-translate": TRANSLATE},
    "fastest": {"t5-translate": TRANSLATE},
    "cpu": {"gpt": IDS, "t5": T5, "ensemble": LLM, "tensorrt_llm_bls": LLM, "tensorrt_llm": IDS},
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "config", [pytest.param(c, marks=pytest.mark.long) if c in (None, "cpu") else c for c in COURSE]
)
def test_the_courses_models_pass(cpu_weights, tmp_path, monkeypatch, config):
    monkeypatch.chdir(tmp_path)
    lab, reports = Lesson("01", workspace=tmp_path), []
    try:
        for name, samples in COURSE[config].items():
            if isinstance(samples, Workload):
                samples.write("in.json")
            else:
                (tmp_path / "in.json").write_text(json.dumps({"data": samples}))
            eight_bit = config == "fast" or name in ("flan-t5-translate", "translate")
            reports.append(probe(lab.load(name, config), "in.json", tolerance=0.5 * eight_bit))
    finally:
        lab.close()
    assert [str(report) for report in reports if not report] == []
