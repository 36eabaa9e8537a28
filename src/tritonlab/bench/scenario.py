"""A benchmark scenario, read from TOML. docs/benchmarks.md describes the keys."""

import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from tritonlab import LabError
from tritonlab.bench.measurements import MAX_CONCURRENCY, MAX_REQUESTS
from tritonlab_tools.files import read_text

MAX_CHARACTERS = 100_000

Count = Annotated[int, Field(ge=1, le=MAX_REQUESTS, strict=True)]
Callers = Annotated[int, Field(ge=1, le=MAX_CONCURRENCY, strict=True)]
Rate = Annotated[float, Field(ge=0.01, le=MAX_REQUESTS, strict=True)]


@dataclass(frozen=True)
class SearchRange:
    low: Rate
    high: Rate
    step: Rate
    window: Count


@dataclass(frozen=True)
class Direct:
    prompt: str
    concurrency: Callers | None = None  # for a further run, with enough to saturate the server
    best_of: Annotated[tuple[dict[str, str], ...], Field(max_length=10)] = ()

    def shrunk(self) -> Self:
        return replace(self, concurrency=self.concurrency and 32, best_of=self.best_of[:2])


@dataclass(frozen=True)
class Rung:
    name: str
    requests: Count
    config: str | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    concurrency: tuple[Callers, ...] = ()
    rate: tuple[Rate, ...] = ()
    search: SearchRange | None = None
    distribution: Literal["constant", "poisson"] = "constant"
    lines_per_request: Count = 1
    send_all: bool = False
    score_all: bool = False
    direct: Direct | None = None
    soak: Annotated[int, Field(ge=0, le=1000)] = 0

    def __post_init__(self) -> None:
        if sum(map(bool, (self.concurrency, self.rate, self.search))) != 1:
            raise ValueError("give exactly one of concurrency, rate and search")


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True))  # for its parts too
@dataclass(frozen=True)
class Scenario:
    title: str
    model: str
    source: str
    rungs: Annotated[tuple[Rung, ...], Field(min_length=1, max_length=50)]
    p95_budget_ms: Annotated[int, Field(ge=1, le=3_600_000)]
    reference: str | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    repeats: Annotated[int, Field(ge=1, le=100)] = 3
    quality_sample: Count = 48

    def __post_init__(self) -> None:
        if len({rung.name for rung in self.rungs}) < len(self.rungs):
            raise ValueError("give each [[rungs]] table a name of its own")

    def shrunk(self) -> Self:
        """Every step of the scenario, with samples too small to trust."""
        rungs = tuple(
            replace(
                rung,
                requests=max(2, rung.requests // 8),
                concurrency=tuple(min(callers, 32) for callers in rung.concurrency[:1]),
                rate=rung.rate[:1],
                lines_per_request=max(1, rung.lines_per_request // 16),
                soak=min(rung.soak, 2),
                direct=rung.direct and rung.direct.shrunk(),
                send_all=False,
            )
            for rung in self.rungs
        )
        return replace(
            self, title=f"{self.title} (quick)", rungs=rungs, repeats=1, quality_sample=4
        )


def read_scenario(path: Path) -> Scenario:
    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise LabError(f"{path} is over {MAX_CHARACTERS:,} characters. Is it really a scenario?")
    try:
        return TypeAdapter(Scenario).validate_python(tomllib.loads(text))
    except ValidationError as error:
        problems = "\n".join(map(describe_problem, error.errors()[:10]))
    except (ValueError, RecursionError) as error:
        problems = "It nests too deeply." if isinstance(error, RecursionError) else str(error)
    raise LabError(
        f"{path} is not a valid scenario:\n{problems}\ndocs/benchmarks.md lists the keys."
    )


def describe_problem(problem: Any) -> str:
    place = " ".join(f"no. {p + 1}" if isinstance(p, int) else p for p in problem["loc"])
    unknown = problem["type"] == "unexpected_keyword_argument"
    message = "No such key" if unknown else problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else str(message)
