"""`tritonlab doctor`, `explain` and `probe`. Each exits with 1 for a fault, 2 for a wrong call."""

import contextlib
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from tritonlab import doctor
from tritonlab.errors import LabError
from tritonlab.findings import printable


@contextlib.contextmanager
def _wrong_calls() -> Iterator[None]:
    try:
        yield
    except LabError as error:
        print("tritonlab:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2)


def run_doctor(paths: list[Path], *, as_json: bool) -> None:
    with _wrong_calls():
        findings = doctor.examine(*paths)
    errors = sum(finding.level == "error" for finding in findings)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings], indent=1))
    else:
        summary = f"{errors} error(s), {len(findings) - errors} warning(s)."
        print(*findings, summary if findings else "Nothing to report.", sep="\n")
    sys.exit(1 if errors else 0)


def run_explain(log: str) -> None:
    with _wrong_calls():
        explanation = doctor.explain(sys.stdin.buffer if log == "-" else log)
    print(explanation)
    sys.exit(1 if explanation.failures else 0)


def run_probe(model: str, url: str, data: Path, tolerance: float, timeout: float | None) -> None:
    with _wrong_calls():
        report = doctor.probe(model, data, url=url, tolerance=tolerance, timeout=timeout)
    print(report)
    sys.exit(0 if report.passed else 1)
