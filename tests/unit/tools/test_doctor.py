"""The doctor's findings. differential.py holds its verdicts against the real server's."""

import json
import re
import shutil

import pytest
from differential import compare_all
from google.protobuf import text_format
from helpers import DATA, ROOT, tritonlab
from hypothesis import given, settings
from hypothesis import strategies as st
from mutants import CODE, NUMBERS, SOUND, TEXT, TOKEN, write
from tritonclient.grpc.model_config_pb2 import ModelConfig

from tritonlab import LabError, material
from tritonlab.doctor import examine
from tritonlab_tools.findings import RULES
from tritonlab_tools.repository.config_file import ConfigFile
from tritonlab_tools.repository.releases import read_release

C, PY, E = "model/config.pbtxt", "model/1/model.py", "chain/config.pbtxt"
BATCHER = "dynamic_batching { %s }\nbackend"
# The repository, its file, the change; and the one finding, with text that is on its line.
SLIPS = [
    ("text", C, "backend", "\ufeffbackend", "error", "byte-order mark", "backend"),
    ("text", C, '"a"', "“a”", "error", "curly quote", "label"),
    ("text", C, "size: 8", "size: ${rows}", "error", "${rows}", "size"),
    ("text", C, '"a"', '"${dir}"', "warning", "${dir}", "label"),
    ("text", C, "backend", BATCHER % "max_queue_delay_ms: 5", "error", "Write max_queue_delay_microseconds", "delay"),
    ("text", C, '"IN", data_type: TYPE_STRING', '"IN", data_type: BYTES', "error", "Write TYPE_STRING", "input"),
    ("text", C, "count: 1 }", "count: 1", "error", "Expected a field's name", "count"),
    ("text", C, '"python"', '"Python"', "error", "Write 'python'", "backend"),
    ("text", C, "backend", "model_metrics { metric_control { } }\nbackend", "warning", "newer than", "metrics"),
    ("text", C, "backend", BATCHER % "default_queue_policy { default_timeout_microseconds: 200 }", "warning", "microseconds", "200"),
    ("text", C, "backend", BATCHER % "default_queue_policy { max_queue_size: 5 }", "warning", "two instances", "queue"),
    ("text", C, "size: 8", "size: 0\ndynamic_batching { }", "warning", "never batches", "dynamic"),
    ("text", PY, '"IN"', '"INN"', "error", "Write 'IN'", "INN"),
    ("text", PY, '"OUT"', '"OUTPUT"', "warning", "Triton drops 'OUTPUT'", "OUTPUT"),
    ("text", PY, '["label"]', '["lable"]', "error", "Write 'label'", "lable"),
    ("text", PY, "np.copy", "numpy.copy", "error", "numpy is not defined", "copy"),
    ("text", PY, "import json", "import json, not_installed", "warning", "not_installed", "import json"),
    ("text", PY, "def execute", "def Execute", "error", "no method execute", "Execute"),
    ("numbers", C, "[ 2, 4 ]", "[ 2, 8 ]", "error", "max_batch_size is 4", "preferred"),
    ("numbers", C, "[ 6 ] } }", "[ 5 ] } }", "error", "cannot be reshaped", "reshape"),
    ("numbers", C, "[ 1 ] } }", "[ 2 ] } }", "error", "asks for [2]", "policy"),
    ("warm", C, "batch_size: 1", "batch_size: 9", "error", "more rows", "size: 9"),
    ("streaming", PY, "flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL", "None", "warning", "final flag", "execute"),
    ("ensemble", E, '"IN", value: "middle"', '"IN", value: "midle"', "error", "Nothing reads 'middle'", "midle"),
    ("ensemble", E, "model_version: 1", "model_version: 2", "error", "version 2", "version: 2"),
    ("ensemble", E, '"second"', '"chain"', "error", "calls itself", "chain"),
    ("ensemble", E, "size: 8", 'size: 8\ndefault_model_filename: "model.py"', "error", "infers a backend", "model.py"),
    ("ensemble", E, "size: 8", 'size: 8\ndefault_model_filename: "model.onnx"', "error", "infers a backend", "model.onnx"),
    ("ensemble", E, "size: 8", "size: 8\ninstance_group { }", "error", "cannot have instance_group", "instance"),
]  # fmt: skip


