"""The requests that a measurement sends."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tritonlab_tools.errors import LabError
from tritonlab_tools.files import read_text, write_file
from tritonlab_tools.samples.lines import read_pairs

TEXT_INPUT = "INPUT_TEXT"


@dataclass(frozen=True, repr=False)
class Workload:
    """Texts for INPUT_TEXT, perhaps their correct translations, and the other inputs' values."""

    texts: Sequence[str]
    references: Sequence[str] = ()
    inputs: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_file(
        cls, path: str | Path, reference: str | Path | None = None, **inputs: str
    ) -> "Workload":
        """One text on each line. `reference` has their translations, line for line."""
        return cls(*read_pairs(path, reference), inputs)

    def sample(self, count: int) -> "Workload":
        """`count` texts with the same mix of lengths as the whole, shuffled, the same each time.

        A slow model gets few requests and a fast one many. This keeps the two loads alike.
        """
        rounds, rest = divmod(count, len(self.texts))
        by_length = sorted(range(len(self.texts)), key=lambda i: len(self.texts[i]))
        spaced = [by_length[int((i + 0.5) * len(by_length) / rest)] for i in range(rest)]
        shuffler, chosen = random.Random(0), []
        for indices in [*[by_length] * rounds, spaced]:
            chosen += shuffler.sample(indices, len(indices))
        references = [self.references[i] for i in chosen] if self.references else []
        return replace(self, texts=[self.texts[i] for i in chosen], references=references)

    def rows(self) -> list[dict[str, str]]:
        return [{TEXT_INPUT: text, **self.inputs} for text in self.texts]

    def write(self, path: str | Path) -> None:
        """Write a file for perf_analyzer's --input-data."""
        steps = ({name: [value] for name, value in row.items()} for row in self.rows())
        lines = ",\n".join(f"  {json.dumps(step, ensure_ascii=False)}" for step in steps)
        write_file(path, f'{{"data": [\n{lines}\n]}}\n'.encode())

    def __repr__(self) -> str:
        words = sorted(len(text.split()) for text in self.texts)
        median = words[len(words) // 2]
        return f"{len(words):,} texts of {words[0]} to {words[-1]} words, median {median}"


def check_input_data(path: Path) -> None:
    """Say what is wrong with an --input-data file, where perf_analyzer gives an offset."""
    example = 'It should look like {"data": [{"INPUT_TEXT": ["Hello."]}]}.'
    text = read_text(path)
    if not path.read_bytes().startswith(text[:1].encode()) or b"\0" in path.read_bytes():
        raise LabError(
            f"{path} starts with a byte-order mark, which perf_analyzer refuses. "
            "Save it as plain UTF-8."
        )
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise LabError(
            f"{path}, line {error.lineno}, is not valid JSON: {error.msg}. {example} "
            "To send the lines of a text file, use Workload.from_file()."
        ) from None
    except (RecursionError, ValueError):
        raise LabError(f"{path} nests too deeply, or holds a huge number. {example}") from None
    steps = content.get("data") if isinstance(content, dict) else None
    if not steps or not isinstance(steps, list):
        raise LabError(f'{path} has no "data" list with requests in it. {example}')
    for number, step in enumerate(steps, start=1):
        for request in step if isinstance(step, list) else [step]:  # a list is a stream
            if not isinstance(request, dict):
                raise LabError(f"{path}: request {number} is not an object. {example}")
            for name, value in request.items():
                if not isinstance(value, list | dict):
                    raise LabError(f"{path}: in request {number}, {name} must be a list. {example}")
