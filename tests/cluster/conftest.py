"""These tests take the cluster at KUBECONFIG, and work in namespaces of their own.

TRITONLAB_LOAD_IMAGE is the command that gets local images into it: `kind load docker-image`.
"""

import json
import os
import secrets
import shlex

import pytest
from cluster_helpers import PATIENCE, Release
from helpers import CONFIG, ROOT, run, write_model
from image_helpers import build, give_up, package_and_build, remove_images, require_docker

from tritonlab.shipping import Cluster


@pytest.fixture(scope="session", autouse=True)
def context():
    if not (os.environ.get("KUBECONFIG") and os.environ.get("TRITONLAB_LOAD_IMAGE")):
        give_up("needs KUBECONFIG and TRITONLAB_LOAD_IMAGE: see CONTRIBUTING.md")
    require_docker()
    return run(["kubectl", "config", "current-context"], check=True).stdout.strip()


@pytest.fixture(scope="session")
def load_images(context):
    def load(*tags):
        done = run([*shlex.split(os.environ["TRITONLAB_LOAD_IMAGE"]), *tags])
        assert done.returncode == 0, done.stderr

    if stand_ins := list(filter(None, map(os.environ.get, ["PROXY_IMAGE", "PROMETHEUS_BASE"]))):
        load(*stand_ins)
    return load


@pytest.fixture(scope="session")
def images(tmp_path_factory, load_images):
    """`echo` answers with the name of its config, after 20 ms. In `broken` it does not load."""
    folder, name = tmp_path_factory.mktemp("images"), f"tritonlab-test-{secrets.token_hex(4)}"
    (folder / "lines.txt").write_text("hello\n")
    parameter = "self.config['parameters']['name']['string_value']"
    answer = f"1 / 0 if text == 'fail' else time.sleep(0.02) or {parameter}"
    named = CONFIG + 'parameters { key: "name", value: { string_value: "default" } }\n'
    model = write_model(folder / "models", answer=answer, config=named)
    (model / "configs").mkdir()
    (model / "configs/other.pbtxt").write_text(named.replace("default", "other"))
    options = [f"{name}:echo", "--input-data", folder / "lines.txt"]
    tags = {"echo": package_and_build(folder / "models", folder / "echo-out", *options)}
    write_model(folder / "broken", initialize="raise RuntimeError('no weights')")
    (folder / "broken/Dockerfile").write_text(
        f"FROM {tags['echo']}\nCOPY --chown=1000 echo/1 /models/echo/1\n"
    )
    tags["broken"] = build(folder / "broken", f"{name}:broken")
    tags["callers"] = build(ROOT / "deploy/test-bench", f"{name}:callers", MODEL_IMAGE=tags["echo"])
    load_images(*tags.values())
    yield tags | {"folder": folder / "echo-out"}
    remove_images(*tags.values())


@pytest.fixture(scope="session")
def cluster(context):
    cluster = Cluster(context, f"tritonlab-test-{secrets.token_hex(4)}")
    yield cluster
    cluster.close()


@pytest.fixture(scope="session")
def usual_values(images, tmp_path_factory):
    """Those that `./lab package` wrote, and then small pods and short waits."""
    values = {
        "image": images["echo"],
        "resources": {"requests": {"cpu": "50m", "memory": "100Mi"}, "limits": {"cpu": "900m"}},
        "health": {"periodSeconds": 4, "timeoutSeconds": 3},
        "drain": {"seconds": 4, "exitTimeoutSeconds": 10},
        "proxy": {"resources": {"requests": {"cpu": "10m"}}},
        "monitoring": {"p95Ms": 200, "for": "6s"},
        "env": {"AWS_EC2_METADATA_DISABLED": "true"},
    }
    if proxy := os.environ.get("PROXY_IMAGE"):
        values["proxy"]["image"] = proxy
    file = tmp_path_factory.mktemp("values") / "usual.json"
    file.write_text(json.dumps(values))
    return [str(images["folder"] / "values.yaml"), str(file)]


@pytest.fixture(scope="session")
def release(cluster, images, usual_values, tmp_path_factory):
    """Two replicas and two proxies, with the test bench beside them."""
    release = Release(cluster, "echo", usual_values)
    bench = {
        "callersImage": images["callers"],
        "rules": release.render("alerts.yaml", monitoring={"enabled": True}),
    }
    if prometheus := os.environ.get("PROMETHEUS_BASE"):
        bench["prometheusImage"] = prometheus
    file = tmp_path_factory.mktemp("values") / "bench.json"
    file.write_text(json.dumps(bench))
    release.upgrade(wait=False)
    chart = shlex.quote(str(ROOT / "deploy/test-bench"))
    wait = f"--wait --timeout {PATIENCE}s"
    cluster.install(f"helm upgrade --install test-bench {chart} --values {file} {wait}")
    release.settle()
    return release


@pytest.fixture
def another(cluster, usual_values):
    """A second release, which the test installs."""
    release = Release(cluster, f"another-{secrets.token_hex(2)}", usual_values)
    yield release
    release.remove()