def errors(*paths):
    return [finding for finding in examine(*paths) if finding.level == "error"]


@pytest.mark.parametrize(("kind", "file", "old", "new", "level", "said", "on_line"), SLIPS)
def test_a_slip_gets_one_finding_at_its_line(tmp_path, kind, file, old, new, level, said, on_line):
    write(kind, tmp_path)
    before, path = set(examine(tmp_path)), tmp_path / file
    assert (old in path.read_text(), errors(tmp_path)) == (True, [])
    path.write_text(path.read_text().replace(old, new, 1), encoding="utf-8")
    (finding,) = (
        each for each in examine(tmp_path) if each.message not in {f.message for f in before}
    )
    assert (finding.level, finding.file) == (level, str(path))
    assert finding.rule in RULES
    assert said in f"{finding.message} {finding.fix}"
    assert on_line in path.read_text(encoding="utf-8").split("\n")[finding.line - 1]


def test_all_faults_are_reported_in_every_config(tmp_path):
    write("ensemble", tmp_path)
    (tmp_path / "first/config.pbtxt").write_text(
        TEXT + "nme: 1\nbatch_input { kind: X }\nname: 'b'"
    )
    (tmp_path / "second/configs").mkdir()
    (tmp_path / "second/configs/small.pbtxt").write_text(TEXT.replace("size: 8", "size: 2"))
    (tmp_path / ".git").mkdir()
    found = [(f.file.removeprefix(f"{tmp_path}/"), f.line) for f in errors(tmp_path)]
    assert found == [(".git", 1), (E, 2), *(("first/config.pbtxt", line) for line in (7, 8, 9))]
    assert [finding.line for finding in errors(tmp_path / "chain")] == [2]


@pytest.mark.parametrize(
    "files",
    [
        {"1/model.pt2": ""},
        {"1/model.pt2": "", "config.pbtxt": 'platform: "torch_aoti"'},
        {"1/model.plan": "", "config.pbtxt": 'input { name: "x", is_shape_tensor: true }'},
        {"1/model.savedmodel/pb": "", "config.pbtxt": 'platform: "tensorflow_savedmodel"'},
        {"1/model.py": "", "config.pbtxt": 'backend: "pytorch"'},
        {"1/model.json": "{}", "config.pbtxt": 'backend: "vllm"'},
        {"1/anything": "", "config.pbtxt": 'backend: "our_own"'},
        {"1/model.py": CODE.replace("    def init", "    def auto_complete_config(c): ...\n    def init").replace("self.label = ", "# ")},
        {"1/model.py": "from elsewhere import TritonPythonModel", "config.pbtxt": TEXT},
        {"1/model.py": CODE.replace('"IN").as_numpy()', '"OPTIONAL")\n            rows = rows and rows.as_numpy()'), "config.pbtxt": TEXT},
        {"1/model.py": "raise SystemExit(open('imported', 'w'))\n" + CODE, "config.pbtxt": TEXT.replace("\n", "\r\n")},
    ],
)  # fmt: skip
def test_no_false_error_and_no_code_is_run(tmp_path, monkeypatch, files):
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        (tmp_path / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "model" / name).write_text(text)
    assert (errors("."), (tmp_path / "imported").exists()) == ([], False)


def test_the_courses_own_models_have_no_error_but_the_capstones_blank():
    found = errors(*(ROOT / folder for folder in material.REPOSITORIES))
    assert [finding.file for finding in found] == [str(ROOT / "practice/sentiment/1/model.py")]


@pytest.mark.parametrize(
    ("sends", "warned"),
    [("s.send(response, flags=1)", False), ("s.send(response); s.send(flags=1)", True)],
)
def test_a_model_that_is_not_decoupled_may_send_one_final_response(tmp_path, sends, warned):
    (tmp_path / "model/1").mkdir(parents=True)
    (tmp_path / "model/config.pbtxt").write_text(TEXT)
    (tmp_path / "model/1/model.py").write_text(
        "class TritonPythonModel:\n    def execute(self, requests):\n"
        f"        s, response = requests[0].get_response_sender(), None\n        {sends}\n"
    )
    assert any("not decoupled" in finding.message for finding in examine(tmp_path)) == warned


