"""Find Triton's programs in their wheels, and lay them out so that they run."""

import contextlib
import os
import platform
import re
import shutil
import sys
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

import tritonlab
import tritonlab_tools
from tritonlab import LabError, material
from tritonlab_tools.repository import is_plain

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
STAND_INS = ("onnxruntime", "pytorch")


def in_wheel(path: str) -> Path:
    return Path(str(metadata.distribution("nvidia-pytriton").locate_file(path)))


def put_tritonserver_on_path() -> None:
    """For this process, and for the terminals and commands that it starts."""
    folder, path = str(Path(__file__).with_name("bin")), os.environ.get("PATH", os.defpath)
    if folder not in path.split(os.pathsep):
        os.environ["PATH"] = f"{folder}{os.pathsep}{path}"
    os.environ["TRITONLAB_PYTHON"] = sys.executable


def _check_machine() -> None:
    library, version = platform.libc_ver()
    if library != "glibc" or [int(part) for part in version.split(".")[:2]] < [2, 35]:
        raise LabError(
            "Triton needs Linux with glibc 2.35 or newer. Use Ubuntu 22.04, Debian 12 or later "
            "(under WSL2 on Windows)."
        )
    if not metadata.version("numpy").startswith("1."):
        raise LabError("This Triton corrupts tensors under NumPy 2. Run: pip install 'numpy<2'")
    if sys.version_info < (3, 12, 4):  # later ones read .pth files as UTF-8
        for path in Path(sysconfig.get_path("purelib")).glob("*.pth"):
            if not path.read_bytes().isascii():
                raise LabError(
                    f"{path} holds letters that are not ASCII, which would stop every model from "
                    "starting. Install that package without --editable, or from a folder with a "
                    "plain name."
                )


def _python_library_folder() -> Path:
    name = f"libpython{PYTHON_VERSION}.so.1.0"
    for folder in (Path(sysconfig.get_config_var("LIBDIR")), Path(sys.base_prefix, "lib")):
        if (folder / name).exists():
            return folder
    raise LabError(
        f"Triton's Python backend needs {name}, which this Python lacks. Use a Python from "
        f"conda-forge, or on Debian and Ubuntu: sudo apt install libpython{PYTHON_VERSION}"
    )


def _temporary_folder() -> Path:
    for parent in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
        usable = is_plain(parent) and os.access(parent, os.W_OK)
        if usable and not os.statvfs(parent).f_flag & os.ST_NOEXEC:
            return Path(tempfile.mkdtemp(prefix="tritonlab-", dir=parent))
    raise LabError(
        "Found no temporary folder for Triton. Set TMPDIR to one that allows running programs "
        "and has no spaces or accents in its path."
    )


def _link_python(run: Path) -> None:
    environment = Path(sys.executable).parents[1]
    settings = environment / "pyvenv.cfg"
    if not settings.exists():
        (run / "python").symlink_to(environment)
        return
    # A venv's settings spell out where its base Python is, which needs a plain name too.
    (run / "base-python").symlink_to(sys.base_prefix)
    (run / "python").mkdir()
    for entry in environment.iterdir():
        if entry != settings:
            (run / "python" / entry.name).symlink_to(entry)
    home = f"home = {run}/base-python/bin".encode()
    plain = re.sub(rb"(?m)^home\s*=.*$", home, settings.read_bytes())
    (run / "python" / settings.name).write_bytes(plain)


def make_run_folder(repositories: list[Path]) -> Path:
    """Make a private folder that gives a plain name to every path that Triton will see."""
    _check_machine()
    python_library = _python_library_folder()
    with contextlib.ExitStack() as on_failure:
        try:
            run = _temporary_folder()
            on_failure.callback(shutil.rmtree, run)
            _fill(run, repositories, python_library)
        except OSError as error:
            raise LabError(
                f"Cannot make Triton's temporary folder: {error.strerror}. "
                "Make room, or set TMPDIR to a folder on another disk."
            ) from None
        on_failure.pop_all()
    return run


def _fill(run: Path, repositories: list[Path], python_library: Path) -> None:
    triton = in_wheel("pytriton/tritonserver")
    backend = run / "backends" / "python"
    backend.mkdir(parents=True)
    # A copy: for a stand-in, Triton refuses a link that leads out of this folder.
    shutil.copy(triton / "backends/python/libtriton_python.so", backend)
    utils = triton / "backends/python/triton_python_backend_utils.py"
    prelude = Path(__file__).with_name("prelude.py")
    (backend / utils.name).write_bytes(utils.read_bytes() + b"\n" + prelude.read_bytes())
    # The engines' reference runtimes import our packages, and the stub searches this folder.
    for package in (tritonlab, tritonlab_tools):
        (backend / package.__name__).symlink_to(Path(package.__path__[0]).resolve())
    # A copy, because Triton may chmod the stub, which only its owner can do.
    stub = triton / "python_backend_stubs" / PYTHON_VERSION / "triton_python_backend_stub"
    shutil.copy(stub, backend)

    # The wheel has no backend but Python's. Ours for ONNX and TorchScript are built on it.
    for name in STAND_INS:
        (backend.parent / name).symlink_to(material.ROOT / "backends" / name)
    (backend / "stand_in").symlink_to(material.ROOT / "backends" / "stand_in")

    (run / "tritonserver").symlink_to(triton / "bin" / "tritonserver")
    (run / "caches").symlink_to(triton / "caches")
    (run / "triton-libs").symlink_to(in_wheel("nvidia_pytriton.libs"))
    _link_python(run)
    (run / "python-libs").symlink_to(python_library)
    for link, repository in zip(repository_links(run, repositories), repositories, strict=True):
        link.symlink_to(repository)


def repository_links(run: Path, repositories: list[Path]) -> list[Path]:
    return [run / f"repository-{number}" for number, _ in enumerate(repositories, start=1)]


def search_paths(run: Path) -> dict[str, str]:
    """The variables by which a model's process finds this Python and its packages."""
    inherited = filter(is_plain, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    return {
        "PATH": f"{run}/python/bin:{os.environ.get('PATH', os.defpath)}",
        "LD_LIBRARY_PATH": ":".join([f"{run}/python-libs", f"{run}/triton-libs", *inherited]),
    }
