"""Text to tokens and back, with `tokenizers` alone, which loads far quicker than PyTorch."""

import json
import os
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

BROKEN = "\N{REPLACEMENT CHARACTER}"  # what a decoder writes for part of a character


def find_weights(weights: str) -> Path:
    """The folder that a `weights` parameter names: a path, or HUB_ID@REVISION."""
    folder = os.path.expandvars(weights)
    if folder.startswith(("/", ".", "$")):
        return Path(folder)
    hub_id, _, revision = weights.partition("@")
    files = ["*.json", "*.model", "*.safetensors"]
    return Path(snapshot_download(hub_id, revision=revision or None, allow_patterns=files))


class Text:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        ends = json.loads((folder / "config.json").read_bytes())["eos_token_id"]
        self.end_id: int = ends[0] if isinstance(ends, list) else ends
        self._anchor = self.encode("a", special=False)

    def encode(self, text: str, special: bool = True) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=special).ids)

    def decode(self, tokens: list[int]) -> str:
        # Some tokenizers drop the space that starts a text. So let the text start with ours.
        whole: str = self._tokenizer.decode(self._anchor + tokens, skip_special_tokens=True)
        return whole.removeprefix("a")

    def is_whole(self, tokens: list[int]) -> bool:
        """Whether these tokens end with a whole character, and so can be decoded by themselves."""
        return not self.decode(tokens).endswith(BROKEN)
