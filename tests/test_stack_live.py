"""The compose file's own commands as plain processes, and lessons against that server."""

import shutil

import pytest
import requests
from compose_helpers import resolve
from helpers import ROOT, eventually, run, started, tritonlab

from tritonlab.server import EmbeddedServer, live, network

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def triton(tmp_path_factory):
    volume = tmp_path_factory.mktemp("volume")
    services = resolve(CONFIG_NAME="batching", TRACK="cpu")["services"]

    def command(service):
        return [word.replace("/shared", str(volume), 1) for word in services[service]["command"]]

    for service in ("prepare", "weights"):
        done = tritonlab(*command(service)[1:])
        assert done.returncode == 0, done.stderr
    script, options_file, program, *arguments = command("triton")
    guarded = run([ROOT / "docker" / script, options_file, "printf", "%s\n", *arguments])
    flag, *options = guarded.stdout.splitlines()
    assert program == "tritonserver"
    repository = flag.removeprefix("--model-repository=")
    with EmbeddedServer(repository, options=options, timeout=600) as server:
        health = [
            w.replace("127.0.0.1:8000", server.http)
            for w in services["triton"]["healthcheck"]["test"]
        ]
        assert run(health[1:]).returncode == 0
        yield server


def test_the_config_name_reaches_triton_and_the_controls_are_locked(triton):
    names = ["", "--default", "--naive-batching", "--fast"]
    configs = [live.config(triton.endpoint(f"t5-translate{ending}")) for ending in names]
    assert [c["version_policy"]["specific"]["versions"] for c in configs] == [[2], [1], [1], [3]]
    assert requests.post(f"http://{triton.http}/v2/repository/index").status_code == 403


def test_lessons_03_and_04_send_their_load_to_the_shared_server(triton, tmp_path):
    models = [triton.endpoint(f"t5-translate{e}") for e in ("", "--default", "--naive-batching")]
    models.append(triton.endpoint("fasttext-language-identification--default"))
    before = [live.counters(model) for model in models]
    settings = {"TRITON_URL": triton.http, "TRITONLAB_TURNS": tmp_path}
    done = tritonlab("run", "03", "04", "--quick", "--solutions", env=settings)
    assert done.returncode == 0, done.stderr
    served = [live.counters(model) - b for model, b in zip(models, before, strict=True)]
    assert min(counters.answered for counters in served) >= 16
    assert max(served[0].batch_sizes) > 1


def test_a_small_rehearsal_passes(triton):
    done = tritonlab("bench", "classroom", "--quick", env={"TRITON_URL": triton.http})
    assert (done.returncode, "3 of 3" in done.stdout) == (0, True), done.stdout + done.stderr


def test_prometheus_scrapes_triton_with_the_stacks_config(triton, tmp_path):
    if not shutil.which("prometheus"):
        pytest.skip("prometheus comes with the conda environment")
    config = (ROOT / "configs/prometheus.yml").read_text()
    assert "triton:8002" in config
    (tmp_path / "prometheus.yml").write_text(config.replace("triton:8002", triton.metrics))
    shutil.copy(ROOT / "configs/alerts.yml", tmp_path)
    address = f"127.0.0.1:{network.free_http_port()}"

    def models():
        try:
            query = {"query": "nv_inference_count"}
            answer = requests.get(f"http://{address}/api/v1/query", query).json()
        except requests.RequestException:
            return set()
        return {series["metric"]["model"] for series in answer["data"]["result"]}

    with started(["prometheus", f"--web.listen-address={address}"], cwd=tmp_path):
        assert "t5-translate--fast" in eventually(models, seconds=90)
