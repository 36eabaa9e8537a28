"""Read the text files that people give to a benchmark."""

import codecs
from pathlib import Path

from tritonlab.errors import LabError

MAX_BYTES = 20_000_000


def read_text(path: str | Path, limit: int = MAX_BYTES) -> str:
    """A UTF-8 or UTF-16 file's text, with any byte-order mark gone and every line ending LF."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise LabError(
            f"Cannot read {path}: {error.strerror}. Relative paths start at {Path.cwd()}."
        ) from None
    if len(content) > limit:
        raise LabError(f"{path} is over {limit:,} bytes. Use a part of it.")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise LabError(f"{path}, line {line}, is not valid UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise LabError(f"{path} holds NUL bytes, so it is not plain text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_pairs(source: str | Path, reference: str | Path | None) -> tuple[list[str], list[str]]:
    """The lines of `source` that are not blank, and the lines of `reference` that go with them."""
    texts = _lines(source)
    if not any(texts):
        raise LabError(f"{source} holds no text. Write one sentence on each line.")
    if reference is None:
        return list(filter(None, texts)), []
    references = _lines(reference)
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


def _lines(path: str | Path) -> list[str]:
    # Not splitlines(), which also cuts at characters that can stand inside a sentence.
    return [line.strip() for line in read_text(path).rstrip("\x1a").rstrip().split("\n")]
