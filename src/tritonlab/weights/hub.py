"""Downloads from Hugging Face, which live in its own cache."""

import contextlib
import hashlib
import sys
import warnings
from pathlib import Path

from tritonlab import LabError
from tritonlab.weights import formats

# Everything that the course's models read, and none of a hub repository's other formats.
_FILES = ["*.json", "*.model", "*.safetensors", "model.bin", "vocab.txt"]
_NON_COMMERCIAL = ("facebook/fasttext-language-identification", "facebook/seamless-m4t-v2-large")


def download(weights: str, thorough: bool = False) -> str:
    """The folder of HUB_ID@REVISION, which is downloaded first unless it is here and whole."""
    folder = downloaded(weights)
    damaged = damaged_files(Path(folder), thorough) if folder else []
    if folder and not damaged:
        return folder
    from huggingface_hub import model_info

    hub_id, _, revision = weights.partition("@")
    licence = " (licensed for non-commercial use only)" if hub_id in _NON_COMMERCIAL else ""
    damage = "".join(f"{file} is damaged. " for file in damaged)
    print(f"{damage}Downloading {hub_id}{licence}, once...", file=sys.stderr)
    try:
        model_info(hub_id, revision=revision or None, timeout=60)  # fails at once, with no retries
        for file in damaged:
            file.resolve().unlink(missing_ok=True)
        return _snapshot(weights, local_files_only=False)
    except Exception as error:  # the hub client raises its HTTP library's errors too
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise LabError(
            f"{damage}Could not download {weights}: {cause}\n"
            "Check the network, the disk and the model's id, then try again, or run `./lab fetch`: "
            "finished files are kept. "
            "Or set the model's `weights` parameter to a folder, starting with / or ./"
        ) from None


def downloaded(weights: str) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        return _snapshot(weights, local_files_only=True)
    return None


def damaged_files(folder: Path, thorough: bool) -> list[Path]:
    files = (file for pattern in _FILES for file in sorted(folder.glob(pattern)))
    return [file for file in files if not formats.is_whole(file) or _has_changed(file, thorough)]


def _has_changed(link: Path, thorough: bool) -> bool:
    """A download is a link to a file that is named after its checksum: SHA-256, or git's own."""
    if not link.is_symlink() or not (thorough or link.stat().st_mtime > link.lstat().st_mtime):
        return False
    checksum = link.readlink().name
    as_in_git = hashlib.sha1(b"blob %d\0" % link.stat().st_size)
    with link.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256" if len(checksum) == 64 else as_in_git.copy)
    return digest.hexdigest() != checksum


def _snapshot(weights: str, local_files_only: bool) -> str:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # text bars are fine
        from huggingface_hub import snapshot_download
    hub_id, _, revision = weights.partition("@")
    options = {"allow_patterns": _FILES, "local_files_only": local_files_only}
    return str(snapshot_download(hub_id, revision=revision or None, **options))
