"""Writes the start page and its map, from configs/paths.toml."""

import html

from tritonlab import material
from tritonlab.course.paths import LearningPath, Outline, load_paths
from tritonlab.course.start_page import MAP, start_page

WIDTH, LEFT, BOX, STEP, HEIGHT = 760, 48, 118, 142, 46
COLOURS = ["#2e7d32", "#1f63b5", "#7b3fa0", "#a85400", "#555f6b"]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{html.escape(words)}</text>'


def arrow(path: str) -> str:
    return f'<path d="{path}" fill="none" stroke="#555" stroke-width="1.5" marker-end="url(#tip)"/>'


def box(lesson: Outline, column: int, y: int, colour: str, dashes: str = "none") -> list[str]:
    x, middle = LEFT + column * STEP, 'text-anchor="middle"'
    return [
        f'<rect x="{x}" y="{y}" width="{BOX}" height="{HEIGHT}" rx="7" fill="{colour}" '
        f'fill-opacity="0.09" stroke="{colour}" stroke-width="1.5" stroke-dasharray="{dashes}"/>',
        text(x + BOX / 2, y + 19, lesson.number, f'{middle} font-weight="bold" fill="{colour}"'),
        text(x + BOX / 2, y + 36, lesson.topic, middle),
    ]


def row(path: LearningPath, y: int, colour: str) -> list[str]:
    heading = f"{path.name}, {path.hours:g} hours"
    parts = [text(LEFT, y - 9, heading, f'font-size="15" font-weight="bold" fill="{colour}"')]
    for column, lesson in enumerate(path.lessons):
        parts += box(lesson, column, y, colour)
        if column:
            parts.append(arrow(f"M{LEFT + (column - 1) * STEP + BOX} {y + HEIGHT // 2} h22"))
    for column, lesson in enumerate(path.optional):
        parts += box(lesson, column, y + HEIGHT + 10, colour, dashes="4 3")
    if path.optional:
        parts.append(text(LEFT + len(path.optional) * STEP - 12, y + HEIGHT + 38, "optional"))
    return parts


def course_map() -> str:
    core, *others = load_paths()
    top = 34
    parts = row(core, top, COLOURS[0])
    last = LEFT + (len(core.lessons) - 1) * STEP + BOX // 2
    y = top + HEIGHT + 62
    for path, colour in zip(others, COLOURS[1:], strict=True):
        parts += row(path, y, colour)
        parts.append(arrow(f"M{last} {top + HEIGHT} v20 H18 V{y + HEIGHT // 2} H{LEFT - 2}"))
        y += HEIGHT + 44 + (HEIGHT + 10) * bool(path.optional)
    height = y - 28
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#222">',
            '<marker id="tip" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="5" markerHeight="5" '
            'orient="auto"><path d="M0 0 8 4 0 8z" fill="#555"/></marker>',
            f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )


def files() -> dict[str, str]:
    return {material.START_PAGE: start_page(), f"notebooks/{MAP}": course_map()}


if __name__ == "__main__":
    for name, content in files().items():
        (material.ROOT / name).write_text(content, encoding="utf-8")
