"""`tritonlab bench`, from end to end."""

import json
import re

import pytest
from helpers import ROOT, tritonlab, tritonlab_here

pytestmark = pytest.mark.slow


def test_the_command_runs_a_scenario_and_saves_results_that_open_again(tmp_path, cpu_weights):
    (tmp_path / "mine.txt").write_bytes("Où est la gare ?\r\n\r\nDanke.\r\n".encode("utf-8-sig"))
    (tmp_path / "mine.toml").write_text(
        'title = "Costs $5 or $x^"\nmodel = "fasttext-language-identification"\nsource = "unused"\n'
        "p95_budget_ms = 60000\nrepeats = 2\n"
        '[[rungs]]\nname = "closed"\nconcurrency = [1, 2]\nrequests = 10\nsoak = 1\n'
        '[[rungs]]\nname = "open $x^$"\nconfig = "fast"\nrate = [20]\nrequests = 20\n'
    )
    options = {"cwd": tmp_path, "env": {"TRITONLAB_WORKSPACE": tmp_path / "workspace"}}
    done = tritonlab("bench", "mine.toml", "--source", "mine.txt", **options)
    assert done.returncode == 0, done.stderr
    (saved,) = tmp_path.glob("workspace/results/mine-*.json")
    assert saved.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    stored = json.loads(saved.read_text())
    assert (stored["format"], stored["workload"][:7]) == (1, "2 texts")
    assert [(len(r["levels"]), len(r["runs"])) for r in stored["rungs"]] == [(2, 2), (1, 2)]
    assert stored["rungs"][0]["peak_memory_mb"] > 10
    again = tritonlab_here("bench", saved).stdout
    assert ("closed" in again, again in done.stdout) == (True, True)


@pytest.mark.long
def test_the_documents_scenario_runs_from_end_to_end(cpu_weights):
    done = tritonlab("bench", "documents", "--quick")
    assert (done.returncode, "440 lines" in done.stdout) == (0, True), done.stderr


@pytest.mark.long
def test_the_ladder_runs_from_end_to_end(cpu_weights, tmp_path):
    for language in ("eng", "deu"):  # few, since three rungs translate all of them
        lines = (ROOT / f"data/sentences/{language}.txt").read_text().splitlines()
        (tmp_path / f"{language}.txt").write_text("\n".join(lines[:8]))
    texts = ["--source", tmp_path / "eng.txt", "--reference", tmp_path / "deu.txt"]
    done = tritonlab("bench", "ladder", "--quick", *texts)
    assert done.returncode == 0, done.stderr
    assert re.search(r"fast: .* with no server \(rows_per_call (16|32)\)", done.stdout)
    assert re.search(r"fastest: [\d.]+ times fast, and [\d.]+ times that one's", done.stdout)
