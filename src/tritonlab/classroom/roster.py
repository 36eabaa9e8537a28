"""Read a list of people, as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from tritonlab.bench.texts import read_text
from tritonlab.errors import LabError

MAX_SEATS, MAX_BYTES, MAX_CELL = 200, 1_000_000, 200
_HEADINGS = {
    "name": "name names fullname displayname student studentname participant attendee learner",
    "first": "firstname givenname forename first",
    "last": "lastname familyname surname last",
    "email": "email emailaddress mail",
    "login": "login username user userid",
}
_ADVICE = "Give it a first row with a heading such as Name, Email, or First name and Last name."

Rows = list[tuple[int, list[str]]]  # with line numbers


@dataclass(frozen=True)
class Person:
    name: str = ""
    email: str = ""
    login: str = ""  # only a wish: it may be taken, or need respelling


def read_roster(path: Path) -> list[Person]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise LabError(f"{path} is a workbook. Save it as CSV UTF-8, and name that file.")
    text = read_text(path, MAX_BYTES).rstrip("\x1a")
    text = re.sub(r"\Asep=.\n", "\n", text)  # Excel's hint
    # Tabs come first, so that a single column keeps the comma of "Lovelace, Ada".
    tables = [rows for delimiter in "\t;,|" if (rows := _rows(text, delimiter))]
    if not tables:
        raise LabError(f"{path} lists nobody, or has a quote that is never closed. Check it.")
    headed = [(rows, at) for rows in tables for at in range(len(rows)) if _columns(rows[at][1])]
    if headed:
        rows, at = max(headed, key=lambda h: (len(_columns(h[0][h[1]][1])), -h[1], _width(*h)))
        heading, rows = rows[at][1], rows[at + 1 :]
    elif any(len(cells) > 1 for rows in tables for _, cells in rows):
        raise LabError(f"{path} has several columns, but no heading that says which. {_ADVICE}")
    else:
        heading, rows = ["name"], tables[0]

    people: dict[int, Person] = {}
    for line, cells in rows:
        if len(cells) > len(heading):
            raise LabError(
                f"{path}, line {line}, has more columns than the headings. "
                "Put quotes round a name that holds a comma, or add the missing heading."
            )
        # Headings repeat on each page, and where two lists were joined.
        if cells != heading and not re.fullmatch(r"(?i)(grand )?total:? ?\d*", cells[0]):
            people[line] = _person(f"{path}, line {line},", cells, _columns(heading))
    _refuse_repeats(path, people)
    if not 1 <= len(people) <= MAX_SEATS:
        raise LabError(f"{path} lists {len(people)} people. A class has 1 to {MAX_SEATS}.")
    return list(people.values())


def _rows(text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        for row in reader:
            cells = [_tidy(cell) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if any(map(str.isalnum, "".join(cells))):  # not a blank row, nor a ruled line
                rows.append((reader.line_num, cells))
    except csv.Error:
        return []  # not this delimiter
    return rows


def _tidy(cell: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFC", cell).split())
    joiners = "\u200c\u200d"  # unprintable, but part of the spelling in Persian and other scripts
    return "".join(c for c in spaced if c.isprintable() or c in joiners).strip()


def _width(rows: Rows, at: int) -> int:
    return len(rows[at][1])


def _columns(cells: list[str]) -> dict[str, int]:
    found: dict[str, int] = {}
    for number, cell in enumerate(cells):
        word = re.sub(r"[\s_.:*-]", "", cell.lower())
        for column, spellings in _HEADINGS.items():
            if word in spellings.split():
                found.setdefault(column, number)
    return found


def _person(where: str, cells: list[str], columns: dict[str, int]) -> Person:
    value = dict.fromkeys(_HEADINGS, "") | {
        column: cells[number] for column, number in columns.items() if number < len(cells)
    }
    if any(len(text) > MAX_CELL for text in value.values()):
        raise LabError(f"{where} has a cell of over {MAX_CELL} characters. Check its quotes.")
    if not any(value.values()):
        raise LabError(f"{where} has no name, email or login. Fill one in, or delete the line.")
    name, first, last = value["name"], value["first"], value["last"]
    # Beside only a first name or only a last name, "Name" is the other half.
    if not name or bool(first) != bool(last):
        name = (
            name if (first or last) in name.split() else f"{first or name} {last or name}".strip()
        )
    if not value["email"] and re.fullmatch(r"\S+@\S+", name):
        return Person("", name, value["login"])
    return Person(name, value["email"], value["login"])


def _refuse_repeats(path: Path, people: dict[int, Person]) -> None:
    seen: dict[str, int] = {}
    for line, person in people.items():
        if (first := seen.setdefault(identity(person), line)) != line:
            raise LabError(
                f"{path} has {identity(person)!r} on lines {first} and {line}. Delete one, or "
                "tell the two apart in an Email column."
            )


def identity(person: Person) -> str:
    return (person.email or person.login or person.name).casefold()