def test_the_engines_rules_apply(tmp_path):
    assert len(examine(ROOT / "engines/tensorrt_llm/incident/model_repository")) == 7
    gpt = shutil.copytree(ROOT / material.FT_REPOSITORY / "gpt", tmp_path / "models/gpt")
    config = (gpt / "config.pbtxt").read_text()
    (gpt / "config.pbtxt").write_text(config.replace("kind: KIND_CPU", "kind: KIND_AUTO"))
    (tmp_path / "ft/gpt/1-gpu").mkdir(parents=True)
    (tmp_path / "ft/gpt/1-gpu/config.ini").write_text("[gpt]\nhead_num = 2\n")
    said = " ".join(finding.message for finding in errors(tmp_path / "models"))
    assert ("of KIND_CPU" in said, "lacks size_per_head" in said) == (True, True)


def test_the_sample_faults_get_the_verdicts_of_their_table():
    levels = {
        folder.name: min((finding.level for finding in examine(folder)), default="nothing")
        for folder in (DATA / "faults/static").iterdir()
    }
    assert levels == json.loads((DATA / "faults/verdicts.json").read_text())


@pytest.mark.parametrize(
    ("text", "cause"),
    [("#" * 1_000_001, "over 1,000,000 bytes"), ("a { " * 5000, "30 levels")],
    ids=range(2),
)
def test_a_huge_or_deep_config_is_refused(tmp_path, text, cause):
    write("text", tmp_path)
    (tmp_path / C).write_text(text)
    with pytest.raises(LabError, match=cause):
        examine(tmp_path)


def test_exit_codes_json_and_a_name_that_would_steer_the_terminal(tmp_path):
    write("text", tmp_path)
    assert tritonlab("doctor", tmp_path).returncode == 0
    assert tritonlab("doctor", tmp_path / "missing").returncode == 2
    (tmp_path / "\x1b[2J").mkdir()
    assert "\x1b" not in tritonlab("doctor", tmp_path).stdout
    done = tritonlab("doctor", tmp_path, "--json")
    (finding,) = json.loads(done.stdout)
    assert (done.returncode, list(finding)) == (
        1,
        ["level", "file", "line", "message", "fix", "rule"],
    )
    assert finding["rule"] == "stray-folder"


def test_strict_ignore_and_the_notes_of_what_was_not_checked(tmp_path):
    write("text", tmp_path)
    (tmp_path / C).write_text(TEXT.replace('"a"', '"${a}"') + "model_metrics { }")
    (tmp_path / "model/1/weights.bin").write_text("1")
    done = tritonlab("doctor", tmp_path, "--strict", "--ignore", "triton-version")
    assert (done.returncode, re.findall(r"\[(.*)\]", done.stdout)) == (1, ["placeholder"])
    assert f"Not checked: {tmp_path}/model/1: weights.bin" in done.stdout
    flags = [
        "--strict",
        "--json",
        "--ignore=placeholder",
        "--ignore=gpu-kind",
        "--triton-version=2.52",
    ]
    done = tritonlab("doctor", tmp_path, *flags)
    assert (done.returncode, json.loads(done.stdout), "weights.bin" in done.stderr) == (0, [], True)
    assert examine(tmp_path, ignore="Placeholder, triton_version") == []
    with pytest.raises(LabError, match="Did you mean placeholder"):
        examine(tmp_path, ignore=["placeholders"])


def test_the_docs_list_the_rules_that_the_source_uses():
    source = "".join(path.read_text() for path in (ROOT / "tools/src").rglob("*.py"))
    used = set(re.findall(r'(?:@rule|\.named)\(\s*"([a-z-]+)"', source))
    page = (ROOT / "docs/doctor.md").read_text()
    listed = re.findall(r"(?m)^\| `([a-z][a-z-]+)` \|", page)
    assert sorted(used) == sorted(RULES) == sorted(listed)


