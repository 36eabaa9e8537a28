"""The chart on a real cluster, through kubectl and helm."""

import json
import shlex
from dataclasses import dataclass

import yaml
from helpers import ROOT, eventually

from tritonlab.shipping import Cluster

CHART = shlex.quote(str(ROOT / "deploy/triton"))
BENCH = "deployment/test-bench-callers"
PATIENCE = 180


@dataclass
class Release:
    cluster: Cluster
    name: str
    values: list[str]  # files, each over the one before

    def _files(self, values):
        path = f"{self.values[0]}.{self.name}.json"
        with open(path, "w") as file:  # noqa: PTH123
            json.dump(values, file)
        return " ".join(f"--values {each}" for each in [*self.values, path])

    def upgrade(self, wait=True, **values):
        """To the usual values, and these over them."""
        line = f"helm upgrade --install {self.name} {CHART} {self._files(values)}"
        self.cluster.install(line + f" --wait --timeout {PATIENCE}s" * wait)
        if wait:
            self.settle()

    def render(self, template, **values):
        line = f"helm template {self.name} {CHART} {self._files(values)}"
        return self.cluster.read(f"{line} --show-only templates/{template}")

    def pods(self, component="server"):
        labels = f"app.kubernetes.io/instance={self.name},app.kubernetes.io/component={component}"
        found = json.loads(self.cluster.read(f"kubectl get pods -l {labels} -o json"))["items"]
        return {pod["metadata"]["name"]: pod for pod in found}

    def settle(self):
        """Until each pod is ready, and those that were to stop have gone."""

        def settled():
            pods = [*self.pods().values(), *self.pods("proxy").values()]
            return all(is_ready(pod) and "deletionTimestamp" not in pod["metadata"] for pod in pods)

        assert eventually(settled, PATIENCE), self.cluster.read("kubectl get pods")

    def shell(self, pod, script):
        return self.cluster.read(f"kubectl exec {pod} -- sh -c {shlex.quote(script)}")

    def curl(self, path, options=""):
        """The status, through the Service."""
        url = f"http://{self.name}:8000/v2/{path}"
        return self.shell(BENCH, f"curl -s -o /dev/null -w %{{http_code}} {options} {url}")

    def answer(self, pod):
        url = "http://127.0.0.1:8000/v2/models/echo/infer"
        request = {"inputs": [{"name": "IN", "datatype": "BYTES", "shape": [1], "data": ["hi"]}]}
        reply = self.shell(pod, f"curl -s -d '{json.dumps(request)}' {url}")
        return json.loads(reply)["outputs"][0]["data"][0]

    def answered(self):
        """By each replica, so far."""
        url = "http://127.0.0.1:8000/v2/models/echo/stats"
        stats = {pod: json.loads(self.shell(pod, f"curl -s {url}")) for pod in self.pods()}
        return {pod: each["model_stats"][0]["inference_count"] for pod, each in stats.items()}

    def callers(self, options=""):
        program = f"python3 /client/callers.py {self.name} /health/echo.json {options}"
        return self.cluster.meanwhile(f"kubectl exec -i {BENCH} -- {program}")

    def remove(self):
        self.cluster.read(f"helm uninstall {self.name} --ignore-not-found")


def is_ready(pod):
    return any(each["ready"] for each in pod["status"].get("containerStatuses", []))


def restarts(pod):
    return sum(each["restartCount"] for each in pod["status"].get("containerStatuses", []))


def apply(cluster, folder, *objects):
    (folder / "objects.yaml").write_text(yaml.safe_dump_all(objects))
    cluster.read(f"kubectl apply -f {folder}/objects.yaml")


def adapter_rule():
    values = yaml.safe_load((ROOT / "deploy/triton/files/prometheus-adapter.yaml").read_text())
    (rule,) = values["rules"]["custom"]
    return rule


def queue_query(namespace):
    """As prometheus-adapter fills it in."""
    query = adapter_rule()["metricsQuery"].replace("<<.GroupBy>>", "pod")
    return query.replace("<<.LabelMatchers>>", f'namespace="{namespace}"')
