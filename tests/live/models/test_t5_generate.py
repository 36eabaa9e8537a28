"""t5-generate: each request's own settings, and the compiled config."""

import json
import os
import runpy
import shutil
from unittest.mock import patch

import pytest
from helpers import ROOT, call_in_one_batch, copy_with_config
from hypothesis import given, settings
from hypothesis import strategies as st

from tritonlab.classroom import server_checks
from tritonlab.course.agreement import batched_against_single
from tritonlab.server import EmbeddedServer, LoadError
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab_tools.client.calls import call

params = runpy.run_path(str(ROOT / "model_repository/t5-generate/1/params.py"))
SHORT = "translate English to German: The house is small."
LONG = "summarize: " + "The ferry left late because of fog, and nobody minded much. " * 3
PYTHON_IN_A_SPACED_FOLDER = """
import sysconfig
sysconfig.get_config_vars().update(prefix="/my course", LIBDIR="/my course/lib")
"""
NOTE_CALLS = (
    "        outputs = self.model.generate(",
    '        print("call of", len(rows), shape, flush=True)\n'
    "        outputs = self.model.generate(",
)


def request(*rows):
    return {
        "INPUT_TEXT": [[text] for text, _ in rows],
        "INPUT_PARAMS_JSON": [[json.dumps(given)] for _, given in rows],
    }


def answers(model, *rows):
    reply = call(model, request(*rows))
    assert reply.status == "OK", reply.message
    return [json.loads(output) for [output] in reply.outputs["JSON_OUTPUT"]]


@pytest.fixture(scope="module")
def server(tmp_path_factory, cpu_weights):
    models = tmp_path_factory.mktemp("models")
    for name, config in [("plain", None), ("compiled", "compiled")]:
        code = copy_with_config("t5-generate", config, models / name) / "1/model.py"
        code.write_text(code.read_text().replace(*NOTE_CALLS) + PYTHON_IN_A_SPACED_FOLDER)
    with patch.dict(os.environ, TORCH_LOGS="recompiles"):
        server = EmbeddedServer(models, models=["plain"], timeout=600, options=[IMPORT_ONCE])
    with server:
        yield server


@pytest.fixture
def model(server):
    return server.endpoint("plain")


def test_settings_are_optional_and_take_effect(model):
    whole, cut, empty = answers(model, (SHORT, {}), (SHORT, {"max_new_tokens": 2}), (" ", {}))
    assert whole == {"text": "Das Haus ist klein.", "tokens": 5, "finished": True}
    assert cut == {"text": "Das Haus", "tokens": 2, "finished": False}
    assert empty == {"text": "", "tokens": 0, "finished": True}
    assert call(model, {"INPUT_TEXT": [[SHORT]]}).outputs["JSON_OUTPUT"] == [[json.dumps(whole)]]
    hot = {"do_sample": True, "temperature": 2, "max_new_tokens": 8}
    assert len({answer["text"] for answer in answers(model, *[(SHORT, hot)] * 8)}) > 1
    assert server_checks.check_model(model).verdict == "ok"


def test_rows_share_a_call_only_when_their_settings_agree(server, model):
    before = len(server.log())
    usual = {"repetition_penalty": 1, "max_new_tokens": 64}
    answers(model, (SHORT, {}), (SHORT, {"num_beams": 2}), (SHORT, usual))
    assert server.log()[before:].split("\n")[:2] == ["call of 2 None", "call of 1 None"]


@pytest.mark.parametrize(
    ("text", "raw", "message"),
    [
        (SHORT, "{'num_beams': 2}", "not valid JSON"),
        (SHORT, b"\xff{}", "not valid JSON"),
        (SHORT, "[" * 1000, "not valid JSON"),
        (SHORT, " " * 1001, "the limit is 1000 bytes"),
        (SHORT, "[2]", "must be an object"),
        (SHORT, '{"beams": 2}', "has 'beams'; use max_new_tokens, num_beams"),
        (SHORT, '{"\\ud800": 2}', "; use max_new_tokens"),
        (SHORT, '{"num_beams": 500}', "from 1 to 4"),
        (SHORT, '{"num_beams": true}', "must be int"),
        (SHORT, '{"repetition_penalty": NaN}', "from 1.0 to 2.0"),
        (SHORT, '{"top_p": 0.5}', "do_sample"),
        (b"\xff", "", "INPUT_TEXT is not valid UTF-8"),
        ("word " * 600, "", "the limit is 512"),
    ],
    ids=range(13),
)
def test_a_bad_request_fails_alone(model, text, raw, message):
    sent = {"INPUT_TEXT": [[text]], "INPUT_PARAMS_JSON": [[raw]]}
    bad, good = call_in_one_batch(model, [sent, request((SHORT, {"max_new_tokens": 1}))])
    assert (bad.status, good.status) == ("INVALID_ARGUMENT", "OK")
    assert message in bad.message


values = st.none() | st.booleans() | st.integers(-1, 200) | st.floats() | st.text(max_size=3)
objects = st.dictionaries(st.sampled_from([*params["ALLOWED"], "x"]), values, max_size=2)


@given(st.binary(max_size=30) | objects.map(lambda given: json.dumps(given).encode()))
def test_any_json_gives_settings_within_bounds_or_a_refusal(raw):
    try:
        read = params["read_settings"](raw)
    except ValueError as error:
        assert str(error).startswith("INPUT_PARAMS_JSON")
    else:
        for name, (default, low, high) in params["ALLOWED"].items():
            assert type(read[name]) is type(default)
            assert low <= read[name] <= high


def test_batched_equals_single(model):
    choices = [{"max_new_tokens": 3}, {"max_new_tokens": 4, "num_beams": 2}, {"bad": 1}]
    rows = st.tuples(st.sampled_from([SHORT, LONG, ""]), st.sampled_from(choices))
    shared = []

    @settings(max_examples=6)
    @given(st.lists(st.lists(rows, min_size=1, max_size=2), min_size=3, max_size=4))
    def compare(requests):
        agreement = batched_against_single(model, [request(*each) for each in requests])
        assert agreement.differences == []
        shared.append(agreement.shared)

    compare()
    assert any(shared)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="torch.compile needs g++")
def test_compiled_answers_are_equal_and_nothing_compiles_after_ready(server, model):
    compiled = server.load("compiled")
    ready = len(server.log())
    assert server.log().count("Recompiling function") == 2  # three shapes
    for rows in [
        [(SHORT, {})],
        [(SHORT, {"max_new_tokens": 128, "repetition_penalty": 1.5})],
        [(LONG, {})],
        [(SHORT, {}), (LONG, {}), (SHORT, {"num_beams": 2})],
        [(LONG * 2, {"max_new_tokens": 8})],
    ]:
        assert answers(compiled, *rows) == answers(model, *rows)
    news = server.log()[ready:]
    assert "Recompiling function" not in news
    assert all(f"call of {each}" in news for each in ("1 (1, 32)", "1 (1, 64)", "2 (8, 64)"))


def test_without_a_compiler_the_load_says_so(tmp_path, monkeypatch, cpu_weights):
    monkeypatch.setenv("CXX", "no-such-compiler")
    copy_with_config("t5-generate", "compiled", tmp_path / "compiled")
    with pytest.raises(LoadError, match=r"sudo apt install g\+\+"):
        EmbeddedServer(tmp_path, models=["compiled"], options=[IMPORT_ONCE])
