"""Decide which of a roster's columns hold names, emails and logins."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from anyascii import anyascii

from tritonlab import LabError
from tritonlab.classroom.roster.headings import PERSON, meaning
from tritonlab.classroom.roster.table import Row, address


@dataclass(frozen=True)
class Named:
    """The columns that the instructor named, each by its heading or its number."""

    names: Sequence[str] = ()
    email: str | None = None
    login: str | None = None

    def headings(self) -> list[str]:
        given = [text.strip() for text in (*self.names, self.email, self.login) if text]
        return [text for text in given if not text.isdecimal()]


class Columns:
    """`names`, `email` and `login` are positions in a row. Several name columns are joined."""

    def __init__(self, heading: Row | None, rows: list[Row], named: Named) -> None:
        self._heading, self._rows = heading or Row(0, []), rows
        self._all = range(max(len(row.cells) for row in (self._heading, *rows)))
        self.email = self._position(named.email) if named.email else self._find_email()
        self.login = self._position(named.login) if named.login else self._find_login()
        self.names = [self._position(text) for text in named.names] or self._find_names()
        if not self.names and self.email is None and self.login is None:
            raise LabError(
                f"it is not clear which column holds the people: {self._list(self._all)}. Name it "
                "with --name-column, by its heading, or by its number if there are no headings. "
                "Repeat the option to join two columns."
            )

    def describe(self) -> list[str]:
        lines = [f"Names: {self._list(self.names)}"] if self.names else []
        login = None if self.login == self.email else self.login
        for what, column in [("Emails", self.email), ("Logins", login)]:
            if column is not None:
                lines.append(f"{what}: {self._list([column])}")
        if unused := [c for c in self._all if c not in (*self.names, self.email, self.login)]:
            advice = "" if self.names else ". If one holds the names, add --name-column."
            lines.append(f"Not used: {self._list(unused)}{advice}")
        return lines

    def _find_email(self) -> int | None:
        by_values = [c for c in self._all if _mostly([*map(address, self._values(c))])]
        # Even one email among typing mistakes: those must be reported, not dropped.
        headed = self._headed("email")
        own = [c for c in headed if any(map(address, self._values(c)))]
        found = self._only(own or by_values or headed, "emails", "--email-column")
        if found is None and len(self._all) == 1 and any(map(address, self._values(0))):
            return 0
        return found

    def _find_login(self) -> int | None:
        return next(iter(self._headed("login") or self._headed("username")), None)

    def _find_names(self) -> list[int]:
        if len(self._all) == 1:
            return [] if self.login is not None else [0]
        name, first, last = (
            self._only(self._headed(kind), "names", "--name-column")
            for kind in ("name", "first", "last")
        )
        if name is not None and (first is None) == (last is None):
            return [name]
        # Beside only a first name or only a last name, "Name" is the other half.
        halves = [name if half is None else half for half in (first, last)]
        if found := [half for half in halves if half is not None]:
            return found
        others = [c for c in self._all if c not in (self.email, self.login)]
        if people := [c for c in self._headed(PERSON) if c in others and self._has_full_names(c)]:
            return people[:1]
        like_emails = [c for c in others if self._is_echoed_by_the_emails(c)]
        return like_emails if len(like_emails) == 1 else []

    def _has_full_names(self, column: int) -> bool:
        values = self._values(column)
        return _mostly([" " in value and values.count(value) <= 2 for value in values])

    def _is_echoed_by_the_emails(self, column: int) -> bool:
        def is_echoed(row: Row) -> bool:
            mailbox = row.cell(self.email).lower().partition("@")[0]
            words = re.findall("[a-z]{2,}", anyascii(row.cell(column)).lower())
            return "@" not in row.cell(column) and any(word in mailbox for word in words)

        return _mostly([is_echoed(row) for row in self._rows if row.cell(self.email)])

    def _values(self, column: int) -> list[str]:
        return [row.cell(column) for row in self._rows if row.cell(column)]

    def _headed(self, kind: str) -> list[int]:
        return [c for c in self._all if meaning(self._heading.cell(c)) == kind and self._values(c)]

    def _only(self, columns: list[int], what: str, option: str) -> int | None:
        if len({tuple(row.cell(c).casefold() for row in self._rows) for c in columns}) > 1:
            raise LabError(
                f"there are different {what} in {self._list(columns)}. Choose with {option}."
            )
        return next(iter(columns), None)

    def _position(self, text: str) -> int:
        for column in self._all:
            if text.strip().casefold() in (str(column + 1), self._heading.cell(column).casefold()):
                return column
        raise LabError(f"there is no column {text!r}. Choose from {self._list(self._all)}.")

    def _list(self, columns: Sequence[int]) -> str:
        labels = [
            repr(self._heading.cell(c)[:40]) if self._heading.cell(c) else f"column {c + 1}"
            for c in columns[:12]
        ]
        return ", ".join(labels) + (f" and {len(columns) - 12} more" if len(columns) > 12 else "")


def _mostly(findings: Sequence[object]) -> bool:
    return 2 * sum(map(bool, findings)) > len(findings)
