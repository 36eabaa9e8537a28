"""The outline of a config's text: its fields, with their lines.

protobuf's own parser keeps no lines and stops at the first fault, so it is only given the values.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from tritonlab_tools.errors import LabError
from tritonlab_tools.findings import Finding, error

MAX_DEPTH = 30
_TOKEN = re.compile(
    r"""[ \t\r\n\f\v]+|\#[^\n]*
    |(?P<token>
        "(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'
        |[“”‘’][^\n“”‘’"']*[“”‘’"']|["'][^\n“”‘’]*[“”‘’]
        |\$\{\w*\}
        |[A-Za-z0-9_.+-]+
        |.
    )""",
    re.VERBOSE,
)
_CLOSING = {"{": "}", "<": ">"}
_QUOTES = "\"'“”‘’"


class _Broken(Exception):
    """A fault that hides the rest of the file, with its line, message and fix."""


@dataclass
class Field:
    name: str
    line: int
    value: "str | list[Field]"  # as written, or the fields within its braces
    in_list: bool = False


class Outline:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.complete = path, True
        self.fields: list[Field] = []
        self.faults: list[Finding] = []
        self._matches = _TOKEN.finditer(text)
        self.token, self.line, self._next_line = "", 1, 1
        try:
            self.advance()
            self.read_fields(self.fields, opening="", depth=0)
        except _Broken as fault:
            self.faults.append(error(path, *fault.args))
            self.complete = False

    def advance(self) -> str:
        """Move on, and return the token that was left. At the end, tokens are empty."""
        left, self.token = self.token, ""
        for match in self._matches:
            self._next_line += match[0].count("\n")
            if match["token"]:
                self.line = self._next_line
                self.token = self._plain(match["token"])
                if self.token:
                    break
        return left

    def _plain(self, token: str) -> str:
        if curly := next((c for c in token[0] + token[-1] if c in "“”‘’"), None):
            self.note(
                f"The curly quote {curly} is not a quote to Triton.", 'Use straight quotes: "'
            )
            return '"' + token.strip(_QUOTES) + '"'
        if len(token) == 1 and not " " < token <= "~":
            self.note(
                f"The character U+{ord(token):04X} is not allowed outside quotes.",
                "Delete it, or type the line again. It may be invisible.",
            )
            return ""
        if token in "\"'":
            raise _Broken(self.line, "A quote is never closed.", "Close it on the same line.")
        return token

    def note(self, message: str, fix: str) -> None:
        self.faults.append(error(self.path, self.line, message, fix))

    def skip(self, *tokens: str) -> bool:
        return self.token in tokens and bool(self.advance())

    def read_fields(self, fields: list[Field], opening: str, depth: int, opened: int = 1) -> None:
        if depth > MAX_DEPTH:
            raise LabError(f"{self.path} nests over {MAX_DEPTH} levels deep. Is it a model config?")
        closing = _CLOSING.get(opening, "")
        while self.token != closing:
            if not self.token:
                raise _Broken(opened, f"This {opening} is never closed.", f"Add its {closing}.")
            if not re.fullmatch(r"[A-Za-z_]\w*", self.token):
                hint = "Start a comment with #." if self.token == "/" else None
                raise self.unexpected("a field's name", hint)
            self.read_field(fields, depth)
            self.skip(",", ";")
        self.advance()

    def read_field(self, fields: list[Field], depth: int) -> None:
        line, name = self.line, self.advance()
        if self.token == "=":
            self.note(f"{name} is followed by =.", f"Write {name}: with a colon.")
        colon = self.skip(":", "=")
        if not self.skip("["):
            fields.append(Field(name, line, self.read_value(name, colon, depth)))
            return
        first = True
        while not self.skip("]"):
            if not first and not self.skip(","):
                if self.token not in _CLOSING:
                    raise self.unexpected(f"a comma, or the ] that closes {name}")
                self.note(f"Two entries of {name} have no comma between them.", "Add the comma.")
            elif not first and self.token == "]":
                self.note(f"The list {name} ends with a comma.", "Delete the comma before the ].")
                continue
            fields.append(Field(name, self.line, self.read_value(name, colon, depth), in_list=True))
            first = False
        if first:
            fields.append(Field(name, line, "", in_list=True))

    def read_value(self, name: str, colon: bool, depth: int) -> "str | list[Field]":
        if self.token in _CLOSING:
            inner: list[Field] = []
            line = self.line
            self.read_fields(inner, self.advance(), depth + 1, line)
            return inner
        if not re.match(r"[\w\"'.+-]|\$\{", self.token):
            raise self.unexpected(f"a value for {name}")
        if not colon:
            self.note(f"{name} lacks its colon.", f"Write {name}: before the value.")
        parts = [self.advance()]
        while self.token and (parts == ["-"] or {parts[0][0], self.token[0]} <= {'"', "'"}):
            parts.append(self.advance())  # strings side by side are one string
        return "".join(parts) if parts[0] == "-" else " ".join(parts)

    def unexpected(self, wanted: str, hint: str | None = None) -> _Broken:
        found = repr(self.token[:40]) if self.token else "the end of the file"
        fix = hint or "Correct it, and check the brackets and commas before it."
        return _Broken(self.line, f"Expected {wanted}, but found {found}.", fix)
