"""Open load, and the search for the highest rate."""

from contextlib import nullcontext

import pytest
from helpers import ROOT

from tritonlab import bench
from tritonlab.bench.ladder import run_scenario
from tritonlab.bench.scenario import Rung, Scenario, SearchRange
from tritonlab.server import EmbeddedServer, live

TEXTS = bench.Workload(["one", "two", "three", "four"])


@pytest.fixture(scope="module")
def shout():
    """Takes 100 ms for a batch of up to 8, so it answers at most 80 a second."""
    with EmbeddedServer(ROOT / "practice", models=["slow-shout"]) as server:
        yield server.endpoint("slow-shout")


@pytest.mark.parametrize("rate", [0.8, 1, 1.5])
def test_a_slow_machines_rate_is_one_level_of_load(shout, rate):
    run = bench.measure(shout, TEXTS, rate=rate, requests=2)
    assert (run.rate, len(run.latencies_ms)) == (rate, 2)


def test_a_search_says_when_no_rate_or_every_rate_is_within_the_budget(shout):
    rates = {"low": 20, "high": 30, "step": 5, "window": 2}
    strict = bench.highest_rate(shout, TEXTS, budget_ms=50, **rates)
    assert (strict.best, "Start lower" in repr(strict)) == (None, True)
    generous = bench.highest_rate(shout, TEXTS, budget_ms=600_000, **rates)
    assert [run.rate for run in generous.runs] == [20, 30]
    assert "try higher" in repr(generous)


def test_a_search_goes_on_below_an_overload_that_stayed_within_the_budget(shout):
    search = bench.highest_rate(
        shout, TEXTS, budget_ms=600_000, low=20, high=160, step=70, window=40
    )
    assert [run.rate for run in search.runs] == [20, 160, 90]


def test_a_scenarios_search_stays_near_the_servers_top_speed(shout):
    search = SearchRange(low=20, high=100_000, step=100_000, window=8)
    rung = Rung("search", requests=64, search=search)
    scenario = Scenario("Too high", "slow-shout", "unused", (rung,), 60_000, repeats=1)
    most_rows = live.config(shout)["max_batch_size"]
    (result,) = run_scenario(scenario, TEXTS, lambda config, parameters: nullcontext(shout)).rungs
    assert len(result.levels) == 2
    assert max(run.rate for run in result.levels) <= 1.1 * most_rows / 0.1
