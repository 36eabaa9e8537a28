"""The page that JupyterLab opens on: the map, the paths, and the learner's progress."""

import contextlib
import hashlib
import os
from pathlib import Path

from tritonlab import LabError, material
from tritonlab.course.paths import LearningPath, Outline, load_paths
from tritonlab.course.progress import PASSED, read_progress
from tritonlab_tools.files import write_file

MAP = "images/00_map.svg"
_OPENING = """\
# Start here

This course teaches NVIDIA Triton Inference Server on the real server. Take the **core** first. \
Then choose the path that fits your work: nobody needs every lesson. \
A lesson's number is only its name, so follow the map."""
_CLOSING = """\
## Help

The [cheat sheet](../docs/cheat-sheet.md) has Triton on one page, and the \
[glossary](../docs/glossary.md) explains its terms. For an error message, search \
[Troubleshooting](../docs/troubleshooting.md)."""
_REFRESH = "To see your latest progress here, choose **File ▸ Reload Markdown File from Disk**."
Progress = dict[str, str]


def start_page(progress: Progress | None = None) -> str:
    """As Markdown. With no `progress`, it is the page for those who only read."""
    paths = load_paths()
    names = ", ".join(path.name for path in paths[1:])
    parts = [_OPENING]
    if progress is not None:
        parts.append(_where_you_are(paths, progress))
    parts.append(f"![The core leads to four paths: {names}.]({MAP})")
    parts += [_section(path, progress) for path in paths]
    return "\n\n".join([*parts, _CLOSING]) + "\n"


def write_start_page(workspace: Path) -> None:
    """Bring the learner's page up to date, unless they have edited it."""
    file = workspace / material.START_PAGE
    try:
        page = start_page(read_progress(workspace))
    except LabError:  # the next check says what is wrong with that file
        page = start_page()
    with contextlib.suppress(OSError, LabError):  # on a full disk, the course still opens
        if not os.path.lexists(file) or _is_sealed(file.read_bytes()):
            write_file(file, _sealed(page.encode()))


def _sealed(page: bytes) -> bytes:
    digest = hashlib.sha256(page).hexdigest()[:16]
    note = f"If you edit this page, it is no longer updated. Delete it to get a new one. {digest}"
    return page + f"\n<!-- {note} -->\n".encode()


def _is_sealed(content: bytes) -> bool:
    return content == _sealed(content.rpartition(b"\n<!-- ")[0])


def _where_you_are(paths: list[LearningPath], progress: Progress) -> str:
    lessons = {each.number: each for path in paths for each in path.lessons + path.optional}
    if not any(_is_begun(lesson, progress) for lesson in lessons.values()):
        return f"**Begin with {_link(paths[0].lessons[0])}.** {_REFRESH}"
    passed = sum(_passed(lesson, progress) for lesson in lessons.values())
    total = sum(len(lesson.exercises) for lesson in lessons.values())
    begun = [path for path in paths if any(_is_begun(each, progress) for each in path.lessons)]
    upcoming = dict.fromkeys(_link(e) for path in begun if (e := _upcoming(path, progress)))
    advice = f"Continue with {', or '.join(upcoming)}." if upcoming else "Choose a path below."
    return f"**You have passed {passed} of {total} exercises.** {advice} {_REFRESH}"


def _section(path: LearningPath, progress: Progress | None) -> str:
    upcoming = _upcoming(path, progress) if progress is not None else None
    parts = [f"## {path.name}", f"{path.goal} About {path.hours:g} hours."]
    parts.append(_table(path.lessons, progress, upcoming))
    if path.optional:
        parts += ["If your model needs them:", _table(path.optional, progress, None)]
    return "\n\n".join(parts)


def _upcoming(path: LearningPath, progress: Progress) -> Outline | None:
    """People skip exercises, so this is the last lesson that they began, or the one after it."""
    last = max((n for n, each in enumerate(path.lessons) if _is_begun(each, progress)), default=0)
    unfinished = (e for e in path.lessons[last:] if _passed(e, progress) < len(e.exercises))
    return next(unfinished, None)


def _table(lessons: list[Outline], progress: Progress | None, upcoming: Outline | None) -> str:
    rows = [["Lesson", "You end with", "Needs", "Minutes", "Passed"], [":--"] * 5]
    for lesson in lessons:
        passed, total = _passed(lesson, progress or {}), len(lesson.exercises)
        rows.append(
            [
                f"▶ **{_link(lesson)}**" if lesson is upcoming else _link(lesson),
                lesson.result,
                ", ".join(lesson.needs) or "Python",
                str(lesson.minutes),
                f"{passed}/{total}{' ✓' * (passed == total)}",
            ]
        )
    return "\n".join(f"| {' | '.join(row[:-1] if progress is None else row)} |" for row in rows)


def _link(lesson: Outline) -> str:
    return f"[{lesson.number} · {lesson.title}]({lesson.file})"


def _passed(lesson: Outline, progress: Progress) -> int:
    return sum(progress.get(f"{lesson.number}/{name}") == PASSED for name in lesson.exercises)


def _is_begun(lesson: Outline, progress: Progress) -> bool:
    return any(f"{lesson.number}/{name}" in progress for name in lesson.exercises)
