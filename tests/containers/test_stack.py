"""The whole stack with no GPU, as user 4321, through its published ports."""

import pytest
import requests
import tritonclient.grpc
import yaml
from dashboard_helpers import panels_without_data
from helpers import ROOT, eventually
from stack_helpers import inspect
from tritonclient.utils import InferenceServerException

from tritonlab.server import Endpoint, live
from tritonlab_tools.client.calls import call

pytestmark = pytest.mark.containers


@pytest.fixture(scope="module", autouse=True)
def running(stack):
    stack.compose("up", "--detach", "--wait")
    yield
    stack.compose("down")


def model(stack, name):
    return Endpoint(name, stack.http, stack.grpc)


def test_the_config_name_takes_effect(stack):
    endings = ["", "--default", "--naive-batching", "--fast", "--fastest"]
    configs = [live.config(model(stack, f"t5-translate{ending}")) for ending in endings]
    versions = [config["version_policy"]["specific"]["versions"] for config in configs]
    assert versions == [[2], [1], [1], [3], [4]]
    assert "dynamic_batching" in configs[0] and "dynamic_batching" not in configs[1]


def test_everything_runs_as_the_chosen_user_and_is_published_on_loopback_only(stack):
    for service in ("lab", "triton"):
        assert stack.compose("exec", "-T", service, "id", "-u").stdout == "4321\n"
    for service in ("lab", "triton", "prometheus"):
        ports = inspect(stack.container(service))["NetworkSettings"]["Ports"].values()
        assert {port["HostIp"] for each in ports for port in each or []} == {"127.0.0.1"}
    assert requests.get(f"{stack.jupyter}/api/contents").status_code == 403


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "repository/index"),
        ("POST", "repository/models/t5-translate/unload"),
        ("GET", "systemsharedmemory/status"),
        ("GET", "logging"),
        ("GET", "trace/setting"),
    ],
)
def test_the_guarded_apis_refuse_a_learner(stack, method, path):
    for headers in ({}, {"instructor-key": "a-guess"}):
        refused = requests.request(method, f"http://{stack.http}/v2/{path}", headers=headers)
        assert refused.status_code == 403


def test_the_key_opens_them_and_the_lab_does_not_have_it(stack):
    key = stack.compose("exec", "-T", "triton", "cat", "/shared/key").stdout.strip()
    with tritonclient.grpc.InferenceServerClient(stack.grpc) as client:
        with pytest.raises(InferenceServerException, match="restricted"):
            client.get_model_repository_index()
        index = client.get_model_repository_index({"triton-grpc-protocol-instructor-key": key})
    assert {each.state for each in index.models} >= {"READY"}
    assert stack.compose("exec", "-T", "lab", "ls", "-A", "/shared").stdout == ""


def test_lessons_03_and_04_run_in_the_lab_against_the_triton_container(stack):
    names = [f"t5-translate{ending}" for ending in ("", "--default", "--naive-batching")]
    models = [model(stack, n) for n in (*names, "fasttext-language-identification--default")]
    before = [live.counters(each) for each in models]
    stack.compose("exec", "-T", "lab", "tritonlab", "run", "03", "04", "--quick", "--solutions")
    served = [live.counters(each) - b for each, b in zip(models, before, strict=True)]
    assert min(counters.answered for counters in served) >= 8  # two rounds of four requests
    assert max(served[0].batch_sizes) > 1


def test_prometheus_scrapes_triton_and_has_the_alerts(stack):
    def scraped():
        answer = requests.get(f"{stack.prometheus}/api/v1/query", {"query": "nv_inference_count"})
        return {series["metric"]["model"] for series in answer.json()["data"]["result"]}

    assert "t5-translate--fast" in eventually(scraped, seconds=60)
    assert requests.get(f"{stack.prometheus}/api/v1/rules").json()["data"]["groups"]


def test_every_panel_of_the_dashboard_and_the_latency_alert_have_data(stack):
    def query(expression):
        lid = model(stack, "fasttext-language-identification--default")
        call(lid, {"INPUT_TEXT": "Hello."})
        if "failure" in expression:  # callers who give up in the queue. A refusal is not counted.
            text = "The museum is closed on Mondays, and the library closes at seven."
            slow = {"INPUT_TEXT": [[text]], "SRC_LANG": [["eng"]], "TGT_LANG": [["deu"]]}
            for _ in range(6):
                call(model(stack, "t5-translate"), slow, timeout=0.05)
        answer = requests.get(f"{stack.prometheus}/api/v1/query", {"query": expression})
        return answer.json()["data"]["result"]

    assert panels_without_data(query) == []
    rules = yaml.safe_load((ROOT / "configs/alerts.yml").read_text())["groups"][0]["rules"]
    (rule,) = (each for each in rules if each["alert"] == "LatencyIsHigh")
    assert query(rule["expr"].replace("> 5", "> 0"))


def test_the_triton_image_loads_seamlesss_tokenizer(stack):
    script = (ROOT / "tests/support/seamless_tokenizer.py").read_text()
    printed = stack.compose("exec", "-T", "triton", "python3", "-", input=script).stdout
    assert "SeamlessM4TTokenizer __deu__ das haus</s>" in printed


def test_work_survives_down_and_up(stack):
    stack.write("lab", "practice/hello/1/model.py", "# mine")
    stack.compose("down")
    stack.compose("up", "--detach", "--wait", "--no-deps", "lab")  # test_class.py restarts Triton
    assert stack.read("lab", "practice/hello/1/model.py") == "# mine"
