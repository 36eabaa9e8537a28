"""A terminal whose kubectl and helm reach only the context and the namespace that were named."""

import atexit
import json
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from tritonlab import LabError
from tritonlab.shipping.terminal import Terminal
from tritonlab_tools.repository import not_found

LABEL = "tritonlab/made-by"  # on each namespace and each Helm release that is ours to remove


def require_namespace(name: str) -> None:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise LabError(f"{name!r} cannot be a namespace. Use up to 63 of a-z, 0-9 and -.")


class Cluster(Terminal):
    def __init__(self, context: str | None, namespace: str | None) -> None:
        super().__init__()
        self.context, self.namespace = context, namespace
        self._releases: set[str] = set()
        if missing := [program for program in ("kubectl", "helm") if not self.has(program)]:
            self._lacks = (
                f"this needs {' and '.join(missing)}, and a cluster. See docs/kubernetes.md."
            )
        elif not context or not namespace:
            self._lacks = (
                "this needs a cluster, such as kind's (https://kind.sigs.k8s.io). Set CONTEXT, "
                "NAMESPACE and LOAD_IMAGE, and run their cell and the later ones again."
            )
        else:
            require_namespace(namespace)
            self._choose(context, namespace)
            atexit.register(self.close)

    def __repr__(self) -> str:
        if self._lacks:
            return f"The cells that use a cluster will be skipped: {self._lacks}"
        version = json.loads(self.read("kubectl get --raw /version"))["gitVersion"]
        return f"Kubernetes {version}, context {self.context}, namespace {self.namespace}"

    def _choose(self, context: str, namespace: str) -> None:
        """A kubeconfig in front of the user's, which stays as it is. It holds no credentials."""
        listed = json.loads(self.read("kubectl config view --output json"))["contexts"] or []
        contexts = {each["name"]: each["context"] for each in listed}
        if context not in contexts:
            raise LabError(not_found("context", context, contexts))
        ours = {"name": context, "context": contexts[context] | {"namespace": namespace}}
        self._folder = tempfile.TemporaryDirectory()
        front = Path(self._folder.name, "kubeconfig")
        front.write_text(json.dumps({"current-context": context, "contexts": [ours]}))
        theirs = self._environment.get("KUBECONFIG") or Path.home() / ".kube/config"
        others = {name for name in self._environment if re.match("HELM_(KUBE|NAMESPACE)", name)}
        self._environment = {k: v for k, v in self._environment.items() if k not in others}
        self._environment["KUBECONFIG"] = f"{front}:{theirs}"
        if not self._succeeds("kubectl get --raw /version --request-timeout 15s"):
            raise LabError(f"The cluster of {context} does not answer. Start it, or log in again.")

    def install(self, line: str, *, check: bool = True) -> None:
        """Run a `helm upgrade --install NAME`, unless NAME is someone else's release."""
        words = line.split()
        if words[:3] != ["helm", "upgrade", "--install"] or len(words) < 5:
            raise LabError("Start that command with: helm upgrade --install NAME CHART")
        release = words[3]
        if self._succeeds(f"kubectl create namespace {self.namespace}"):
            self.read(f"kubectl label namespace {self.namespace} {LABEL}=lesson")
        if release in self._listed() - self._listed(f"--selector {LABEL}=lesson"):
            raise LabError(
                f"{self.namespace} already has a release named {release}, which no lesson made. "
                "Name another namespace."
            )
        self._releases.add(release)
        print("$", line, flush=True)
        done = self._run(f"{line} --labels {LABEL}=lesson")
        if check and done.returncode:
            pods = self._run("kubectl get pods").stdout
            raise LabError(f"That command failed:\n{done.stdout[-2000:]}\n{pods}")
        outcome = re.findall(r"(?m)^(?:REVISION|STATUS|Error): .*", done.stdout)
        print(*outcome, sep="\n")

    def _listed(self, selector: str = "") -> set[str]:
        return set(self.read(f"helm list --short {selector}").split())

    def is_settled(self) -> bool:
        """Whether no pod of the chart's is still stopping."""
        pods = "kubectl get pods --selector app.kubernetes.io/name=triton"
        return not self.read(f"{pods} --output jsonpath={{..metadata.deletionTimestamp}}")

    @contextmanager
    def meanwhile(self, line: str) -> Iterator[list[dict[str, Any]]]:
        """Run the test bench's callers while the `with` lasts. Then the list has their counts."""
        print("$", line, "&", flush=True)
        counts: list[dict[str, Any]] = []
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = shlex.split(line)
        with subprocess.Popen(words, env=self._environment, text=True, **pipes) as callers:
            assert callers.stdout
            if callers.stdout.readline().strip() != "Calling":
                raise LabError(f"The callers did not start:\n{callers.communicate()[1][-2000:]}")
            try:
                yield counts
            finally:
                report, complaints = callers.communicate("stop\n")
        if callers.returncode:
            raise LabError(f"The callers failed:\n{complaints[-2000:]}")
        counts += json.loads(report)

    def query(self, promql: str) -> list[dict[str, Any]]:
        """Ask the test bench's Prometheus, through the API server."""
        service = f"/api/v1/namespaces/{self.namespace}/services/test-bench-prometheus:9090"
        path = f"{service}/proxy/api/v1/query?{urlencode({'query': promql})}"
        return list(json.loads(self.read(f"kubectl get --raw {path}"))["data"]["result"])

    def close(self) -> None:
        """Remove the releases that this made, and the namespace if a lesson made it."""
        if not self._releases:
            return
        releases, self._releases = " ".join(sorted(self._releases)), set()
        self.run(f"helm uninstall {releases} --ignore-not-found", check=False)
        made = self._run(f"kubectl get namespaces --selector {LABEL}=lesson --output name").stdout
        if f"namespace/{self.namespace}" in made.split() and not self._listed():
            self.run(f"kubectl delete namespace {self.namespace} --wait=false")
