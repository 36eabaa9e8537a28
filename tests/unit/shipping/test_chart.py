"""The chart, as far as it can be judged with no cluster."""

import json
import shutil

import pytest
import yaml
from helpers import ROOT, run

CHART = ROOT / "deploy/triton"
EVERYTHING = {"autoscaling": {"enabled": True}, "monitoring": {"enabled": True, "dashboard": True}}


def helm(*arguments, **values):
    if not shutil.which("helm"):
        pytest.skip("helm comes with the conda environment")
    return run(["helm", *arguments, CHART, "--values=-"], input=json.dumps(values))


def render(**values):
    done = helm("template", "--namespace=team", "demo", **values)
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.safe_load_all(done.stdout))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def container(objects):
    return objects["Deployment", "demo"]["spec"]["template"]["spec"]["containers"][0]


def selects(selector, labels):
    return selector.items() <= labels.items()


def test_it_lints_and_its_schema_has_exactly_its_values():
    assert helm("lint", "--strict", **EVERYTHING).returncode == 0

    def compare(schema, values):
        assert set(schema["properties"]) - {"global"} == set(values)
        for name, value in values.items():
            if "properties" in schema["properties"][name]:
                compare(schema["properties"][name], value)

    schema = json.loads((CHART / "values.schema.json").read_text())
    compare(schema, yaml.safe_load((CHART / "values.yaml").read_text()))


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"replica": 2}, "replica"),
        ({"gpus": 0.5}, "gpus"),
        ({"modelControl": "poll"}, "modelControl"),
        ({"configName": "a\nb"}, "configName"),
        ({"sharedMemory": "1GB"}, "sharedMemory"),
        ({"networkPolicy": {"from": []}}, "from"),  # Kubernetes would take that for "everybody"
        ({"autoscaling": {"enabled": True, "minReplicas": 9}}, "is above"),
        ({"repository": {"path": "s3://b/p", "volume": {"emptyDir": {}}}}, "has no use"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, said):
    done = helm("template", **values)
    assert done.returncode and said in done.stderr


def test_a_users_text_stays_text():
    text = 'a: "b"\n$(ADMIN_KEY) {{ .Values }}'
    request = {"inputs": [{"data": [text]}]}
    objects = render(env={"A": text, "N": 12_000_000}, health={"requests": {"m": request}})
    variables = {each["name"]: each.get("value") for each in container(objects)["env"]}
    assert (variables["A"], variables["N"]) == (text.replace("$", "$$"), "12000000")
    assert json.loads(objects["ConfigMap", "demo-health"]["data"]["m.json"]) == request


def test_with_no_cpu_limit_no_thread_count_is_set():
    assert "THREADS" in str(container(render()))
    assert "THREADS" not in str(container(render(resources={"limits": {"cpu": None}})))


def test_the_autoscaler_owns_the_replicas_and_reads_the_adapters_metric():
    objects = render(**EVERYTHING)
    assert "replicas" not in objects["Deployment", "demo"]["spec"]
    (metric,) = objects["HorizontalPodAutoscaler", "demo"]["spec"]["metrics"]
    adapter = yaml.safe_load((CHART / "files/prometheus-adapter.yaml").read_text())
    assert metric["pods"]["metric"]["name"] == adapter["rules"]["custom"][0]["name"]["as"]


def test_the_service_monitor_finds_the_one_service_that_the_alerts_name():
    objects = render(**EVERYTHING)
    monitor = objects["ServiceMonitor", "demo"]["spec"]
    (service,) = (
        each
        for (kind, _), each in objects.items()
        if kind == "Service"
        and selects(monitor["selector"]["matchLabels"], each["metadata"].get("labels", {}))
    )
    assert monitor["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]
    for rule in objects["PrometheusRule", "demo"]["spec"]["groups"][0]["rules"]:
        assert f'job="{service["metadata"]["name"]}"' in rule["expr"]  # the Operator's label


@pytest.mark.parametrize("proxy", [True, False])
def test_the_network_policies_let_callers_reach_only_the_front(proxy):
    callers = [{"podSelector": {"matchLabels": {"app": "shop"}}}]
    objects = render(proxy={"enabled": proxy}, networkPolicy={"from": callers})

    def open_ports(deployment, peers):
        labels = objects["Deployment", deployment]["spec"]["template"]["metadata"]["labels"]
        policies = [each["spec"] for (kind, _), each in objects.items() if kind == "NetworkPolicy"]
        ours = [each for each in policies if selects(each["podSelector"]["matchLabels"], labels)]
        assert ours, "a pod that no policy selects is open to all"
        rules = (rule for each in ours for rule in each["ingress"] if rule["from"] == peers)
        return [port["port"] for rule in rules for port in rule["ports"]]

    assert open_ports("demo", callers) == ([] if proxy else [8000, 8001])
    assert open_ports("demo", [{"namespaceSelector": {}}]) == [8002]
    if proxy:
        selector = objects["Deployment", "demo-proxy"]["spec"]["selector"]
        assert open_ports("demo-proxy", callers) == [8000, 8001]
        assert open_ports("demo", [{"podSelector": selector}]) == [8000, 8001]


def test_the_alerts_fire_for_this_release_and_the_worst_replica(tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("needs promtool: see docs/setup.md")
    ours = {"namespace": "team", "job": "demo-pods"}

    def series(name, values, **labels):
        listed = ",".join(f'{key}="{value}"' for key, value in (ours | labels).items())
        return {"series": f"{name}{{{listed}}}", "values": values}

    def fired(alert, when, *labels):
        alerts = [{"exp_labels": each} for each in labels]
        return {"eval_time": when, "alertname": alert, "exp_alerts": alerts}

    p95 = "nv_inference_request_summary_us"
    history = [
        series(p95, "1100000+0x20", model="slow", pod="a", quantile=0.95),
        series(p95, "1000+0x20", model="slow", pod="b", quantile=0.95),
        series(p95, "900000+0x20", model="quick", quantile=0.95),
        series(p95, "9000000+0x20", model="quick", quantile=0.99),
        series(p95, "9000000+0x20", model="theirs", quantile=0.95, namespace="other"),
        series("nv_inference_request_success", "5+0x20", model="dead"),
        series("nv_inference_request_failure", "0+9x20", model="dead"),
        series("up", "1+0x8 0+0x20"),
    ]
    expected = [
        fired("LatencyIsHigh", "1m"),
        fired("LatencyIsHigh", "3m", ours | {"model": "slow"}),
        fired("RequestsAreFailing", "4m", ours | {"model": "dead"}),
        fired("TritonDown", "3m"),
        fired("TritonDown", "5m", {}),
    ]
    test = {"interval": "15s", "input_series": history, "alert_rule_test": expected}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    for objective, status in [(1000, 0), (2000, 1)]:
        rules = render(monitoring={"enabled": True, "p95Ms": objective})["PrometheusRule", "demo"]
        (tmp_path / "rules.yml").write_text(json.dumps(rules["spec"]))
        done = run(["promtool", "test", "rules", tmp_path / "test.yml"])
        assert done.returncode == status, done.stdout + done.stderr
