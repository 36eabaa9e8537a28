"""`tritonlab openai` in the background, for a lesson or a benchmark."""

import os
import re
import subprocess
import sys
import tempfile
from typing import Self

from tritonlab import LabError
from tritonlab.gateway import COURSE_TOKENIZER, KEY_VARIABLE
from tritonlab.server import Endpoint, leash
from tritonlab.server.network import LOOPBACK
from tritonlab_tools.client.addresses import bypass_proxy


class Gateway:
    """Returns once it listens at `url`, on loopback. It ends with the thread that started it."""

    def __init__(self, model: Endpoint, tokenizer: str = COURSE_TOKENIZER) -> None:
        self.model = model
        self.arguments = ["openai", model.name, "--url", model.grpc, "--tokenizer", tokenizer]
        bypass_proxy(LOOPBACK)
        leashed = leash.prefix()
        with tempfile.TemporaryFile("w+") as complaints:
            self._process = subprocess.Popen(
                [*leashed, sys.executable, "-P", "-m", "tritonlab", *self.arguments, "--port=0"],
                stdout=subprocess.PIPE,
                stderr=complaints,
                text=True,
                env=os.environ | {KEY_VARIABLE: ""},
                start_new_session=True,  # so that interrupting a cell does not end it
            )
            assert self._process.stdout
            found = re.search(r"http://\S+/v1", self._process.stdout.readline())
            if not found:
                self.stop()
                complaints.seek(0)
                raise LabError(complaints.read().strip().removeprefix("tritonlab: "))
        self.url = found[0]

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
