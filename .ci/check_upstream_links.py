"""Checks each link to a file on GitHub against that repository: its branch, path and heading.

    python .ci/check_upstream_links.py [CLONES]

It clones the repositories. With CLONES, it uses only those in that folder, as OWNER/NAME, and
skips the links to others.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tritonlab import material

LINK = r"https://github\.com/([\w-]+/[\w.-]+)/(?:blob|tree)/([\w.-]+)/?([\w./-]*)#?([\w-]*)"
PAGES = ["*.md", "docs/*.md", "notebooks/*.ipynb", "tools/README.md"]


def git(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], capture_output=True, text=True)


def anchors(markdown: str) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ +(.*?)\s*$", re.sub(r"(?s)```.*?```", "", markdown))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def fault(clone: Path, ref: str, path: str, anchor: str) -> str | None:
    file = git("-C", clone, "show", f"{ref}:{path}")
    if file.returncode:
        return "no such file on that branch"
    return "no such heading" if anchor and anchor not in anchors(file.stdout) else None


def main(clones: Path, may_clone: bool) -> int:
    links = {
        match[0]: (page.name, match.groups())
        for pattern in PAGES
        for page in sorted(material.ROOT.glob(pattern))
        for match in re.finditer(LINK, page.read_text(encoding="utf-8"))
    }
    counts: Counter[str] = Counter()
    for link, (page, (repository, *place)) in links.items():
        clone = clones / repository
        if may_clone and not clone.exists():
            git("clone", "--bare", "--filter=blob:none", f"https://github.com/{repository}", clone)
        if may_clone or clone.exists():
            found = fault(clone, *place)
            verdict = "broken" if found else "good"
        else:
            found, verdict = "skipped, as there is no clone", "skipped"
        counts[verdict] += 1
        if found:
            print(f"{page}: {link}: {found}")
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return bool(counts["broken"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else folder), may_clone=not sys.argv[1:]))
