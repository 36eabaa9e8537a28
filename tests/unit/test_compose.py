"""The compose stack, as far as it can be judged with no Docker engine."""

import ast
import json
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from compose_helpers import resolve
from helpers import ROOT, run, tritonlab

from tritonlab.classroom import compose, findings
from tritonlab.classroom.room import Room, Settings
from tritonlab_tools import repository

STACK = {"prepare", "weights", "triton", "prometheus"}
PROFILES = {
    "gpu": STACK | {"lab"},
    "grafana": STACK | {"lab", "grafana"},
    "cpu": {"lab-cpu"},
    "class": STACK | {"hub"},
    "fastertransformer": STACK | {"convert-t5", "convert-gpt", "fastertransformer", "lab-ft"},
    "gptj": {"convert-gptj", "gptj", "lab-gptj"},
    "tensorrt-llm": {"weights-cpu", "tensorrt-llm", "lab-trtllm"},
    "phi-2": {"weights-cpu", "phi-2", "lab-phi-2"},
    "vllm": {"weights-cpu", "vllm", "lab-vllm"},
}


@pytest.fixture(scope="module")
def services():
    return resolve("*")["services"]


def test_each_profile_starts_its_own_services(services):
    assert {p for service in services.values() for p in service["profiles"]} == {"", *PROFILES}
    assert set(resolve()["services"]) == PROFILES["gpu"]
    for profile, expected in PROFILES.items():
        assert set(resolve(profile)["services"]) == expected
    assert "deploy" not in services["lab-cpu"]
    (gpu,) = services["triton"]["deploy"]["resources"]["reservations"]["devices"]
    assert gpu["capabilities"] == ["gpu"]


def test_each_profile_builds_the_courses_image_once():
    for profile in PROFILES:
        services = resolve(profile)["services"].values()
        assert sum(s.get("image") == "tritonlab-course" and "build" in s for s in services) == 1


def test_without_a_gpu_nothing_asks_for_one_or_raises_memlock():
    services = resolve(COMPOSE_FILE="docker-compose.yml:docker/no-gpu.yml")["services"]
    assert set(services) == PROFILES["gpu"]
    assert not re.search("nvidia'|memlock|'TRITONLAB_TRACK': 'gpu'", str(services))


@pytest.mark.parametrize("name", ["lab", "triton", "fastertransformer"])
def test_a_dockerfile_takes_its_bases_as_arguments_and_needs_no_buildkit(services, name):
    text = (ROOT / f"docker/{name}.Dockerfile").read_text()
    builds = [s["build"] for s in services.values() if "build" in s]
    arguments = next(b["args"] for b in builds if b["dockerfile"].endswith(f"{name}.Dockerfile"))
    for base in re.findall(r"(?m)^FROM (\S+)", text):
        (default,) = re.findall(rf"(?m)^ARG {base[2:-1]}=(.+)", text)
        assert arguments[base[2:-1]] == default.replace("${TRITON_TAG}", "26.07")
    assert not re.search("--chmod|--mount|--link|<<", text)


def test_nothing_is_root_open_to_the_network_or_given_a_password(services):
    for name, service in services.items():
        assert service["user"] in ("1000:1000", "nobody")
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert not re.search("(?i)token|password|key", str(service.get("environment")))
        assert "healthcheck" in service or name.startswith(("prepare", "weights", "convert-"))


@pytest.mark.parametrize("engine", ["fastertransformer", "gptj"])
def test_an_engine_is_unpublished_and_reads_what_was_converted_for_it(services, engine):
    service = services[engine]
    assert "ports" not in service
    (models,) = (Path(v["source"]) for v in service["volumes"] if v["target"] == "/models")
    configs = [repository.read_config(folder) for folder in models.iterdir()]
    read = {repository.parameters(config)["model_checkpoint_path"] for config in configs}
    words = [word for name in service["depends_on"] for word in services[name]["command"]]
    assert read == {f"{word}/1-gpu" for word in words if word.startswith("/weights/")}
    (lab,) = (s for s in services.values() if engine in s.get("depends_on", {}))
    assert lab["environment"]["TRITON_FT_URL"] == f"{engine}:8000"


