"""The folders that the course makes locally. Each is whole, or absent."""

import contextlib
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from tritonlab import LabError, stored
from tritonlab.settings import cache_folder
from tritonlab.weights import formats
from tritonlab_tools.engines.fastertransformer.validation import validate

FORMAT = 1
CHECKSUMS = ".checksums.json"  # in each folder: the size and SHA-256 of its files, as made


def make_once(
    name: str, make: Callable[[Path], None], files: Sequence[str] = (), thorough: bool = False
) -> Path:
    """Return the cache's folder `name`, having `make` fill it first unless it is whole."""
    folder = cache_folder() / name
    if folder.is_dir() and not (damage := find_damage(folder, files, thorough)):
        if not (folder / CHECKSUMS).exists() and os.access(folder, os.W_OK):
            with contextlib.suppress(LabError):  # an earlier release made it
                _write_checksums(folder)
        return folder
    if folder.is_dir():
        print(f"{damage}. It will be made again.", file=sys.stderr)
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(cache_folder() / ".lock"):
            if not folder.is_dir() or find_damage(folder, files, thorough):
                _make(name, make, files)
    except OSError as error:
        raise LabError(
            f"Cannot make {folder}: {error.strerror}. Make room, or set TRITONLAB_CACHE to a "
            "folder that you can write to. Then run `./lab fetch`."
        ) from None
    return folder


def find_damage(folder: Path, files: Sequence[str] = (), thorough: bool = False) -> str | None:
    """Unless `thorough`, a file's content is read only if it was written to since it was made."""
    try:
        listed = stored.load(folder / CHECKSUMS, FORMAT, advice="")["files"]
    except (stored.Damaged, KeyError):
        return _damage_by_format(folder, files)
    made_at = (folder / CHECKSUMS).stat().st_mtime_ns
    for name, (size, checksum) in listed.items():
        file = folder / name
        if not file.is_file():
            return f"{file} is missing"
        if file.stat().st_size != size:
            return f"{file} is damaged: it has {file.stat().st_size:,} of {size:,} bytes"
        if (thorough or file.stat().st_mtime_ns >= made_at) and _sha256(file) != checksum:
            return f"{file} is damaged: its content has changed"
    return None


def _damage_by_format(folder: Path, files: Sequence[str]) -> str | None:
    for file in (folder / name for name in files):
        if not formats.is_whole(file):
            return f"{file} is {'damaged: it is cut short' if file.exists() else 'missing'}"
    if "config.ini" in files and (problems := validate(folder)):
        return f"{folder} is damaged: {problems[0]}"
    return None


def _make(name: str, make: Callable[[Path], None], files: Sequence[str]) -> None:
    work, folder = cache_folder() / ".partial", cache_folder() / name
    shutil.rmtree(work, ignore_errors=True)  # what a killed run left
    try:
        (work / name).mkdir(parents=True)
        make(work / name)
        if _damage_by_format(work / name, files):  # on a full disk, fastText reports no error
            raise OSError(0, "it came out incomplete, as it does on a full disk")
        _write_checksums(work / name)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        (work / name).rename(folder)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _write_checksums(folder: Path) -> None:
    files = [file for file in folder.iterdir() if file.is_file() and not file.is_symlink()]
    listed = {file.name: [file.stat().st_size, _sha256(file)] for file in files}
    stored.save(folder / CHECKSUMS, FORMAT, {"files": listed})


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
