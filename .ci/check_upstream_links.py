"""Checks each link to a file on GitHub against that repository: its branch, path and heading.

    python .ci/check_upstream_links.py [CLONES]

It needs the network, unless the folder CLONES already holds each repository as OWNER/NAME.
"""

import re
import subprocess
import sys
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


def fault(clones: Path, repository: str, ref: str, path: str, anchor: str) -> str | None:
    clone, address = clones / repository, f"https://github.com/{repository}"
    if (
        not clone.exists()
        and git("clone", "--bare", "--filter=blob:none", address, clone).returncode
    ):
        return "cannot clone the repository"
    file = git("-C", clone, "show", f"{ref}:{path}")
    if file.returncode:
        return "no such file on that branch"
    return "no such heading" if anchor and anchor not in anchors(file.stdout) else None


def main(clones: Path) -> int:
    links = {
        match[0]: (page.name, match.groups())
        for pattern in PAGES
        for page in sorted(material.ROOT.glob(pattern))
        for match in re.finditer(LINK, page.read_text(encoding="utf-8"))
    }
    faults = [
        f"{page}: {link}: {found}"
        for link, (page, parts) in links.items()
        if (found := fault(clones, *parts))
    ]
    print(*faults, f"{len(faults)} of {len(links)} links are broken.", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else material.ROOT / ".lab/upstream"))
