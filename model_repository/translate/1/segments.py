"""Cuts a document into sentences, and puts their translations back in its layout."""

import re

from sentencex import segment

# sentencex names languages with two letters. For one that is not here, it has general rules.
TWO_LETTERS = {
    "arb": "ar", "bul": "bg", "cat": "ca", "cmn": "zh", "dan": "da", "deu": "de", "ell": "el",
    "eng": "en", "fin": "fi", "fra": "fr", "hin": "hi", "ita": "it", "jpn": "ja", "nld": "nl",
    "pol": "pl", "por": "pt", "rus": "ru", "slk": "sk", "spa": "es", "ukr": "uk", "zho": "zh",
}  # fmt: skip
WITHOUT_SPACES = ("cmn", "jpn", "zho")
SENTENCE_ENDS = tuple('.!?:…。！？"”“»«')
GERMAN_ORDINAL = re.compile(r"(?i)\b((?:am|im|vom|zum|zur|beim|de[mnrs]|die|das) \d{1,3})\.")
HIDDEN_DOT = "\ue000"  # a private-use character


def split(document: str, language: str) -> tuple[list[list[str]], list[str]]:
    """Each paragraph's sentences, and the white space that follows each paragraph."""
    lines = re.split(r"((?:\r\n|\r|\n)\s*)", document)
    paragraphs, gaps = [lines[0]], []
    for gap, line in zip(lines[1::2], lines[2::2], strict=True):
        before, blank_line = paragraphs[-1].rstrip(), len(f"{gap}.".splitlines()) > 2
        if blank_line or not before or not line or before.endswith(SENTENCE_ENDS):
            paragraphs.append(line)
            gaps.append(gap)
        else:  # a line that was wrapped in mid-sentence
            paragraphs[-1] = f"{before} {line}"
    return [sentences_of(text, language) for text in paragraphs], [*gaps, ""]


def sentences_of(paragraph: str, language: str) -> list[str]:
    # sentencex can end a German sentence in "zum 2. Mal". Hide such dots from it.
    if language == "deu":
        paragraph = GERMAN_ORDINAL.sub(rf"\1{HIDDEN_DOT}", paragraph)
    pieces = segment(TWO_LETTERS.get(language, "en"), paragraph)
    return [piece.strip().replace(HIDDEN_DOT, ".") for piece in pieces if piece.strip()]


def join(paragraphs: list[list[str]], gaps: list[str], language: str) -> str:
    space = "" if language in WITHOUT_SPACES else " "
    return "".join(space.join(part) + gap for part, gap in zip(paragraphs, gaps, strict=True))
