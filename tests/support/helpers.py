"""Small real models, and ways to watch processes."""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from unittest.mock import patch

import psutil

from tritonlab import cli
from tritonlab.material import ROOT
from tritonlab.server import live
from tritonlab_tools.client.calls import burst, call
from tritonlab_tools.repository import config_path

DATA = ROOT / "tests/data"

CONFIG = """\
backend: "python"
max_batch_size: 0
input [ { name: "IN", data_type: TYPE_STRING, dims: [ 1 ] } ]
output [ { name: "OUT", data_type: TYPE_STRING, dims: [ 1 ] } ]
"""

MODEL = """\
import json, os, sys, time
import numpy as np
import triton_python_backend_utils as pb_utils
{top}

class TritonPythonModel:
    def initialize(self, args):
        self.args = args
        self.config = json.loads(args["model_config"])
        {initialize}

    def execute(self, requests):
        responses = []
        for request in requests:
            text = pb_utils.get_input_tensor_by_name(request, "IN").as_numpy()[0].decode()
            answer = np.array([str({answer})], dtype=object)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("OUT", answer)]))
        return responses
"""


def write_model(repository, name="echo", answer="text", top="", initialize="", config=CONFIG):
    """A model that answers with the Python expression `answer`, in which `text` is its input."""
    folder = repository / name
    (folder / "1").mkdir(parents=True, exist_ok=True)
    (folder / "config.pbtxt").write_text(config, encoding="utf-8")
    code = MODEL.format(answer=answer, top=top, initialize=initialize)
    (folder / "1" / "model.py").write_text(code, encoding="utf-8")
    return folder


def ask(endpoint, text="hi"):
    reply = call(endpoint, {"IN": text})
    assert reply.status == "OK", reply.message
    return reply.outputs["OUT"][0]


def call_in_one_batch(model, requests):
    """The replies, from a try in which all of the requests shared one execution."""
    for _ in range(10):
        before = live.counters(model)
        replies = burst(model, requests)
        if (live.counters(model) - before).batch_sizes.total() == 1:
            return replies
    raise AssertionError(f"The requests to {model.name} never shared a batch.")


def copy_with_config(model, config_name, destination):
    """A course model whose default is that config, waiting long enough for batches to form."""
    original = ROOT / "model_repository" / model
    folder = shutil.copytree(original, destination, ignore=shutil.ignore_patterns("configs"))
    config = config_path(original, config_name).read_text()
    patient = "dynamic_batching { max_queue_delay_microseconds: 50000 }"
    (folder / "config.pbtxt").write_text(re.sub("dynamic_batching {.*}", patient, config))
    return folder


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


class Footprint:
    """The processes and files of the server whose program is `program`."""

    def __init__(self, program):
        self.folder = Path(program).parent
        assert self.processes() and self.files()

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if any(str(self.folder) in word for word in process.cmdline()):
                    found.append(process)
        return found

    def triton(self):
        return next(p for p in self.processes() if p.cmdline()[0].endswith("/tritonserver"))

    def files(self):
        return [*Path("/dev/shm").glob(f"{self.folder.name}*"), *self.folder.glob("*")]

    def assert_gone(self):
        eventually(lambda: not self.processes() and not self.files())
        assert (self.processes(), self.files()) == ([], [])


@contextlib.contextmanager
def started(command, **options):
    """A child process whose output can be read, and that does not outlive the test."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def python(code):
    return [sys.executable, "-u", "-c", textwrap.dedent(code)]


def run(command, env=None, **options):
    environment = {**os.environ, **{key: str(value) for key, value in (env or {}).items()}}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=1500, **options
    )


def tritonlab(*arguments, **options):
    return run([sys.executable, "-m", "tritonlab", *arguments], **options)


def tritonlab_here(*arguments):
    """As `tritonlab`, but in this process, which saves half a second of imports."""
    command, out, errors = ["tritonlab", *map(str, arguments)], io.StringIO(), io.StringIO()
    with patch.multiple(sys, argv=command, stdout=out, stderr=errors):
        try:
            cli.main()
        except SystemExit as ending:
            status = ending.code
    if isinstance(status, str):  # Python would print it, and exit with 1
        print(status, file=errors)
        status = 1
    return subprocess.CompletedProcess(command, status, out.getvalue(), errors.getvalue())
