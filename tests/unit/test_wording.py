"""The manual stays short, and what users read keeps to the field's words."""

import json
import re

from helpers import ROOT

GENERATED = {"pb_utils.md", "troubleshooting.md"}
PRIVATE = r"(?i)\b(company|sums|sound|mend|mends|mended|mending)\b"
WITH_A_LADDER = {"07_faster_runtime.ipynb", "benchmarks.md", "glossary.md", "api.md"}
PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("notebooks/*.ipynb"),
    *ROOT.glob("notebooks/images/*.svg"),
    *ROOT.glob("notebooks/exercises/*.py"),
]


def written_in(page):
    if page.suffix != ".ipynb":
        return page.read_text()
    return "\n".join("".join(cell["source"]) for cell in json.loads(page.read_bytes())["cells"])


def test_the_manual_has_at_most_20_000_words():
    pages = [page for page in ROOT.glob("docs/*.md") if page.name not in GENERATED]
    assert sum(len(page.read_text().split()) for page in pages) <= 20_000


def test_nothing_uses_our_private_words():
    found = {page.name: re.findall(PRIVATE, written_in(page)) for page in PAGES}
    assert {name: words for name, words in found.items() if words} == {}


def test_only_a_ladder_has_rungs():
    pages = {page.name for page in PAGES if re.search(r"(?i)\brungs?\b", written_in(page))}
    assert pages <= WITH_A_LADDER
