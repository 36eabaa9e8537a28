"""Downloads from Hugging Face, which live in its own cache."""

import contextlib
import hashlib
import os
import sys
import warnings
from pathlib import Path

from tritonlab import LabError
from tritonlab.weights import formats

# Everything that the course's models read, and none of a hub repository's other formats.
_FILES = ["*.json", "*.model", "*.safetensors", "model.bin", "vocab.txt"]
_NON_COMMERCIAL = ("facebook/fasttext-language-identification", "facebook/seamless-m4t-v2-large")


def download(weights: str, thorough: bool = False) -> Path:
    """The folder of HUB_ID@REVISION, which is downloaded first unless it is here and whole."""
    folder = downloaded(weights)
    damaged = damaged_files(folder, thorough) if folder else []
    if folder and not damaged:
        return folder
    from huggingface_hub import model_info

    hub_id, _, revision = weights.partition("@")
    licence = " (licensed for non-commercial use only)" if hub_id in _NON_COMMERCIAL else ""
    damage = "".join(f"{file} is damaged. " for file in damaged)
    print(f"{damage}Downloading {hub_id}{licence}, once...", file=sys.stderr)
    try:
        model_info(hub_id, revision=revision or None, timeout=60)  # fails at once, with no retries
        for _ in range(2):  # the client keeps any file that is there, and checks only sizes
            folder = _snapshot(weights, local_files_only=False)
            if not (damaged := damaged_files(folder, thorough=True)):
                return folder
            for file in damaged:
                file.resolve().unlink(missing_ok=True)
        raise OSError(f"{damaged[0].name} does not match its checksum")
    except Exception as error:  # the hub client raises its HTTP library's errors too
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise LabError(
            f"{damage}Could not download {weights}: {cause}\n"
            "Check the network, the disk and the model's id, then try again, or run `./lab fetch`: "
            "finished files are kept. Or set the model's `weights` to a folder, such as ./mine."
        ) from None


def downloaded(weights: str) -> Path | None:
    with contextlib.suppress(OSError, ValueError):
        return _snapshot(weights, local_files_only=True)
    return None


def damaged_files(folder: Path, thorough: bool) -> list[Path]:
    files = (file for file in sorted(folder.iterdir()) if any(map(file.match, _FILES)))
    return [file for file in files if not _is_whole(file, thorough)]


def _is_whole(link: Path, thorough: bool) -> bool:
    """A download is a link to a file that is named after its checksum: SHA-256, or git's own."""
    checksum = link.readlink().name if link.is_symlink() else ""
    if len(checksum) not in (40, 64) or not os.access(link, os.R_OK):
        return formats.is_whole(link)
    if not thorough and link.stat().st_mtime <= link.lstat().st_mtime and formats.is_whole(link):
        return True
    as_in_git = hashlib.sha1(b"blob %d\0" % link.stat().st_size)
    with link.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256" if len(checksum) == 64 else as_in_git.copy)
    return digest.hexdigest() == checksum


def _snapshot(weights: str, local_files_only: bool) -> Path:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # text bars are fine
        from huggingface_hub import snapshot_download
    hub_id, _, revision = weights.partition("@")
    options = {"allow_patterns": _FILES, "local_files_only": local_files_only}
    return Path(snapshot_download(hub_id, revision=revision or None, **options))
