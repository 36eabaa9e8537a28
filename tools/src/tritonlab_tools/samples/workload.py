"""The requests that a measurement sends."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tritonlab_tools.errors import LabError
from tritonlab_tools.files import read_bytes, read_text, write_file
from tritonlab_tools.repository import BYTE_ORDER_MARKS
from tritonlab_tools.samples.input_data import EXAMPLE, json_steps, main_input
from tritonlab_tools.samples.lines import read_pairs


@dataclass(frozen=True, repr=False)
class Workload:
    """Texts for one input, perhaps their correct translations, and the other inputs' values."""

    texts: Sequence[str]
    references: Sequence[str] = ()
    inputs: dict[str, str] = field(default_factory=dict)
    text_input: str = "INPUT_TEXT"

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

    def for_model(self, config: dict[str, Any]) -> "Workload":
        """With the texts going to whatever this model calls its text input."""
        if any(tensor["name"] == self.text_input for tensor in config.get("input", [])):
            return self
        advice = 'Give the others one value each, as in Workload(texts, inputs={"NAME": "value"}).'
        return replace(self, text_input=main_input(config, self.inputs, advice)["name"])

    def rows(self) -> list[dict[str, str]]:
        return [{self.text_input: text, **self.inputs} for text in self.texts]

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
    """Say what perf_analyzer would refuse in a JSON file, where it gives only an offset."""
    if read_bytes(path).startswith(BYTE_ORDER_MARKS):
        raise LabError(
            f"{path} starts with a byte-order mark, which perf_analyzer refuses. "
            "Save it as plain UTF-8."
        )
    advice = f"{EXAMPLE} To send the lines of a text file, use Workload.from_file()."
    for place, step in json_steps(read_text(path), path, advice).items():
        for name, value in step.items():
            if not isinstance(value, list | dict):
                raise LabError(f"{place}, {name} must be a list. {EXAMPLE}")