@pytest.mark.parametrize("engine", ["tensorrt-llm", "phi-2"])
def test_tensorrt_llm_is_unpublished_and_has_a_gpu_for_each_rank(services, engine):
    service = services[engine]
    assert "ports" not in service
    command = [word.replace("/course/", f"{ROOT}/") for word in service["command"][1:]]
    for mount in (v for v in service["volumes"] if v["type"] == "bind"):
        assert mount["target"] == mount["source"].replace(str(ROOT), "/course")
    launch = run([sys.executable, *command, "--dry-run"]).stdout.splitlines()[-1]
    (gpus,) = service["deploy"]["resources"]["reservations"]["devices"]
    assert gpus["count"] == launch.count("tritonserver")
    (lab,) = (s for s in services.values() if engine in s.get("depends_on", {}))
    assert lab["environment"]["TRITON_TRTLLM_URL"] == f"{engine}:8000"


def test_vllm_is_unpublished_and_serves_a_folder_that_the_doctor_passes(services):
    service = services["vllm"]
    assert "ports" not in service
    (mount,) = (v for v in service["volumes"] if v["type"] == "bind")
    # Nothing more: the backend needs auto-completion.
    assert service["command"] == ["tritonserver", f"--model-repository={mount['target']}"]
    (model,) = Path(mount["source"]).iterdir()
    assert (model.name, repository.read_config(model)["backend"]) == ("vllm_model", "vllm")
    done = tritonlab("doctor", "--strict", mount["source"])
    assert done.returncode == 0, done.stdout + done.stderr
    assert services["lab-vllm"]["environment"]["TRITON_VLLM_URL"] == "vllm:8000"
    assert services["lab-vllm"]["depends_on"]["vllm"]["condition"] == "service_healthy"


def test_vllm_shares_the_courses_download_of_its_model(services):
    settings = json.loads(
        (ROOT / "engines/vllm/model_repository/vllm_model/1/model.json").read_text()
    )
    small = tomllib.loads((ROOT / "configs/tensorrt_llm.toml").read_text())["presets"]["small"]
    assert (settings["model"], settings["revision"]) == (small["model"], small["revision"])
    cache = services["vllm"]["environment"]["HF_HOME"]
    assert f"HF_HOME={cache}" in (ROOT / "docker/lab.Dockerfile").read_text().split()
    (volume,) = (v for v in services["vllm"]["volumes"] if v["type"] == "volume")
    assert volume in services["weights-cpu"]["volumes"]


def test_the_gptj_preset_runs_no_converter_but_the_pinned_one(tmp_path):
    (tmp_path / "huggingface_gptj_ckpt_convert.py").write_text("print('something else')")
    done = run([ROOT / "engines/fastertransformer/convert-gptj", tmp_path, tmp_path])
    assert (done.returncode, done.stdout, "Delete it" in done.stderr) == (1, "", True)


def test_a_class_publishes_only_its_hub_and_mounts_its_own_folder(tmp_path, services):
    settings = Settings(address="0.0.0.0", port=8443, config_name="fast")
    stack = compose.resolved(Room(tmp_path / "a $class: é", settings, api_port=20000))
    public = [
        (name, port["published"])
        for name, service in stack["services"].items()
        for port in service.get("ports", [])
        if port["host_ip"] != "127.0.0.1"
    ]
    hub = stack["services"]["hub"]
    assert public == [("hub", "8443")]
    assert hub["volumes"][0]["source"].replace("$$", "$") == str(tmp_path / "a $class: é")
    assert "--model-config-name=fast" in stack["services"]["triton"]["command"]
    assert [hub["environment"][f"SEAT_{part}"] for part in ("IMAGE", "NETWORK", "WEIGHTS")] == [
        hub["image"],
        stack["networks"]["default"]["name"],
        stack["volumes"]["weights"]["name"],
    ]


