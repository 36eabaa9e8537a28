"""Checks, hints and answers for lesson 20. None of them needs Docker."""

import contextlib
import io
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from importlib import metadata
from pathlib import Path
from threading import Thread
from typing import Any

from packaging.requirements import Requirement

from tritonlab import LabError, material
from tritonlab.course.exercises import (
    CellExercise,
    Edit,
    FolderExercise,
    Wrong,
    outputs_of,
    result_of,
)
from tritonlab.server import EmbeddedServer
from tritonlab.shipping.dockerfile import Dockerfile, as_process
from tritonlab.shipping.requirements import name_of, read_requirements

NEEDED = ("numpy", "pillow")
NOT_PACKAGES = {
    "pil": "PIL is the name that you import. pip knows that package by another name.",
    "triton-python-backend-utils": "Triton itself provides triton_python_backend_utils.",
    **{name: f"{name} is a part of Python." for name in ("io", "json")},
}


def check_pins(folder: Path) -> None:
    try:
        lines = [line for line in read_requirements(folder / "requirements.txt") if line[0] != "-"]
    except LabError as error:
        raise Wrong(str(error)) from None
    wanted = {name_of(line): Requirement(line).specifier for line in lines}
    for name, versions in wanted.items():
        if name not in NEEDED:
            raise Wrong(NOT_PACKAGES.get(name, f"The model does not import {name}. Leave it out."))
        if [(each.operator, "*" in each.version) for each in versions] != [("==", False)]:
            raise Wrong(f"The next build could get another {name}. Write {name}==VERSION, in full.")
        if metadata.version(name) not in versions:
            raise Wrong(f"That is not the {name} that the model runs with here. Look it up.")
    if missing := len(set(NEEDED) - set(wanted)):
        raise Wrong(f"{missing} package(s) that the model imports are missing. Read its imports.")


def check_dockerfile(folder: Path) -> str:
    try:
        user = Dockerfile(folder).last("USER").partition(":")[0]
        with contextlib.redirect_stdout(io.StringIO()), as_process(folder) as server:
            outputs = outputs_of(server.endpoint("upper"), {"TEXT": "hello"})
    except LabError as error:
        if "one model, not a repository" in str(error):
            raise Wrong(
                "The repository in the image holds config.pbtxt and 1/ directly, so Triton would "
                "look for a model named 1. COPY copies what is IN a folder, not the folder."
            ) from None
        raise Wrong(str(error)) from None
    if outputs != {"UPPER": ["HELLO"]}:
        raise Wrong(f"The model answered {outputs} to 'hello'. Change only the Dockerfile.")
    if user in ("", "root") or set(user) == {"0"}:
        raise Wrong("It serves, but as root. Add a USER line.")
    if not user.isdigit():
        raise Wrong(f"Kubernetes cannot tell that {user!r} is not root. Give the user's number.")
    return "Its command ran as a process, and the model answered."


def check_health(is_healthy: Callable[..., Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        models = shutil.copytree(
            material.ROOT / "deploy/exercises/image/models", f"{folder}/models"
        )
        hang = Path(folder, "hang")  # while this file exists, `execute` does not return
        first_line = "        (request,) = requests"
        wait = f"        while Path({str(hang)!r}).exists(): time.sleep(0.1)\n"
        Edit("1/model.py", first_line, wait + first_line).apply(Path(models, "upper"))
        imports = "import numpy as np"
        with_time = f"import time\nfrom pathlib import Path\n{imports}"
        Edit("1/model.py", imports, with_time).apply(Path(models, "upper"))
        with EmbeddedServer(models, models=["upper"]) as server:
            if (said := _within_seconds(is_healthy, server.http)) is not True:
                raise Wrong(f"For a healthy model it returned {said!r}. Print Triton's reply.")
            hang.touch()
            _require_false(is_healthy, server.http, "The model hangs")
            server.stubs("upper")[0].kill()
            _require_false(is_healthy, server.http, "The model's process is dead")
        _require_false(is_healthy, server.http, "The server has stopped")


def _require_false(is_healthy: Callable[..., Any], address: str, state: str) -> None:
    try:
        said = _within_seconds(is_healthy, address)
    except Wrong as problem:
        raise Wrong(f"{state}. {problem}") from None
    if said is not False:
        raise Wrong(f"{state}, and it returned {said!r}. Send a real request, and read its status.")


def _within_seconds(function: Callable[..., Any], address: str, seconds: int = 8) -> Any:
    result: Future[Any] = Future()

    def work() -> None:
        try:
            result.set_result(result_of(function, address))
        except Exception as verdict:
            result.set_exception(verdict)

    Thread(target=work, daemon=True).start()
    try:
        return result.result(seconds)
    except TimeoutError:
        raise Wrong(f"Your function did not return in {seconds} s. Give it a timeout.") from None


EXERCISES = {
    "pins": FolderExercise(
        "deploy/exercises/pins",
        check_pins,
        hints=[
            "Leave out what comes with Python, and what Triton provides. Two imports remain.",
            "from importlib import metadata. Then metadata.packages_distributions()['PIL'] gives "
            "the package for an import, and metadata.version('numpy') a package's version.",
        ],
        answer=[
            Edit("requirements.txt", "", "".join(f"{n}=={metadata.version(n)}\n" for n in NEEDED))
        ],
    ),
    "dockerfile": FolderExercise(
        "deploy/exercises/image",
        check_dockerfile,
        hints=[
            "Compare it with the Dockerfile that `package` wrote: its COPY models, USER and CMD.",
            "The model's file must end up at /models/upper/1/model.py. CMD takes a list of words "
            "in double quotes. NVIDIA's image has a user with the number 1000.",
        ],
        answer=[
            Edit("Dockerfile", "COPY models/upper /models\n", "COPY models /models\n"),
            Edit(
                "Dockerfile",
                "CMD tritonserver --model-repository=/models",
                'USER 1000:1000\nCMD ["tritonserver", "--model-repository=/models"]',
            ),
        ],
    ),
    "is-healthy": CellExercise(
        check_health,
        hints=[
            'Post {"inputs": [{"name": "TEXT", "datatype": "BYTES", "shape": [1], "data": '
            '["hi"]}]} to /v2/models/upper/infer, as in lesson 01.',
            "Pass timeout=3 to requests.post. A timeout and a refused connection both raise a "
            "requests.RequestException.",
        ],
        answer="""\
def is_healthy(address: str) -> bool:
    text = {"name": "TEXT", "datatype": "BYTES", "shape": [1], "data": ["hi"]}
    url = f"http://{address}/v2/models/upper/infer"
    try:
        return requests.post(url, json={"inputs": [text]}, timeout=3).status_code == 200
    except requests.RequestException:
        return False
""",
    ),
}
