"""Turn a roster's rows into people."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tritonlab import LabError
from tritonlab.classroom.roster import headings
from tritonlab.classroom.roster.columns import Columns, Named
from tritonlab.classroom.roster.table import Row, address, readings
from tritonlab_tools.files import read_text

MAX_SEATS, MAX_BYTES, MAX_LINES, MAX_COLUMNS, MAX_CELL = 1000, 1_000_000, 5000, 1000, 200
# A spreadsheet's sum, and the two rows that Canvas adds to every class.
_NOT_A_PERSON = re.compile(r"(?i)(grand )?total:? ?\d*|points possible|student, test|test student")


@dataclass(frozen=True)
class Person:
    name: str = ""
    email: str = ""
    login: str = ""  # only a wish: it may be taken, or need respelling

    def updated(self, newer: "Person") -> "Person":
        """What the newer entry leaves blank stays as it was."""
        return Person(newer.name or self.name, newer.email or self.email, newer.login or self.login)


def read_roster(
    path: Path, named: Named | None = None, report: Callable[[str], object] = lambda line: None
) -> list[Person]:
    """`report` is told which columns were used, and each row that was left out."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise LabError(f"{path} is a workbook. Save it as CSV UTF-8, and name that file.")
    text = read_text(path, MAX_BYTES)
    try:
        people, notes = _read(text, named or Named())
    except LabError as error:
        raise LabError(f"In {path}, {error}") from None
    report(f"{path} lists {len(people)} {'person' if len(people) == 1 else 'people'}.")
    for note in notes:
        report(f"  {note}")
    if not 1 <= len(people) <= MAX_SEATS:
        raise LabError(f"{path} lists {len(people)} people. A class has 1 to {MAX_SEATS}.")
    return people


def _read(text: str, named: Named) -> tuple[list[Person], list[str]]:
    rows = _best_reading(text, named)
    heading = headings.named_row(rows, named.headings()) if named.headings() else None
    heading = heading or headings.find_heading(rows)
    left_out: dict[int, str] = {}
    for row in rows:
        if row is not heading and (reason := _why_not_a_person(row, heading)):
            left_out[row.line] = reason
    body = [row for row in rows if row is not heading and row.line not in left_out]
    notes = [
        f"Headings: line {heading.line}"
        if heading
        else f"Headings: none found. If {rows[0].quoted()} is not a person, delete that line."
    ]
    people: list[Person] = []
    if body:
        _require_a_table(body, heading)
        columns = Columns(heading, body, named)
        notes += columns.describe()
        people = _people(body, columns, left_out)
    notes += [
        f"Left out line {row.line}, {row.quoted()}: {left_out[row.line]}"
        for row in rows
        if row.line in left_out
    ]
    return people, notes


def _best_reading(text: str, named: Named) -> list[Row]:
    def signs(rows: list[Row]) -> tuple[bool, int, int, int]:
        has_the_named = bool(headings.named_row(rows, named.headings()))
        emails = sum(bool(address(cell)) for row in rows for cell in row.cells)
        known, width = max((len(headings.meanings(row)), len(row.cells)) for row in rows)
        return has_the_named, emails, known, width if known or not emails else 0

    if text.strip().count("\n") >= MAX_LINES:
        raise LabError(f"there are over {MAX_LINES:,} lines. A class has 1 to {MAX_SEATS} people.")
    if not (tables := readings(text)):
        raise LabError("there is nobody, or a quote is never closed. Check it.")
    if any(len(row.cells) > MAX_COLUMNS for rows in tables for row in rows):
        raise LabError(f"there are over {MAX_COLUMNS:,} columns. Keep only names and emails.")
    return max(tables, key=signs)


def _why_not_a_person(row: Row, heading: Row | None) -> str | None:
    if heading and row.line < heading.line:
        return "it is above the headings"
    if heading and row.cells == heading.cells:  # as on each page, or where two lists were joined
        return "it repeats the headings"
    first = next(filter(None, row.cells))
    is_unclaimed_ticket = "Info Requested" in row.cells  # as Eventbrite writes it
    if (_NOT_A_PERSON.fullmatch(first) or is_unclaimed_ticket) and not any(map(address, row.cells)):
        return "it is not a person"
    return None


def _require_a_table(body: list[Row], heading: Row | None) -> None:
    for row in body:
        if heading and len(row.cells) > len(heading.cells):
            raise LabError(
                f"line {row.line} has more columns than the headings. "
                "Put quotes around a name that has a comma, or add the missing heading."
            )


def _people(body: list[Row], columns: Columns, left_out: dict[int, str]) -> list[Person]:
    found: dict[str, tuple[int, Person]] = {}
    for row in body:
        person = _person(row, columns)
        key = (person.email or person.login or person.name).casefold()
        if not key:
            left_out[row.line] = "it has no name, email or login"
        elif key not in found:
            found[key] = row.line, person
        else:
            line, earlier = found[key]
            if not (person.email or person.login) or not _could_be_one(earlier, person):
                raise LabError(
                    f"lines {line} and {row.line} both have {key!r}. If they are one person, "
                    "delete a line. If they are two, give each an email of their own."
                )
            left_out[line] = f"line {row.line} has this person again"
            found[key] = row.line, earlier.updated(person)
    return [person for _, person in found.values()]


def _could_be_one(a: Person, b: Person) -> bool:
    """True of a form sent twice, but not of two tickets bought under one email."""
    shorter, longer = sorted((re.findall(r"\w+", p.name.casefold()) for p in (a, b)), key=len)
    return set(shorter) == set(longer) or shorter == longer[: len(shorter)]


def _person(row: Row, columns: Columns) -> Person:
    parts = [row.cell(column) for column in columns.names]
    email, login = row.cell(columns.email), row.cell(columns.login)
    if any(len(text) > MAX_CELL for text in (*parts, email, login)):
        raise LabError(
            f"line {row.line} has a cell of over {MAX_CELL} characters. Check its quotes."
        )
    name = _joined(parts)
    email = email or (login if address(login) else "")  # a guest, among a school's own logins
    if found := address(email):
        login = "" if login == email else login
        name, email = found[0] if name in ("", email) else name, found[1]
    elif email and ("@" in email or columns.email not in (*columns.names, columns.login)):
        raise LabError(
            f"line {row.line} has {email!r} in place of an email. Correct it, or leave it blank."
        )
    else:
        name, email = address(name) or (name, "")
    return Person(name, email, login)


def _joined(parts: list[str]) -> str:
    """People type their whole name into one half, too."""
    longest = max(parts, key=len, default="")
    if " " in longest and all(f" {part} " in f" {longest} " for part in parts if part):
        return longest
    return " ".join(filter(None, parts))
