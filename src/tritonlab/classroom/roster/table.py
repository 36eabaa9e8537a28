"""Cut a roster's text into rows and cells."""

import csv
import io
import re
import unicodedata
from typing import NamedTuple

_EMAIL = r'[^\s@<>,;:|"]+@[^\s@<>,;:|"]+'
_ADDRESS = re.compile(rf"(?P<name>[^<>@]*|{_EMAIL} ?)<(?:mailto:)?(?P<email>{_EMAIL})>[,;]?")
_RECIPIENT = re.compile(rf"([^<>\n]*+)(<{_EMAIL}>)[\s,;]*+")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def quoted(self) -> str:
        text = ", ".join(filter(None, self.cells))
        return repr(text if len(text) <= 50 else f"{text[:47]}...")


def address(cell: str) -> tuple[str, str] | None:
    """The name and the email of `ada@example.org`, or of `Ada <ada@example.org>`."""
    if bare := re.fullmatch(rf"(?:mailto:)?({_EMAIL})[,;]?", cell):
        return "", bare[1]
    if named := _ADDRESS.fullmatch(cell):
        return "" if "@" in named["name"] else named["name"].strip(' "'), named["email"]
    return None


def readings(text: str) -> list[list[Row]]:
    """The rows under each separator that can read this text."""
    text = re.sub(r"\Asep=.\n", "\n", text.rstrip("\x1a"))  # Excel's hint
    if re.fullmatch(rf"\s*+(?:{_RECIPIENT.pattern})++", text):  # a mail program's To field
        return [_recipients(text)]
    if "\n" not in text.strip() and all(map(address, emails := re.findall(r"[^\s,;]+", text))):
        return [[Row(1, [_tidy(email)]) for email in emails]] if emails else []
    # Tabs come first, so that a single column keeps the comma of "Lovelace, Ada".
    return [rows for separator in "\t;,|" if (rows := _rows(text, separator))]


def _recipients(text: str) -> list[Row]:
    return [
        Row(number, [_tidy(name + email)])
        for number, line in enumerate(text.split("\n"), start=1)
        for name, email in _RECIPIENT.findall(line)
    ]


def _rows(text: str, separator: str) -> list[Row]:
    # "Lovelace, Ada" <ada@example.org> is one cell, though its quotes end too early for CSV.
    text = re.sub(rf'(?m)^"([^"\n]*)" *(<{_EMAIL}>)', r'"\1 \2"', text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    try:
        for row in reader:
            cells = [_tidy(cell) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if any(map(str.isalnum, "".join(cells))):  # not a blank row, nor a ruled line
                rows.append(Row(reader.line_num, cells))
    except csv.Error:
        return []  # not this separator
    return rows


def _tidy(cell: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFC", cell).split())
    joiners = "\u200c\u200d"  # unprintable, but part of the spelling in Persian and other scripts
    return "".join(c for c in spaced if c.isprintable() or c in joiners).strip()
