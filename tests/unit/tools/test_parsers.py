"""Our readers of logs, configs and addresses."""

import json

import pytest
from helpers import CONFIG, write_model
from hypothesis import given
from hypothesis import strategies as st

from tritonlab import LabError
from tritonlab_tools import repository
from tritonlab_tools.client.addresses import parse_address
from tritonlab_tools.explain import log
from tritonlab_tools.repository import callees

NOISE = 'E1225 04:59:07.905573 12936 server.cc:241] "CudaDriverHelper has not been initialized."\n'


def line(level, message):
    return f"{level}1225 04:59:07.906511 12936 model_lifecycle.cc:642] {json.dumps(message)}\n"


@given(st.sampled_from("IWE"), st.text(), st.sampled_from(["\n", "\r\n"]))
def test_any_logged_message_is_read_back_whole(level, message, newline):
    assert log.entries(line(level, message).replace("\n", newline)) == [(level, message)]


@given(st.text())
def test_an_error_is_found_whatever_a_model_printed_before_it(printed):
    text = f"{NOISE}{printed}\n{line('I', 'loading: a:1')}{line('E', 'failed to load')}"
    assert log.root_cause(text) == "failed to load"


def test_an_exception_that_is_logged_twice_is_reported_once():
    text = line("E", "ERROR: Failed to create instance: KeyError: 'x'")
    text += line("E", "failed to load 'a' version 1: Internal: KeyError: 'x'")
    assert log.root_cause(text) == "failed to load 'a' version 1: Internal: KeyError: 'x'"


@given(
    st.from_regex(r"[a-z][a-z0-9.-]{0,20}|127\.0\.0\.1|\[::1\]", fullmatch=True),
    st.integers(1, 65535),
    st.sampled_from(["{}", "http://{}", "HTTP://{}/", " {}\r\n"]),
)
def test_an_address_is_read_however_it_is_written(host, port, form):
    assert parse_address("TRITON_URL", form.format(f"{host.upper()}:{port}")) == (host, port)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "host",
        ":80",
        "host:x",
        "host:0",
        "host:99999",
        "https://h:1",
        "h:1/v2",
        "a b:1",
        "u@h:1",
    ],
)
def test_a_bad_address_is_refused_with_an_example(text):
    with pytest.raises(LabError, match="such as localhost:8000"):
        parse_address("TRITON_URL", text)


@given(st.binary(max_size=30), st.integers(0, len(CONFIG)))
def test_a_damaged_config_is_read_or_refused_by_name(tmp_path_factory, damage, where):
    folder = tmp_path_factory.getbasetemp()
    (folder / "config.pbtxt").write_bytes(
        CONFIG[:where].encode() + damage + CONFIG[where:].encode()
    )
    try:
        assert isinstance(repository.read_config(folder), dict)
    except LabError as error:
        assert "config.pbtxt" in str(error)


def test_windows_line_ends_and_blank_lines_change_nothing(tmp_path):
    plain = repository.read_config(write_model(tmp_path, "a"))
    saved = repository.read_config(
        write_model(tmp_path, "b", config=CONFIG.replace("\n", "\r\n\r\n"))
    )
    assert plain == saved
    assert plain["input"] == [{"name": "IN", "data_type": "TYPE_STRING", "dims": ["1"]}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CONFIG.encode("utf-8-sig"), "byte-order mark"),
        (CONFIG.encode("utf-16"), "byte-order mark"),
        (b"#" * 1_000_001, "over 1,000,000 bytes"),
        (b"input {" * 10_000, 'no field named "input"'),
    ],
    ids=["bom", "utf-16", "huge", "deep"],
)
def test_an_unreadable_config_names_its_cause(tmp_path, content, cause):
    (tmp_path / "config.pbtxt").write_bytes(content)
    with pytest.raises(LabError, match=cause):
        repository.read_config(tmp_path)


def test_called_models_are_found_through_ensembles_parameters_and_cycles(tmp_path):
    calls = 'parameters { key: "calls" value: { string_value: "%s" } }'
    write_model(tmp_path, "top", config='ensemble_scheduling { step { model_name: "middle" } }')
    write_model(tmp_path, "middle", config=calls % "bottom", answer="pb_utils.InferenceRequest()")
    write_model(tmp_path, "bottom", config=calls % "middle", answer="pb_utils.InferenceRequest()")
    write_model(tmp_path, "plain", config=calls % "bottom")
    assert callees.with_called_models([tmp_path], ["plain"], None) == ["plain"]
    assert callees.with_called_models([tmp_path], ["top"], None) == ["top", "middle", "bottom"]
