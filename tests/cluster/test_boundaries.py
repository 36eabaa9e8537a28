"""A lesson removes what it made, and nothing else."""

import secrets

import pytest
from helpers import run

from tritonlab import LabError
from tritonlab.shipping import Cluster

pytestmark = pytest.mark.cluster


def test_someone_elses_namespace_and_release_are_left_alone(context, tmp_path, monkeypatch):
    namespace = f"tritonlab-test-{secrets.token_hex(4)}"
    (tmp_path / "Chart.yaml").write_text("{ apiVersion: v2, name: empty, version: 1.0.0 }")
    there = ["--namespace", namespace]
    run(["helm", "install", "theirs", tmp_path, *there, "--create-namespace"], check=True)
    try:
        monkeypatch.setenv("HELM_NAMESPACE", "not-this-one")
        cluster = Cluster(context, namespace)
        with pytest.raises(LabError, match="which no lesson made"):
            cluster.install(f"helm upgrade --install theirs {tmp_path}")
        cluster.install(f"helm upgrade --install ours {tmp_path}")
        assert run(["helm", "list", "--short", *there]).stdout.split() == ["ours", "theirs"]
        cluster.close()
        assert run(["helm", "list", "--short", *there]).stdout.split() == ["theirs"]
        assert "Active" in run(["kubectl", "get", "namespace", namespace]).stdout
    finally:
        run(["kubectl", "delete", "namespace", namespace, "--wait=false"])


def test_the_current_context_is_never_taken(context, capsys):
    unnamed = Cluster(None, "some-namespace")
    assert not unnamed.available() and "Skipped" in capsys.readouterr().out
    with pytest.raises(LabError, match="Set CONTEXT"):
        unnamed.run("kubectl get pods")
    with pytest.raises(LabError, match="no context named"):
        Cluster(f"{context}x", "some-namespace")
