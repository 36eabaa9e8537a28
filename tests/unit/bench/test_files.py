"""What a benchmark reads and writes: texts, perf_analyzer input, scenarios and results."""

import json
from statistics import mean

import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

from tritonlab import LabError
from tritonlab.bench import Results, Workload
from tritonlab.bench.analyzer import summarise
from tritonlab.bench.rungs import verdict
from tritonlab.bench.scenario import read_scenario
from tritonlab_tools.samples.workload import check_input_data

SCENARIO = (ROOT / "configs/bench/ladder.toml").read_text()
LINES = st.lists(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n\x1a\ufeff"))
    .map(str.strip)
    .filter(bool),
    min_size=1,
    max_size=5,
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "file"


@given(
    LINES,
    st.sampled_from(["\n", "\r\n", "\r", " \r\n\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_lines_reach_perf_analyzers_input_however_they_were_saved(file, lines, ending, encoding):
    file.write_bytes((ending.join(lines) + ending).encode(encoding))
    Workload.from_file(file, TGT_LANG="deu").write(file)
    check_input_data(file)
    rows = [{"INPUT_TEXT": [line], "TGT_LANG": ["deu"]} for line in lines]
    assert json.loads(file.read_bytes()) == {"data": rows}


@pytest.mark.parametrize(
    "read", [Workload.from_file, check_input_data, read_scenario, Results.load]
)
@given(st.binary(max_size=40) | st.text('{}[]":,=data1 \n', max_size=40).map(str.encode))
def test_any_bytes_are_read_or_refused_clearly(file, read, content):
    file.write_bytes(content)
    try:
        read(file)
    except LabError as error:
        assert str(file) in str(error)


@pytest.mark.parametrize(
    ("source", "reference", "cause"),
    [
        (b"one\ncaf\xe9\n", b"", "line 2, is not valid UTF-8"),
        (b" \n\n", b"", "holds no text"),
        (b"one\ntwo\n", b"eins\n", "has 2 lines of text, but"),
        (b"one\n\ntwo\nend", b"eins\nzwei\n\nEnde", "Line 2 is blank in only one"),
        (b"a" * 20_000_001, b"", "over 20,000,000 bytes"),
    ],
    ids=["encoding", "empty", "counts", "blank", "size"],
)
def test_bad_text_files_get_their_cause(tmp_path, source, reference, cause):
    (tmp_path / "a").write_bytes(source)
    (tmp_path / "b").write_bytes(reference)
    with pytest.raises(LabError, match=cause):
        Workload.from_file(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('\ufeff{"data": [{"A": ["x"]}]}', "byte-order mark"),
        ('{"data": [\n{"A": ["x"]},\n]}', "is not valid JSON"),
        ('[{"A": ["x"]}]', 'no "data" list'),
        ('{"data": [{"A": ["x"]}, {"A": "x"}]}', "request 2, A must be a list"),
        ("[" * 100_000, "nests too deeply"),
    ],
    ids=["bom", "comma", "data", "list", "deep"],
)
def test_bad_input_data_gets_its_cause(file, content, cause):
    file.write_text(content, encoding="utf-8")
    with pytest.raises(LabError, match=cause):
        check_input_data(file)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("repeats", "Repeats", "Repeats: No such key"),
        ("soak", "Soak", "rungs no. 5 Soak: No such key"),
        ("[1]", "[1, 0]", "rungs no. 1 concurrency no. 2: Input should be greater"),
        ("concurrency = [1]", "", "exactly one of concurrency, rate and search"),
        ('name = "batching"', 'name = "fast"', "a name of its own"),
        ("best_of", "Best_of", "rungs no. 5 direct Best_of: No such key"),
        ("5000", "5,000", "line 6"),
        ("5000", "[" * 5000, "nests too deeply"),
    ],
    ids=["key", "inner key", "range", "load", "names", "direct", "toml", "deep"],
)
def test_a_bad_scenario_gets_its_cause(file, old, new, cause):
    file.write_text(SCENARIO.replace(old, new, 1))
    with pytest.raises(LabError, match=cause):
        read_scenario(file)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/bench/*")), ids=lambda path: path.stem)
def test_the_courses_scenarios_can_be_read_as_windows_saves_them(file, path):
    file.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_scenario(file) == read_scenario(path)


@given(st.integers(16, 900))
def test_a_sample_has_the_lengths_of_the_whole_and_keeps_its_references(count):
    whole = Workload.from_file(ROOT / "data/sentences/eng.txt", ROOT / "data/sentences/deu.txt")
    sample = whole.sample(count)
    assert len(sample.texts) == count
    assert len(set(sample.texts[:300])) == min(count, 300)
    assert mean(map(len, sample.texts)) == pytest.approx(mean(map(len, whole.texts)), rel=0.03)
    pairs = [set(zip(load.texts, load.references, strict=True)) for load in (sample, whole)]
    assert pairs[0] <= pairs[1]


def test_throughput_comes_from_timestamps():
    spans = [(0, 10**8), (10**8, 5 * 10**8)]
    requests = [{"timestamp": start, "response_timestamps": [end]} for start, end in spans]
    run = summarise({"experiment": {"mode": "request_rate", "value": 7}, "requests": requests})
    assert (run.throughput, run.latencies_ms, run.percentile(50)) == (4, [100, 400], 250)
    assert (run.rate, run.sent_rate) == (7, 10)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ([12, 13, 14], "faster"),
        ([5, 6, 7], "slower"),
        ([10.1, 15, 16], "no difference"),  # the ranges overlap
        ([10.3, 10.4, 10.5], "no difference"),  # they do not, but only just
        ([20], "too few runs"),
    ],
)
def test_a_verdict_needs_a_gap_beyond_the_spread(other, expected):
    assert verdict([9.8, 10, 10.2], other) == expected


def test_results_of_format_1_still_open_and_newer_ones_are_refused(file):
    stored = ROOT / "tests/stored/results-format-1.json"
    results = Results.load(stored)
    results.save(file)
    rungs = json.loads(stored.read_text())["rungs"]
    for run in (run for rung in rungs for run in rung["runs"] + rung["levels"]):
        run.update(other_requests=0, began_at=None)  # optional, and this file lacks them
    rungs = [{**rung, "direct_parameters": {}} for rung in rungs]  # and this
    assert json.loads(file.read_text())["rungs"] == rungs
    assert "naive-batching" in results.report()
    file.write_text(stored.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(LabError, match="newer tritonlab"):
        Results.load(file)
