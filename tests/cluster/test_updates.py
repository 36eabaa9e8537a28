"""Under steady load, with no retries. test_lesson.py shows that these callers do see failures."""

import time

import pytest
from cluster_helpers import PATIENCE, is_ready, restarts
from helpers import eventually

pytestmark = pytest.mark.cluster


def assert_none_failed(counts):
    print(counts)
    assert [(each["failed"], each["usual error"]) for each in counts] == [(0, "")] * 3
    assert min(each["sent"] for each in counts) >= 30


def test_calls_on_one_grpc_channel_reach_both_replicas(release):
    before = release.answered()
    with release.callers("--grpc-only --pause 0") as counts:
        time.sleep(3)
    shares = [
        (count - before[pod]) / counts[0]["sent"] for pod, count in release.answered().items()
    ]
    assert len(shares) == 2 and min(shares) > 0.3


def test_a_rolling_update_and_a_scale_down_fail_no_request(release):
    old = set(release.pods())
    with release.callers("--each 2") as counts:
        release.upgrade(configName="other")
        new = set(release.pods())
        release.upgrade(configName="other", replicas=1)
    assert_none_failed(counts)
    assert (len(new - old), len(release.pods())) == (2, 1)
    assert release.answer(*release.pods()) == "other"


def test_replacing_the_proxies_fails_no_request(release):
    old = set(release.pods("proxy"))
    with release.callers("--each 2") as counts:
        release.cluster.read("kubectl rollout restart deployment/echo-proxy")
        release.cluster.read(f"kubectl rollout status deployment/echo-proxy --timeout {PATIENCE}s")
        release.settle()
    assert_none_failed(counts)
    assert not old & set(release.pods("proxy"))


def test_a_version_that_does_not_load_takes_no_traffic_and_is_rolled_back(release, images):
    release.upgrade(configName="other", replicas=1)
    old = set(release.pods())

    def new_pods():
        return [pod for name, pod in release.pods().items() if name not in old]

    with release.callers("--each 2") as counts:
        release.upgrade(wait=False, configName="other", replicas=1, image=images["broken"])
        assert eventually(lambda: any(map(restarts, new_pods())), PATIENCE)
        (broken,) = new_pods()
        assert not is_ready(broken)
        logs = f"kubectl logs {broken['metadata']['name']}"
        assert eventually(lambda: "no weights" in release.cluster._run(logs).stdout)
        release.cluster.read(f"helm rollback echo --wait --timeout {PATIENCE}s")
        release.settle()
    assert_none_failed(counts)
    assert set(release.pods()) == old


def test_a_killed_stub_gets_its_pod_restarted(release):
    name, pod = next(iter(release.pods().items()))
    release.shell(name, "kill -9 $(pidof triton_python_backend_stub)")
    assert eventually(lambda: not is_ready(release.pods()[name]), PATIENCE)
    assert eventually(lambda: restarts(release.pods()[name]) == restarts(pod) + 1, PATIENCE)
    release.settle()
    assert release.answer(name) in ("default", "other")
