import json
import os
import re
import signal
import subprocess

import requests
from helpers import ROOT

from tritonlab.classroom import compose
from tritonlab.server import network
from tritonlab_tools.client.addresses import bypass_proxy

NO_GPU = ["--file=docker-compose.yml", "--file=docker/no-gpu.yml"]


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=True).stdout


def inspect(container):
    return json.loads(docker("inspect", container))[0]


def crash(container):
    """Kill its program. Docker takes `docker kill` for a wish that it stay down."""
    pid = inspect(container)["State"]["Pid"]
    try:
        os.kill(pid, signal.SIGKILL)
    except PermissionError:  # it runs as another user
        subprocess.run(["docker", "exec", container, "sh", "-c", "kill -9 -1"])


class Stack:
    """A Compose project of the tests' own, on free ports, with no volume before or after."""

    def __init__(self, project, **settings):
        http, other = network.free_http_port(), network.free_http_port()
        bypass_proxy(network.LOOPBACK)
        self.http, self.grpc = f"127.0.0.1:{http}", f"127.0.0.1:{http + 1}"
        self.jupyter, self.prometheus = (f"http://127.0.0.1:{other + n}" for n in (0, 1))
        ports = {"TRITON_HTTP": http, "TRITON_GRPC": http + 1, "TRITON_METRICS": http + 2}
        ports |= {"JUPYTER": other, "PROMETHEUS": other + 1}
        settings |= {f"{name}_PORT": port for name, port in ports.items()}
        self.settings = {"COMPOSE_PROJECT_NAME": project} | {k: str(v) for k, v in settings.items()}

    def __enter__(self):
        self.__exit__()
        return self

    def __exit__(self, *error):
        self.compose("--profile=*", "down", "--volumes", "--timeout=3")

    def compose(self, *arguments, check=True, **options):
        done = subprocess.run(
            [*compose.program(), f"--env-file={os.devnull}", *NO_GPU, *arguments],
            cwd=ROOT,
            env=os.environ | self.settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=3600,
            **options,
        )
        if check and done.returncode:
            logs = self.compose("--profile=*", "logs", "--tail=30", check=False).stdout
            raise AssertionError(f"{arguments} failed:\n{done.stdout[-3000:]}\n{logs}")
        return done

    def container(self, service):
        return self.compose("--profile=*", "ps", "--all", "--quiet", service).stdout.strip()

    def contents(self, service, method, path, **body):
        """JupyterLab's API for files, by the link that it printed."""
        logs = self.compose("--profile=*", "logs", service).stdout
        token = re.findall(rf"{self.jupyter}/lab\S*\?token=(\w+)", logs)[-1]
        url = f"{self.jupyter}/api/contents/{path}"
        return requests.request(method, url, params={"token": token}, json=body or None, timeout=60)

    def write(self, service, path, text):
        assert self.contents(service, "PUT", path, type="file", format="text", content=text).ok

    def read(self, service, path):
        return self.contents(service, "GET", f"{path}?type=file&format=text").json()["content"]
