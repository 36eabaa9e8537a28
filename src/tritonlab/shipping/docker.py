"""A terminal for Docker that removes the containers and images that it made, and no others."""

import atexit
import json
import os
import shlex

from tritonlab import LabError
from tritonlab.server import network
from tritonlab.shipping.recipe import BASE
from tritonlab.shipping.terminal import Terminal
from tritonlab_tools.client.addresses import bypass_proxy


class Docker(Terminal):
    def __init__(self) -> None:
        super().__init__()
        self._containers: list[str] = []
        self._images: list[str] = []
        # `--build-arg TRITON_BASE`, with no value, takes this one.
        base = self._environment["TRITON_BASE"] = os.environ.get("TRITON_BASE") or BASE
        again = "Then run the cell that calls Docker() again."
        if not self.has("docker"):
            self._lacks = f"this needs Docker: https://docs.docker.com/engine/install/. {again}"
        elif not self._succeeds("docker info"):
            self._lacks = f"Docker does not answer. Start it, until `docker info` works. {again}"
        elif not self._succeeds(f"docker image inspect {shlex.quote(base)}"):
            # Never pulled unasked: it is many GB.
            self._lacks = (
                f"this needs NVIDIA's image, many GB. Get it with: docker pull {base}\n{again}"
            )
        self._base = base
        atexit.register(self.close)

    def __repr__(self) -> str:
        if self._lacks:
            return f"The cells that use Docker will be skipped: {self._lacks}"
        version = self.read("docker version --format {{.Server.Version}}")
        return f"Docker {version}. The base image is {self._base}."

    def free_address(self) -> str:
        """HOST:PORT on loopback, for --publish."""
        bypass_proxy(network.LOOPBACK)
        return f"{network.LOOPBACK}:{network.free_http_port()}"

    def build(self, line: str) -> None:
        """Run a `docker build --tag NAME`, and remember the name."""
        words = shlex.split(line)
        if "--tag" not in words[:-1]:
            raise LabError("Give that image a name with `--tag NAME`, so that it can be removed.")
        self.run(line, last=0)
        self._images.append(words[words.index("--tag") + 1])

    def start(self, line: str) -> str:
        """Run a `docker run --detach`, and return the container's id."""
        if "--detach" not in line.split():
            raise LabError("Add --detach, or that command would not end.")
        print("$", line, flush=True)
        self._containers.append(container := self.read(line)[:12])
        print(container)
        return container

    def state(self, container: str) -> str:
        """Its health, such as `starting`, if it runs with a check. Or else such as `exited`."""
        state = json.loads(self.read(f"docker inspect {container}"))[0]["State"]
        return str((state.get("Health", state) if state["Running"] else state)["Status"])

    def close(self) -> None:
        while self._containers:
            self._run(f"docker rm --force {self._containers.pop()}")
        while self._images:
            self._run(f"docker rmi {shlex.quote(self._images.pop())}")
