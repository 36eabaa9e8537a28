"""One replica with too many callers, seen through a real Prometheus."""

import json

import pytest
from cluster_helpers import PATIENCE, adapter_rule, apply, is_ready, queue_query, restarts
from dashboard_helpers import panels_without_data
from helpers import ROOT, eventually, run

pytestmark = pytest.mark.cluster

API = "v1beta2.custom.metrics.k8s.io"


def queue_ms(release):
    found = release.cluster.query(queue_query(release.cluster.namespace))
    return [float(each["value"][1]) for each in found if each["metric"]["pod"] in release.pods()]


def firing(release):
    found = release.cluster.query('ALERTS{alertstate="firing"}')
    return {each["metric"]["alertname"] for each in found}


@pytest.fixture(scope="module")
def overloaded(release):
    """Each request waits for 3.6 s, which is longer than the health check does."""
    release.upgrade(replicas=1)
    (calm,) = eventually(lambda: queue_ms(release), PATIENCE)
    assert calm < 50 and "LatencyIsHigh" not in firing(release)
    with release.callers("--grpc-only --each 180 --pause 0"):
        yield release
    release.upgrade()


def test_the_autoscalers_query_rises_and_the_alert_fires(overloaded):
    assert eventually(lambda: queue_ms(overloaded)[0] > 1000, PATIENCE)
    assert eventually(lambda: "LatencyIsHigh" in firing(overloaded), PATIENCE)
    assert "TritonDown" not in firing(overloaded)


def test_every_panel_has_data(overloaded):
    failing = {"inputs": [{"name": "IN", "datatype": "BYTES", "shape": [1], "data": ["fail"]}]}
    assert overloaded.curl("models/echo/infer", f"-d '{json.dumps(failing)}'") == "500"
    assert panels_without_data(overloaded.cluster.query) == []


@pytest.fixture
def adapter(overloaded, images, tmp_path):
    cluster = overloaded.cluster
    if API in cluster.read("kubectl get apiservices"):
        pytest.skip("this cluster has a custom metrics API of its own, which must not be replaced")
    files = ["-keyout", tmp_path / "key.pem", "-out", tmp_path / "certificate.pem"]
    run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=adapter", *files]
    )
    data = {file.name: file.read_text() for file in tmp_path.glob("*.pem")}
    data["adapter.py"] = (ROOT / "tests/support/stand_in_adapter.py").read_text()
    named = {"apiVersion": "v1", "metadata": {"name": "adapter", "labels": {"app": "adapter"}}}
    variables = {"METRIC": adapter_rule()["name"]["as"], "QUERY": queue_query(cluster.namespace)}
    container = {
        "name": "adapter",
        "image": images["echo"],
        "command": ["python3", "/adapter/adapter.py"],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "volumeMounts": [{"name": "files", "mountPath": "/adapter"}],
    }
    volume = {"name": "files", "secret": {"secretName": "adapter"}}
    version, _, group = API.partition(".")
    api = {
        "group": group,
        "version": version,
        "service": {"name": "adapter", "namespace": cluster.namespace, "port": 8443},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    apply(
        cluster,
        tmp_path,
        named | {"kind": "Secret", "stringData": data},
        named | {"kind": "Pod", "spec": {"containers": [container], "volumes": [volume]}},
        named
        | {"kind": "Service", "spec": {"selector": {"app": "adapter"}, "ports": [{"port": 8443}]}},
        {
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": API},
            "spec": api,
        },
    )
    try:
        cluster.read(
            f"kubectl wait --for condition=Available apiservice/{API} --timeout {PATIENCE}s"
        )
        yield
    finally:
        cluster.read(f"kubectl delete -f {tmp_path}/objects.yaml --grace-period 1")


def test_the_real_autoscaler_adds_a_replica_and_the_busy_one_was_never_restarted(
    overloaded, adapter
):
    (busy,) = overloaded.pods().values()
    assert (is_ready(busy), restarts(busy)) == (True, 0)
    overloaded.upgrade(autoscaling={"enabled": True, "minReplicas": 1, "maxReplicas": 2})
    assert eventually(lambda: sum(map(is_ready, overloaded.pods().values())) == 2, PATIENCE)
    assert "triton_queue_ms above target" in overloaded.cluster.read("kubectl describe hpa echo")
    assert overloaded.pods()[busy["metadata"]["name"]]["status"]["containerStatuses"][0]["ready"]
    assert restarts(overloaded.pods()[busy["metadata"]["name"]]) == 0
