"""Builds the site into build/site, from the stored outputs. No notebook is run.

python site/build.py
"""

import os
import re
import shutil
import sys
from pathlib import Path

from sphinx.cmd.build import build_main

from tritonlab import material
from tritonlab.course.paths import load_paths
from tritonlab.course.views import language_of

ROOT = material.ROOT
SOURCE, OUT = ROOT / "build/site-source", ROOT / "build/site"
PAGES = ["README.md", "CONTRIBUTING.md", "docs/*.md", "notebooks/*.md", "notebooks/*.ipynb"]
PICTURES = ["docs/images", "notebooks/images"]
LINK = r"\]\((?!https?:)([\w./-]+)"


def menu(caption: str, entries: list[str]) -> str:
    options = [":hidden:", f":caption: {caption}"] if caption else [":hidden:"]
    return "\n".join(["", "```{toctree}", *options, "", *entries, "```", ""])


def menus(readme: str) -> str:
    """The lessons by path, then the pages as the README's table of the manual groups them."""
    text = menu("", [material.START_PAGE])
    for path in load_paths():
        optional = [
            f"{e.number} · {e.topic} (optional) <notebooks/{e.file}>" for e in path.optional
        ]
        text += menu(path.name, [*(f"notebooks/{e.file}" for e in path.lessons), *optional])
    manual = readme.partition("\n## Manual\n")[2]
    for task, links in re.findall(r"(?m)^\| (.*?) \| (.*\]\(.*) \|$", manual):
        text += menu(task, re.findall(LINK, links))
    return text


def stage_linked_file(file: Path) -> None:
    """A page for a model or a config that a lesson links to, so that no link is a download."""
    name = str(file.relative_to(ROOT))
    text = file.read_text(encoding="utf-8")
    if file.suffix != ".md":
        text = f"# `{name}`\n\n`````{language_of(file)}\n{text.rstrip()}\n`````\n"
    page = SOURCE / f"{name.removesuffix('.md')}.md"
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(f"---\norphan: true\nno-search: true\n---\n\n{text}", encoding="utf-8")


def stage() -> None:
    pages = {page for pattern in PAGES for page in ROOT.glob(pattern)}
    for folder in PICTURES:
        shutil.copytree(ROOT / folder, SOURCE / folder)
    for page in pages:
        shutil.copy(page, SOURCE / page.relative_to(ROOT))
        for link in re.findall(LINK, page.read_text(encoding="utf-8")):
            file = Path(os.path.normpath(page.parent / link))
            if file.is_file() and file not in pages and file.suffix not in (".png", ".svg", ".jpg"):
                stage_linked_file(file)
    home = (SOURCE / "README.md").rename(SOURCE / "index.md")
    readme = home.read_text(encoding="utf-8")
    home.write_text(readme + menus(readme), encoding="utf-8")


if __name__ == "__main__":
    for folder in (SOURCE, OUT):
        shutil.rmtree(folder, ignore_errors=True)
    stage()
    options = ["--quiet", "--fail-on-warning", "--conf-dir", str(ROOT / "site")]
    failed = build_main([*options, "--doctree-dir", f"{SOURCE}/.doctrees", str(SOURCE), str(OUT)])
    print("The warnings above are errors." if failed else "Open build/site/index.html.")
    sys.exit(failed)
