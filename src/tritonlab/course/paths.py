"""The paths through the course, from configs/paths.toml and the notebooks."""

import json
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from tritonlab import material


@dataclass(frozen=True)
class Outline:
    """What the start page says of one lesson."""

    number: str
    file: str
    title: str
    exercises: list[str]
    topic: str
    minutes: int
    needs: list[str]
    result: str


@dataclass(frozen=True)
class LearningPath:
    name: str
    goal: str
    lessons: list[Outline]
    optional: list[Outline] = field(default_factory=list)

    @property
    def hours(self) -> float:
        """To the nearest half hour, without the optional lessons."""
        return round(sum(lesson.minutes for lesson in self.lessons) / 30) / 2


def load_paths() -> list[LearningPath]:
    """The core comes first."""
    plan = tomllib.loads((material.ROOT / "configs/paths.toml").read_text(encoding="utf-8"))
    outlines = {
        number: Outline(number, file.name, *_title_and_exercises(file), **plan["lessons"][number])
        for number, file in material.lessons().items()
    }
    return [
        LearningPath(
            path["name"],
            path["goal"],
            [outlines[number] for number in path["lessons"]],
            [outlines[number] for number in path.get("optional", [])],
        )
        for path in plan["paths"]
    ]


def _title_and_exercises(notebook: Path) -> tuple[str, list[str]]:
    # From the notebook, since loading every lesson's checks would take seconds.
    cells = json.loads(notebook.read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    title = cells[0]["source"][0].partition(" · ")[2].strip()
    return title, re.findall(r'lab\.check\("(.*?)"', code)
