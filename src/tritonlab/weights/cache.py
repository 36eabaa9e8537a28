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
    try:
        if damage := find_damage(folder, files, thorough):
            if folder.exists():
                print(f"{damage}. It will be made again.", file=sys.stderr)
            cache_folder().mkdir(parents=True, exist_ok=True)
            with FileLock(cache_folder() / ".lock"):
                if find_damage(folder, files, thorough):  # or another process has just made it
                    _make(name, make, files)
        elif not _read_checksums(folder) and os.access(folder, os.W_OK):
            with contextlib.suppress(LabError, OSError):  # it is usable without them
                _write_checksums(folder)
    except OSError as error:
        raise LabError(
            f"Cannot make {folder}: {error.strerror}. Make room, or set TRITONLAB_CACHE to a "
            "folder that you can write to. Then run `./lab fetch`."
        ) from None
    return folder


def find_damage(folder: Path, files: Sequence[str] = (), thorough: bool = False) -> str | None:
    """Unless `thorough`, a file's content is read only if it was written to since it was made."""
    try:
        if not (listed := _read_checksums(folder)):
            return _damage_by_format(folder, files) if folder.is_dir() else f"{folder} is missing"
        made_at = (folder / CHECKSUMS).stat().st_mtime_ns
        for file, (size, checksum) in listed.items():
            if (now := file.stat()).st_size != size:
                return f"{file} is damaged: it has {now.st_size:,} of {size:,} bytes"
            if (thorough or now.st_mtime_ns >= made_at) and _sha256(file) != checksum:
                return f"{file} is damaged: its content has changed"
    except OSError as error:
        return f"{error.filename or folder} cannot be read: {error.strerror}"
    return None


def _damage_by_format(folder: Path, files: Sequence[str]) -> str | None:
    for file in (folder / name for name in files):
        if not formats.is_whole(file):
            return f"{file} is {'damaged: it is not whole' if file.exists() else 'missing'}"
    try:
        problems = validate(folder) if "config.ini" in files else []
    except LabError:
        problems = ["config.ini: cannot be read"]
    return f"{folder} is damaged: {problems[0]}" if problems else None


def _make(name: str, make: Callable[[Path], None], files: Sequence[str]) -> None:
    work, folder = cache_folder() / ".partial", cache_folder() / name
    for left in (work, f"{folder}.partial"):  # by a killed run, or by an earlier release
        shutil.rmtree(left, ignore_errors=True)
    try:
        (work / name).mkdir(parents=True)
        make(work / name)
        if _damage_by_format(work / name, files):  # on a full disk, fastText reports no error
            raise OSError(0, "it came out incomplete, as it does on a full disk")
        _write_checksums(work / name)
        folder.parent.mkdir(parents=True, exist_ok=True)
        if folder.exists():
            folder.rename(work / ".damaged")  # in one step: half of it could pass for whole
        (work / name).rename(folder)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _read_checksums(folder: Path) -> dict[Path, tuple[int, str]]:
    """Empty if they are damaged, or if an earlier release made the folder."""
    try:
        listed = stored.load(folder / CHECKSUMS, FORMAT, advice="")["files"]
        return {folder / name: (int(size), sha256) for name, (size, sha256) in listed.items()}
    except (stored.Damaged, KeyError, AttributeError, TypeError, ValueError):
        return {}


def _write_checksums(folder: Path) -> None:
    files = [file for file in folder.glob("[!.]*") if file.is_file() and not file.is_symlink()]
    for file in files:
        with file.open("rb") as opened:
            os.fsync(opened)  # or a power cut could leave the right size and the wrong content
    listed = {file.name: [file.stat().st_size, _sha256(file)] for file in files}
    stored.save(folder / CHECKSUMS, FORMAT, {"files": listed})


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
