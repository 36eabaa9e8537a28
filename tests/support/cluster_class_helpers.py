"""An instructor with a class on the test cluster."""

import contextlib
import json
import os
import secrets
import shutil
from pathlib import Path

import requests
from helpers import eventually, run, started, tritonlab

from tritonlab import weights
from tritonlab.classroom import hub
from tritonlab.classroom.kernels import Kernel
from tritonlab.classroom.kubernetes import kubectl, runner
from tritonlab.classroom.room import load_room
from tritonlab.server import network
from tritonlab.settings import cache_folder
from tritonlab.weights.cache import CHECKSUMS
from tritonlab.weights.tracks import load_track

ROSTER = "Name,Work Email\r\nZoë,zoe@example.org\r\nMax,max@example.org\r\nIda,ida@example.org\r\n"
# Small enough for a node of two cores.
VALUES = """\
files: { accessMode: ReadWriteOnce, size: 20Gi }
seats:
  requests: { cores: 0.1, memoryGb: 0.5 }
hub:
  requests: { cpu: 50m }
triton:
  resources:
    requests: { cpu: 100m, memory: 1Gi }
  env: { AWS_EC2_METADATA_DISABLED: "true" }
"""


class Instructor:
    def __init__(self, home, context):
        self.home, self.context, self.folder = home, context, home / "the class é"
        self.namespace, self.port = (
            f"tritonlab-test-{secrets.token_hex(4)}",
            network.free_http_port(),
        )
        (home / "roster.csv").write_text(ROSTER)
        (home / "values.yaml").write_text(VALUES)
        self.kubectl("create", "namespace", self.namespace)
        strictest = "pod-security.kubernetes.io/enforce=restricted"
        self.kubectl("label", "namespace", self.namespace, strictest)
        self.has_provisioner = "is-default-class" in self.kubectl(
            "get", "storageclass", "-o", "json"
        )
        lend_weights(self.give_volume("class-files"))

    def __call__(self, *arguments, check=True, folder=None):
        variables = {"TRITONLAB_CLASS": folder or self.folder}
        done = tritonlab(*arguments, env=variables, cwd=self.home)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def first_options(self, images):
        where = [
            f"--context={self.context}",
            f"--namespace={self.namespace}",
            f"--port={self.port}",
        ]
        named = [f"--image={images[0]}", f"--triton-image={images[1]}", "--values=values.yaml"]
        return ["roster.csv", "--kubernetes", *where, *named, "--track=cpu", "--memory=1.5"]

    @property
    def room(self):
        return load_room(self.folder)

    def kubectl(self, *arguments, **options):
        done = run(["kubectl", f"--namespace={self.namespace}", *arguments], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def status(self):
        return " ".join(self("class", "status").split())

    def give_volume(self, claim):
        """A folder of this machine's, for a cluster that cannot make volumes by itself."""
        if self.has_provisioner:
            return None
        folder = self.home / f"{self.namespace}-{secrets.token_hex(2)}"
        folder.mkdir()
        os.chown(folder, 1000, 1000)
        volume = {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": folder.name, "labels": {"for": self.namespace}},
            "spec": {
                "capacity": {"storage": "20Gi"},
                "accessModes": ["ReadWriteOnce"],
                "hostPath": {"path": str(folder)},
                "claimRef": {"namespace": self.namespace, "name": claim},
            },
        }
        self.kubectl("create", "-f", "-", input=json.dumps(volume))
        return folder

    @contextlib.contextmanager
    def tunnel(self):
        """The port-forward that `up` tells the instructor to run. It ends with the hub's pod."""
        room = self.room
        with started(kubectl.command(room, "port-forward", "service/class", str(self.port))):
            assert eventually(lambda: not network.is_free(self.port))
            yield room

    def kernel(self, login):
        room = self.room
        with runner.reach(room):
            hub.start_seat(room, login)
        return Kernel(room, login)

    def logs_in(self, login, password):
        with requests.Session() as browser:
            page = f"{self.room.url}hub/login"
            browser.get(page, timeout=60)
            form = {"username": login, "password": password, "_xsrf": browser.cookies["_xsrf"]}
            return browser.post(page, form, allow_redirects=False, timeout=60).is_redirect

    def leave(self):
        self.kubectl("delete", "namespace", self.namespace, "--wait=false")
        self.kubectl("delete", "pv", f"--selector=for={self.namespace}", "--wait=false")
        for volume in self.home.glob(f"{self.namespace}-*"):
            shutil.rmtree(volume, ignore_errors=True)


def lend_weights(volume):
    """A cluster with no volumes of its own has no network either."""
    if not volume:
        return
    cache, target = cache_folder(), volume / "weights"
    made = [file.parent for depth in ("*", "*/*/*") for file in cache.glob(f"{depth}/{CHECKSUMS}")]
    copies = {each: target / "tritonlab" / each.relative_to(cache) for each in made}
    for name in weights.weights_of_track(load_track("cpu")):
        if not name.startswith("$"):
            model = Path(weights.hub.downloaded(name)).parents[1]
            copies[model] = target / "huggingface/hub" / model.name
    for source, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        run(["cp", "--archive", source, copy], check=True)
    run(["chown", "-hR", "1000:1000", volume], check=True)