def test_every_mounted_or_copied_path_exists(services):
    made_elsewhere = {compose.SOCKET, ROOT / "classroom"}  # by Docker; by `class up`
    paths = []
    for service in services.values():
        paths += [Path(v["source"]) for v in service.get("volumes", []) if v["type"] == "bind"]
        if build := service.get("build"):
            text = Path(build["context"], build["dockerfile"]).read_text()
            copied = re.findall(r"(?m)^COPY (?!--from)(.+) \S+$", text)
            paths += [Path(build["context"], name) for names in copied for name in names.split()]
        words = service.get("command") or []
        paths += [ROOT / w.removeprefix("/opt/tritonlab/") for w in words if w.startswith("/opt/")]
    assert [path for path in paths if not path.exists() and path not in made_elsewhere] == []


def test_the_course_image_gets_all_that_the_package_needs_and_nothing_private():
    allowed = set(re.findall("(?m)^!(.*)", (ROOT / ".dockerignore").read_text()))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    folders = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    assert allowed == {*folders, "lab", "locks", "docker", "pyproject.toml", "README.md", "LICENSE"}


def test_the_triton_image_has_what_the_models_import_at_the_same_pins():
    lines = (ROOT / "docker/triton-requirements.txt").read_text().splitlines()
    pins = {line for line in lines if not line.startswith("#")}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert pins <= set(project["dependencies"])
    files = list(ROOT.glob("model_repository/*/*/*.py"))
    imported = {
        (node.module if isinstance(node, ast.ImportFrom) else node.names[0].name).split(".")[0]
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    installed = {re.match(r"[\w-]+", pin)[0].replace("-", "_") for pin in pins} | {"tokenizers"}
    installed |= {"PIL"} if "pillow" in installed else set()
    given = {*sys.stdlib_module_names, "triton_python_backend_utils", *(f.stem for f in files)}
    assert imported - given <= installed


def test_the_example_settings_are_the_defaults_and_cover_the_file(tmp_path, services):
    example = re.sub(r"(?m)^#(?=\w+=)", "", (ROOT / ".env.example").read_text())
    (tmp_path / "env").write_text(example, newline="\r\n")
    assert resolve("*", env_file=tmp_path / "env")["services"] == services
    used = set(
        re.findall(
            r"\$\{(?!CLASS_|DOCKER_|COMPOSE_)(\w+)", (ROOT / "docker-compose.yml").read_text()
        )
    )
    assert used == set(re.findall(r"(?m)^(\w+)=", example))


def test_the_table_of_drivers_is_the_one_that_is_checked(services):
    table = re.findall(
        r"(?m)^\| `(\d\d\.\d\d)`.*?\|.*?\| (\d+) \| (\d+) \|",
        (ROOT / "docs/compose.md").read_text(),
    )
    images = findings.SIZES["images"]
    assert table == [(t, str(n["least_driver"]), str(n["built_with"])) for t, n in images.items()]
    assert services["triton"]["build"]["args"]["TRITON_TAG"] in images


def test_a_misspelt_config_name_stops_the_stack_before_triton(tmp_path):
    command = resolve(CONFIG_NAME="bacthing")["services"]["prepare"]["command"]
    done = tritonlab(
        *shlex.split(shlex.join(command[1:]).replace("/shared", "shared")), cwd=tmp_path
    )
    assert (done.returncode, "Did you mean 'batching'?" in done.stderr) == (1, True)


def test_triton_does_not_start_without_its_key(tmp_path):
    done = run([ROOT / "docker/guarded", tmp_path / "missing", "echo", "started"])
    assert (done.returncode, done.stdout) == (1, "")


def test_the_alert_rules_pass_promtool_and_a_broken_one_does_not(tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("needs promtool: see docs/setup.md")
    command = ["promtool", "test", "rules", shutil.copy(ROOT / "configs/alerts_test.yml", tmp_path)]
    rules = (ROOT / "configs/alerts.yml").read_text()
    for text, status in [(rules, 0), (rules.replace("> 0.05", "> 0.001"), 1)]:
        (tmp_path / "alerts.yml").write_text(text)
        assert run(command).returncode == status
