"""Texts from a file with one on each line."""

from pathlib import Path

from tritonlab_tools.errors import LabError
from tritonlab_tools.files import read_text


def read_pairs(source: str | Path, reference: str | Path | None) -> tuple[list[str], list[str]]:
    """The lines of `source` that are not blank, and the lines of `reference` that go with them."""
    texts = split_lines(read_text(source))
    if not any(texts):
        raise LabError(f"{source} holds no text. Write one sentence on each line.")
    if reference is None:
        return list(filter(None, texts)), []
    references = split_lines(read_text(reference))
    if len(texts) != len(references):  # then blank lines cannot be standing in for sentences
        texts, references = list(filter(None, texts)), list(filter(None, references))
    if len(texts) != len(references):
        raise LabError(
            f"{source} has {len(texts)} lines of text, but {reference} has {len(references)}. "
            "Each line of one must be the translation of the same line of the other."
        )
    for number, (text, translation) in enumerate(zip(texts, references, strict=True), start=1):
        if bool(text) != bool(translation):
            raise LabError(
                f"Line {number} is blank in only one of {source} and {reference}. "
                "Line them up, or delete that line from both."
            )
    return list(filter(None, texts)), list(filter(None, references))


def split_lines(text: str) -> list[str]:
    # Not splitlines(), which also cuts at characters that can stand inside a sentence.
    return [line.strip() for line in text.rstrip("\x1a").rstrip().split("\n")]