@pytest.mark.parametrize(
    ("written", "image"),
    [("2.51", "24.10"), ("v2.30.0", "23.01"), ("2.59.0", "25.06"), ("2.59.1", "25.07"), ("2.72", "26.08"),
     (" R25.04", "25.04"), ("tritonserver:24.08-trtllm-python-py3", "24.08")],
)  # fmt: skip
def test_a_version_is_read_in_each_of_its_forms(written, image):
    assert read_release(written).image == image


@pytest.mark.parametrize("written", ["", "latest", "24.1", "24.13", "22.12", "2.5", "2.0"])
def test_an_unknown_version_is_refused(written):
    with pytest.raises(LabError, match="knows no Triton version"):
        read_release(written)


@pytest.mark.parametrize(
    ("config", "file", "levels"),
    [
        (
            'platform: "torch_aoti"',
            "model.pt2",
            {None: ["warning"], "26.02": ["error"], "26.03": []},
        ),
        ('backend: "square"\nmodel_metrics { }', "x", {"24.10": ["error"], "24.11": []}),
        ('backend: "square"\nruntime: "x.so"', "x", {None: [], "23.12": ["error"]}),
        ("", "model.graphdef", {None: [], "25.02": [], "25.03": ["error"]}),
    ],
)
def test_the_verdict_follows_the_version(tmp_path, config, file, levels):
    (tmp_path / "1").mkdir()
    (tmp_path / "1" / file).write_text("x")
    (tmp_path / "config.pbtxt").write_text(config)
    found = {v: [f.level for f in examine(tmp_path, triton_version=v)] for v in levels}
    assert found == levels


def test_a_line_of_code_and_the_template_variables_are_reported_once(tmp_path):
    write("ensemble", tmp_path)
    (tmp_path / "first/1/model.py").write_text("import one, two\n" + CODE.replace('"IN"', '"INN"'))
    (tmp_path / "first/configs").mkdir()
    for file in ("first/configs/a.pbtxt", "first/configs/b.pbtxt", "second/config.pbtxt"):
        (tmp_path / file).write_text(TEXT.replace('"a"', '"${a}"'))
    rules = sorted(finding.rule for finding in examine(tmp_path))
    assert rules == ["code-tensor", "missing-package", "missing-package", "placeholder"]


CONFIGS = [config for models in SOUND.values() for config, _ in models.values()]
WORDS = sorted({*TOKEN.findall(" ".join(CONFIGS)), "<", ">", ";", "#", "\n", "'", "é"})


@settings(max_examples=300)
@given(
    st.sampled_from(CONFIGS),
    st.lists(st.tuples(st.integers(0), st.sampled_from(["", *WORDS])), max_size=2),
)
def test_what_the_reader_accepts_protobuf_reads_the_same(tmp_path_factory, text, changes):
    tokens = TOKEN.findall(text)
    for place, word in changes:
        tokens[place % len(tokens)] = word
    path = tmp_path_factory.getbasetemp() / "config.pbtxt"
    path.write_text("\n".join(tokens), encoding="utf-8")
    config = ConfigFile(path)
    assert changes or not config.findings
    if not config.findings:
        assert config.message == text_format.Merge(path.read_text(encoding="utf-8"), ModelConfig())


def test_protobufs_other_spellings_are_read(tmp_path):
    other = NUMBERS.replace('"python"', "'py' \"thon\";").replace(
        "specific { versions: [ 1 ] }", "specific: < versions: 0x1 >"
    )
    (tmp_path / "config.pbtxt").write_text(other)
    assert ConfigFile(tmp_path / "config.pbtxt").message == text_format.Parse(
        NUMBERS, ModelConfig()
    )


@pytest.mark.slow
def test_the_doctor_agrees_with_the_real_server_on_a_sample_of_mutants():
    outcomes = compare_all(range(40))
    assert [
        outcome for outcome in outcomes if not outcome.agrees or outcome.explained is False
    ] == []
    assert 10 < sum(bool(outcome.server) for outcome in outcomes) < 35
