"""Read the commands in a set-up's shell scripts, without running them."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from tritonlab_tools.files import read_bytes

MAX_SCRIPT_BYTES = 1_000_000


@dataclass(frozen=True)
class Command:
    file: Path
    words: list[str]
    lines: list[int]  # of each word

    def runs(self, program: str) -> bool:
        return any(word.rpartition("/")[2] == program for word in self.words)

    def option(self, *names: str) -> list[tuple[str, int]]:
        """Each value that is given to one of these options, with its line."""
        following = [*self.words[1:], ""]
        return [
            (word.partition("=")[2] or value, line)
            for word, value, line in zip(self.words, following, self.lines, strict=True)
            if word.partition("=")[0] in names
        ]


def read_commands(path: Path) -> list[Command]:
    text = read_bytes(path, MAX_SCRIPT_BYTES).decode("utf-8-sig", errors="replace")
    commands = [Command(path, [], [])]
    for number, line in enumerate(re.split(r"\r?\n", text), start=1):
        lexer = shlex.shlex(line.rstrip().removesuffix("\\"), posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:  # a quote that goes on in the next line
            words = line.split()
        for word in words:
            if word in (";", "&&", "||", "|", "&"):
                commands.append(Command(path, [], []))
            else:
                commands[-1].words.append(word)
                commands[-1].lines.append(number)
        if not line.rstrip().endswith("\\"):
            commands.append(Command(path, [], []))
    return [command for command in commands if command.words]
