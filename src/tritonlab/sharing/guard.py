"""The key that locks a shared Triton's control APIs."""

import secrets
from pathlib import Path

from tritonlab import LabError
from tritonlab_tools.files import write_file

KEY, GUARD = "key", "guard-options"  # files, beside the shared models
KEY_HEADER = "instructor-key"
GUARDED = "model-repository,shared-memory,logging,trace"


def guard_options(folder: Path) -> list[str]:
    return (folder / GUARD).read_text(encoding="utf-8").split()


def write_guard(folder: Path) -> None:
    (folder / KEY).touch(mode=0o600)
    key = (folder / KEY).read_text("utf-8", errors="replace").strip() or secrets.token_hex(16)
    if not (key.isascii() and key.isalnum() and 16 <= len(key) <= 128):
        raise LabError(
            f"{folder / KEY} must hold 16 to 128 letters and digits. Delete it to get a new key."
        )
    write_file(folder / KEY, f"{key}\n".encode(), 0o600)
    flags = ("--http-restricted-api", "--grpc-restricted-protocol")
    options = "".join(f"{flag}={GUARDED}:{KEY_HEADER}={key}\n" for flag in flags)
    write_file(folder / GUARD, options.encode(), 0o600)
