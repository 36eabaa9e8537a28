"""Replace a build folder whole, and only if nothing of the user's would be lost."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from tritonlab import LabError, stored

FORMAT = 1
MANIFEST = ".package.json"  # the SHA-256 of each file as we wrote it
PARTIAL = ".package.partial"
CACHES = ("__pycache__", ".ipynb_checkpoints")  # left by running a model, or opening a file


def require_ours(out: Path) -> None:
    if os.path.lexists(out) and not out.is_dir():
        raise LabError(f"{out} is a file. Name a new or an empty folder.")
    written = {}
    if os.path.lexists(out / MANIFEST):
        advice = "Name a new or an empty folder."
        written = stored.load(out / MANIFEST, FORMAT, advice).get("files", {})
    for file in _files(out):
        name = str(file.relative_to(out))
        known = isinstance(written, dict) and name in written and not file.is_symlink()
        if not known or written[name] != _digest(file):
            whose = "was edited since it was written" if known else "is not from `package`"
            raise LabError(
                f"{out} holds other files: {name!r} {whose}. Nothing was changed. "
                "Name a new or an empty folder, or move that file away."
            )


@contextlib.contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """An empty folder, whose contents take the place of `out`'s if the `with` succeeds."""
    new, existed = out / PARTIAL, os.path.lexists(out)
    try:
        shutil.rmtree(new, ignore_errors=True)
        new.mkdir(parents=True)
        yield new
        for path in new.rglob("*"):  # COPY keeps these, and the image's user is not root
            path.chmod(0o755 if path.is_dir() or path.stat().st_mode & 0o100 else 0o644)
        files = {str(file.relative_to(new)): _digest(file) for file in _files(new)}
        for old in set(out.iterdir()) - {new, out / MANIFEST}:
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        stored.save(out / MANIFEST, FORMAT, {"files": files})
        for entry in list(new.iterdir()):
            entry.rename(out / entry.name)
    except OSError as error:
        raise LabError(
            f"Cannot fill {out}: {error}. Check that path, its permissions and the free space."
        ) from None
    finally:
        shutil.rmtree(new, ignore_errors=True)
        if not existed:
            with contextlib.suppress(OSError):
                out.rmdir()  # only if it is empty


def _files(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*"):
        ours = {MANIFEST, PARTIAL, *CACHES}.intersection(path.relative_to(folder).parts)
        if not ours and (path.is_symlink() or not path.is_dir()):
            yield path


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
