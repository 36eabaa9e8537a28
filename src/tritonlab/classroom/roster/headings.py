"""Find a roster's row of headings, if it has one, without taking a person for it."""

import re

from tritonlab import LabError
from tritonlab.classroom.roster.table import Row, address

# A heading such as Student, which can just as well be a ticket's type.
PERSON = "person"
_PEOPLE = "(student|attendee|participant|learner|member|guest|delegate|registrant)s?|people|roster"
_FILLER = rf"\(.*\)|\b({_PEOPLE}|list|of|what|is|your|s|sis|full|display)\b"
_MEANINGS = {
    "name": "names?|fullname|displayname|studentname",
    "first": "first|(first|given|fore)name",
    "last": "last|(last|family|sur)name",
    "email": "e?mails?(address(es)?)?",
    "login": "logins?(id|name)?",
    "username": "usernames?|user(id)?",
}


def meaning(cell: str) -> str | None:
    """What a heading says of its column: "Attendee first name" means "first"."""
    words = re.sub(r"[\s_.:*?'’-]+", " ", cell.lower())
    rest = re.sub(_FILLER, "", words).replace(" ", "")
    if not rest:
        return PERSON if re.search(rf"\b({_PEOPLE})\b", words) else None
    return next((name for name, forms in _MEANINGS.items() if re.fullmatch(forms, rest)), None)


def meanings(row: Row) -> set[str]:
    if any(map(address, row.cells)):
        return set()
    return set(filter(None, map(meaning, row.cells)))


def named_row(rows: list[Row], headings: list[str]) -> Row | None:
    wanted = {heading.casefold() for heading in headings}
    return next((row for row in rows if wanted <= {cell.casefold() for cell in row.cells}), None)


def _is_one_column(rows: list[Row]) -> bool:
    return all(len(row.cells) == 1 for row in rows)


def find_heading(rows: list[Row]) -> Row | None:
    if _is_one_column(rows):
        heading = _heading_of_a_list(rows)
    else:
        heading = _known_heading(rows) or _unknown_heading(rows)
    if heading:
        _require_only_titles_above(rows, heading)
    return heading


def _heading_of_a_list(rows: list[Row]) -> Row | None:
    first, *others = rows
    sure = [row for row in rows if meanings(row) - {PERSON}]
    introduction = [first] if others and first.cells[0].endswith(":") else []
    if found := sure or introduction or [row for row in rows if meanings(row)]:
        return found[0]
    # A heading in another language stands out, as does a person with one name.
    kinds = {_kind(row.cells[0]) for row in others}
    if len(others) > 1 and _kind(first.cells[0]) not in kinds and kinds != {"word"}:
        raise LabError(
            f"line {first.line}, {first.quoted()}, is unlike the other lines. If it is a title or "
            "a heading, change it to Name. If it is a person, put a line that says Name above it."
        )
    return None


def _kind(text: str) -> str:
    if address(text):
        return "name"  # lists mix the two freely
    words = text.split()
    if re.search(r"[\d:]", text) or (words[0].istitle() and words[-1].islower()):
        return "title"
    return "name" if " " in text or not text.isascii() else "word"


def _known_heading(rows: list[Row]) -> Row | None:
    best = max(rows, key=lambda row: len(meanings(row)) * bool(meanings(row) - {PERSON}))
    if meanings(best) - {PERSON}:
        return best
    # With no better sign, only the table's first cell counts.
    first = next(row for row in rows if len(row.cells) > 1)
    return first if meanings(first) and meaning(first.cells[0]) else None


def _unknown_heading(rows: list[Row]) -> Row | None:
    """The row that has a word where the rows below it have emails."""
    for at, row in enumerate(rows):
        if columns := [number for number, cell in enumerate(row.cells) if address(cell)]:
            above = [r for r in rows[:at] if re.fullmatch(r"[^@\d]+", r.cell(columns[0]))]
            return max(above, key=lambda r: len(r.cells), default=None)
    return None


def _require_only_titles_above(rows: list[Row], heading: Row) -> None:
    above = rows[: rows.index(heading)]
    set_apart = above and above[-1].line < heading.line - 1 and meanings(heading) - {PERSON}
    for row in above:
        narrower = len(row.cells) < len(heading.cells)
        might_be_a_title = (narrower or set_apart) and not any(map(address, row.cells))
        if not (might_be_a_title or _is_title(row)):
            raise LabError(
                f"line {heading.line}, {heading.quoted()}, looks like a heading, but line "
                f"{row.line} above it looks like a person. If it is the heading, delete the "
                "lines above it, or name it with --name-column. If not, add a first line: Name."
            )


def _is_title(row: Row) -> bool:
    """Such as "Workshop, day 1", "Triton workshop" or "Teacher: ...", which are unlike names."""
    first = row.cells[0]
    if first.endswith(":"):
        return True
    return len(row.cells) == 1 and (_kind(first) == "title" or meaning(first) == PERSON)
