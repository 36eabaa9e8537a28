"""What the chart's pods are like, where their models come from, and where they are placed."""

import base64
import json
import secrets
import shutil

import pytest
from cluster_helpers import PATIENCE, apply
from helpers import eventually
from image_helpers import build, give_up, remove_images

from tritonlab import LabError

pytestmark = pytest.mark.cluster

ALONE = {"replicas": 1, "proxy": {"enabled": False}, "drain": {"seconds": 0}}


def test_a_pod_is_not_root_cannot_write_its_root_and_has_shared_memory(release):
    pod = next(iter(release.pods()))
    assert release.shell(pod, "id -u") == "1000"
    assert release.shell(pod, "touch /var/tmp/file 2>&1 || true").endswith("Read-only file system")
    assert release.shell(pod, "df --output=fstype,size -h /dev/shm").split()[-2:] == [
        "tmpfs",
        "1.0G",
    ]
    assert release.shell(pod, "echo $OMP_NUM_THREADS; ls /var/run/secrets || true") == "1"


def test_the_control_apis_are_closed_and_even_the_key_unloads_nothing(release):
    secret = release.cluster.read("kubectl get secret echo-admin -o jsonpath={.data.key}")
    key = f"-H 'admin-key: {base64.b64decode(secret).decode()}'"
    unload = "repository/models/echo/unload"
    assert [release.curl(path) for path in ("logging", "trace/setting")] == ["403", "403"]
    assert release.curl(unload, "-X POST") == "403"
    assert release.curl("logging", key) == "200"
    assert release.curl(unload, f"-X POST {key}") not in ("200", "403")
    assert release.curl("models/echo/ready") == "200"


def test_the_disruption_budget_lets_one_replica_go_and_not_two(release, tmp_path):
    def evict(pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        (tmp_path / "eviction.json").write_text(json.dumps(eviction))
        path = f"/api/v1/namespaces/{release.cluster.namespace}/pods/{pod}/eviction"
        release.cluster.read(f"kubectl create --raw {path} -f {tmp_path}/eviction.json")

    allowed = "kubectl get pdb echo-server -o jsonpath={.status.disruptionsAllowed}"
    assert eventually(lambda: release.cluster.read(allowed) == "1")
    first, second = release.pods()
    evict(first)
    with pytest.raises(LabError, match="disruption budget"):
        evict(second)
    release.settle()


def test_models_come_from_a_volume_under_a_config_name(release, another, images, tmp_path):
    model = images["folder"] / "models/echo"
    files = {path: (model / path).read_text() for path in ("1/model.py", "configs/other.pbtxt")}
    data = {str(n): text.replace('"other"', '"volume"') for n, text in enumerate(files.values())}
    metadata = {"name": another.name}
    apply(
        release.cluster,
        tmp_path,
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data},
    )
    items = [{"key": str(n), "path": f"models/echo/{path}"} for n, path in enumerate(files)]
    volume = {"configMap": metadata | {"items": items}}
    repository = {"path": "/from-a-volume", "volume": volume, "subPath": "models"}
    another.upgrade(**ALONE, repository=repository, configName="other", modelControl="explicit")
    assert another.answer(*another.pods()) == "volume"
    assert another.curl("repository/models/echo/unload", "-X POST") == "403"


STORE = """\
minio server /tmp/store --address :9000 &
until curl -sf http://127.0.0.1:9000/minio/health/cluster; do sleep 0.5; done
put() { curl -sSf --aws-sigv4 aws:amz:us-east-1:s3 -u "$MINIO_ROOT_USER:$MINIO_ROOT_PASSWORD" \
  -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -X PUT "$@"; }
put http://127.0.0.1:9000/bucket
cd /models
put --data-binary @echo/1/model.py http://127.0.0.1:9000/bucket/models/echo/1/model.py
sed 's/"default"/"bucket"/' echo/config.pbtxt | put --data-binary @- http://127.0.0.1:9000/bucket/models/echo/config.pbtxt
touch /tmp/filled
wait
"""


def test_models_come_from_s3(release, another, images, load_images, tmp_path):
    cluster, password = release.cluster, secrets.token_hex(16)
    shutil.copy(shutil.which("minio") or give_up("needs minio"), tmp_path)
    (tmp_path / "store.sh").write_text(STORE)
    (tmp_path / "Dockerfile").write_text(
        f"FROM {images['echo']}\nCOPY minio store.sh /usr/local/bin/\n"
        'CMD ["sh", "-e", "/usr/local/bin/store.sh"]\n'
    )
    load_images(tag := build(tmp_path, f"{images['echo']}-store"))
    remove_images(tag)
    settings = f"MINIO_UPDATE=off --env MINIO_ROOT_USER=tester --env MINIO_ROOT_PASSWORD={password}"
    cluster.read(f"kubectl run store --image {tag} --port 9000 --expose --env {settings}")
    assert eventually(lambda: cluster._succeeds("kubectl exec store -- ls /tmp/filled"), PATIENCE)
    keys = {"ACCESS_KEY_ID": "tester", "SECRET_ACCESS_KEY": password, "DEFAULT_REGION": "us-east-1"}
    literals = " ".join(f"--from-literal AWS_{name}={value}" for name, value in keys.items())
    cluster.read(f"kubectl create secret generic store {literals}")

    repository = {"path": "s3://store:9000/bucket/models", "secret": "store"}
    another.upgrade(**ALONE, repository=repository)
    assert another.answer(*another.pods()) == "bucket"
    cluster.read("kubectl delete pod store --grace-period 1 --wait=false")


def test_each_replica_gets_a_gpu_of_its_own_or_waits(release, another, tmp_path):
    """On a made-up node. No kubelet stands behind it, so this tests only the scheduling."""
    cluster, name = release.cluster, f"{release.cluster.namespace}-gpus"
    room = {"cpu": "64", "memory": "256Gi", "pods": "50", "nvidia.com/gpu": "2"}
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"made-up": name}},
        "spec": {"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]},
        "status": {"capacity": room, "allocatable": room},
    }
    not_ready = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists"}
        for key in ("not-ready", "unreachable")
    ]

    def placed():
        return sorted(pod["spec"].get("nodeName", "") for pod in another.pods().values())

    def reasons():
        return str([pod["status"].get("conditions") for pod in another.pods().values()])

    apply(cluster, tmp_path, node)
    try:
        where = {"nodeSelector": {"made-up": name}, "tolerations": not_ready}
        another.upgrade(wait=False, **ALONE | {"replicas": 3}, gpus=1, **where)
        assert eventually(lambda: placed() == ["", name, name]), reasons()
        assert eventually(lambda: "Insufficient nvidia.com/gpu" in reasons()), reasons()
    finally:
        another.remove()
        cluster.read(f"kubectl delete node {name}")
        cluster.read(f"kubectl delete pods -l app.kubernetes.io/instance={another.name} --force")
