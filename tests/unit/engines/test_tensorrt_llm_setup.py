"""The real engine's launcher and the audit. NVIDIA's build tools need a GPU, so scripts that
note their arguments stand in for them."""

import os
import shlex
import shutil
import sys

import pytest
from helpers import ROOT, run
from hypothesis import given
from hypothesis import strategies as st

from tritonlab.course.exercises import load_exercises
from tritonlab.engines.tensorrt_llm import audit
from tritonlab_tools.engines.tensorrt_llm.scripts import read_commands

SETTINGS = (ROOT / "configs/tensorrt_llm.toml").read_text()
LAUNCH = [sys.executable, ROOT / "engines/tensorrt_llm/launch.py"]
MODELS = ("preprocessing", "tensorrt_llm", "postprocessing", "ensemble", "tensorrt_llm_bls")
TEMPLATE = """\
max_batch_size: ${triton_max_batch_size}
backend: "${triton_backend}"
# ${only_in_a_comment}
parameters: {
  key: "decoding_mode"
  value: {
    string_value: "${decoding_mode}"
  }
}
"""
FILL = """\
import pathlib, string, sys
path = pathlib.Path(sys.argv[2])
values = dict(pair.split(":") for pair in sys.argv[3].split(","))
path.write_text(string.Template(path.read_text()).safe_substitute(values))
"""
SMALL = SETTINGS[: SETTINGS.index("batching_strategy")] + SETTINGS[SETTINGS.index("[defaults]") :]


@pytest.fixture
def launch(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    for program in ("huggingface-cli", "trtllm-build", "mpirun", "tritonserver"):
        write(f"bin/{program}", f'#!/bin/sh\necho "ran {program} from $PPID"\n')
    write("bin/nvidia-smi", '#!/bin/sh\nprintf "$GPUS"\n')
    for family in ("llama", "phi"):
        write(f"app/examples/{family}/convert_checkpoint.py", "print('ran convert')")
    write("app/tools/fill_template.py", FILL)

    def start(preset, settings=SMALL, template=TEMPLATE, gpus="A100, 8.0\\nA100, 8.0\\n"):
        write("settings.toml", settings)
        for model in MODELS:
            write(f"app/all_models/inflight_batcher_llm/{model}/config.pbtxt", template)
        options = ["--settings=settings.toml", "--app=app", "--work=work"]
        path = f"{tmp_path}/bin:{os.environ['PATH']}"
        done = run([*LAUNCH, preset, *options], {"PATH": path, "GPUS": gpus}, cwd=tmp_path)
        done.ran = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("ran")]
        return done

    return start


def test_it_builds_once_fills_and_becomes_the_server(launch, tmp_path):
    everything = ["huggingface-cli", "convert", "trtllm-build", "mpirun"]
    done = launch("phi-2")
    assert done.ran == everything
    assert done.stdout.endswith(f"from {os.getpid()}\n")  # with no launcher left in between
    filled = (tmp_path / "work/phi-2/model_repository/tensorrt_llm/config.pbtxt").read_text()
    assert filled == 'max_batch_size: 16\nbackend: "tensorrtllm"\n# ${only_in_a_comment}\n'
    assert launch("Phi-2", "\ufeff" + SMALL.replace("\n", "\r\n")).ran == ["mpirun"]
    assert launch("phi-2", gpus="H100, 9.0\\nH100, 9.0\\n").ran == everything
    assert launch("small").ran[-1] == "tritonserver"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"template": TEMPLATE + 'name: "${brand_new}"'}, "${brand_new} in preprocessing"),
        (
            {"settings": SMALL.replace("[templates]", "[templates]\ntypo = 1")},
            "No template has typo",
        ),
        ({"settings": SMALL.replace("[build]\n", "[build]\ntp_size = 2\n")}, "converter splits"),
        ({"settings": SMALL.replace('"tensorrtllm"', "'a\" } evil {'")}, "'triton_backend' is"),
        ({"settings": SMALL.replace("tp_size = 2", "tp_size = 0")}, "tp_size is 0"),
        ({"settings": SMALL.replace("[templates]", "[template]")}, "Check template and templates"),
        ({"settings": "a = " + "[" * 9999}, "must be TOML"),
        ({"gpus": "A100, 8.0\\n"}, "1 GPU(s) are here"),
        ({"gpus": "A100, 8.0\\nTesla T4, 7.5\\n"}, "Tesla T4 has compute capability 7.5"),
        ({"gpus": ""}, "no NVIDIA GPU"),
    ],
)
def test_a_slip_stops_the_launch_before_the_build(launch, change, cause):
    done = launch("phi-2", **change)
    assert (done.returncode, done.ran, "Traceback" in done.stderr) == (1, [], False)
    assert cause in done.stderr


@pytest.fixture
def incident(tmp_path):
    return shutil.copytree(ROOT / "engines/tensorrt_llm/incident", tmp_path / "set-up")


def test_the_audit_finds_each_fault_at_its_line_and_each_fix_removes_one(incident):
    for left, edit in zip(range(7, 0, -1), load_exercises("12")["audit"].answer, strict=True):
        before = audit(incident)
        lines = (incident / edit.file).read_text().splitlines()
        edit.apply(incident)
        (fixed,) = set(before) - set(audit(incident))
        assert (len(before), fixed.file) == (left, str(incident / edit.file))
        assert edit.old in lines[fixed.line - 1]
    assert audit(incident) == []


@pytest.mark.parametrize(
    ("script", "world"),
    [
        ("mpirun -np 4 /opt/bin/tritonserver", 4),
        (
            "\ufeffcd /app && \\\r\n ./launch_triton_server.py \\\r\n --world_size=3\r\n",
            3,
        ),
        ("launch_triton_server.py --model_repo x", 1),
        ("launch_triton_server.py --multi-model", None),
        ("launch_triton_server.py --world_size $RANKS\n# launch_triton_server.py", None),
    ],
    ids=range(5),
)
def test_the_world_size_is_read_from_any_form_of_launch(incident, script, world):
    (incident / "serve.sh").write_text(script, newline="")
    found = [each.message[:19] for each in audit(incident) if each.file.endswith("serve.sh")]
    assert found == ([f"The world size is {world}"] if world else [])


def test_the_launchers_own_command_has_the_right_world_size(incident):
    script = run([*LAUNCH, "phi-2", "--dry-run"]).stdout
    (incident / "serve.sh").write_text(script)
    assert "mpirun" in script
    assert [each for each in audit(incident) if each.file.endswith("serve.sh")] == []


@given(st.lists(st.lists(st.text("ab -=/\"'$", min_size=1), min_size=1), max_size=4), st.text())
def test_scripts_are_read_back_word_for_word_and_never_crash(tmp_path_factory, commands, noise):
    path = tmp_path_factory.getbasetemp() / "script.sh"
    path.write_text("\n".join(" \\\n  ".join(map(shlex.quote, words)) for words in commands))
    assert [command.words for command in read_commands(path)] == commands
    path.write_text(noise, encoding="utf-8")
    assert all(len(command.words) == len(command.lines) for command in read_commands(path))
