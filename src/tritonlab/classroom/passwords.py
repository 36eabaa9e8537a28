"""passwords.csv: the list that an instructor hands out, and may write notes in."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from tritonlab import LabError
from tritonlab.classroom.roster.table import Row, readings
from tritonlab_tools.files import read_text, write_file

HEADINGS = ["login", "password", "name", "email"]
PRIVATE = 0o600
Table = list[list[str]]


def write_passwords(path: Path, seats: Table, before: Table) -> None:
    """Bring the list from the seats as they were `before` to these, and lose nothing typed."""
    if path.exists() and seats == before:
        return
    headings: list[str] = []
    notes: dict[str, list[str]] = {}
    if path.exists() and path.read_bytes() != csv_bytes([HEADINGS, *before]):
        # Notes in further columns are carried over. The copy has anything else.
        names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
        copy = next(name for name in names if not name.exists())
        write_file(copy, path.read_bytes(), PRIVATE)
        print(f"{path.name} as you edited it is kept in {copy}", file=sys.stderr)
        headings, notes = _notes(path)
    rows = [seat + notes.get(seat[0], []) for seat in seats]
    write_file(path, csv_bytes([HEADINGS + headings, *rows]), PRIVATE)


def _notes(path: Path) -> tuple[list[str], dict[str, list[str]]]:
    """The headings of the instructor's own columns, and their cells by login."""
    try:
        tables = readings(read_text(path))
    except LabError:
        return [], {}
    for rows in tables:
        heading = next((row for row in rows if "login" in map(str.lower, row.cells)), Row(0, []))
        if names := [cell.lower() for cell in heading.cells]:
            columns = range(max(len(row.cells) for row in rows))
            own = [c for c in columns if heading.cell(c).lower() not in HEADINGS]
            notes = {row.cell(names.index("login")): [*map(row.cell, own)] for row in rows}
            return [*map(heading.cell, own)], notes
    return [], {}


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    # With a byte-order mark, or Excel garbles accents. With ', or it runs a name as a formula.
    text = io.StringIO()
    csv.writer(text).writerows(
        [re.sub(r"^(?=[=+@-])", "'", str(cell)) for cell in row] for row in rows
    )
    return text.getvalue().encode("utf-8-sig")
