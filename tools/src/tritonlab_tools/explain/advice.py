"""Look a message up in advice.toml, from which docs/troubleshooting.md is made too."""

import glob
import re
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@dataclass(frozen=True)
class Advice:
    section: str
    messages: list[str]  # "..." stands for any text
    cause: str
    fix: str
    general: bool = False  # too loose to pick a failure out of a program's ordinary output

    def fits(self, text: str) -> bool:
        patterns = (glob.escape(message).replace("...", "*") for message in self.messages)
        return any(fnmatchcase(text, f"*{pattern}*") for pattern in patterns)


@cache
def all_advice() -> list[Advice]:
    sections = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [Advice(name, **entry) for name, entries in sections.items() for entry in entries]


@cache
def _any_start() -> re.Pattern[str]:
    starts = (m.split("...")[0] for each in all_advice() if not each.general for m in each.messages)
    return re.compile("|".join(map(re.escape, starts)))


def advice_for(text: str, general: bool = True) -> Advice | None:
    """The first entry that fits, and a general one only if no other does."""
    if not general and not _any_start().search(text):
        return None
    entries = sorted(all_advice(), key=lambda each: each.general)
    return next((e for e in entries if (general or not e.general) and e.fits(text)), None)
