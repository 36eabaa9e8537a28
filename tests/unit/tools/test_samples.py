"""The reader of --input-data."""

import base64
import json

import numpy as np
import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from tritonclient.grpc.model_config_pb2 import ModelConfig, ModelInput

from tritonlab_tools.errors import LabError
from tritonlab_tools.samples import input_data
from tritonlab_tools.samples.tensors import make_sample, read_tensor
from tritonlab_tools.samples.workload import Workload


def tensor(name, kind="STRING", dims=(1,), optional=False):
    return {"name": name, "data_type": f"TYPE_{kind}", "dims": list(dims), "optional": optional}


TEXT = [tensor("STYLE", optional=True), tensor("PROMPT")]
TRANSLATOR = [tensor("FROM"), tensor("SENTENCE")]
NUMBERS = [tensor("X", "INT32", [-1])]
LINE = st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n\x1a\ufeff")).map(str.strip)


def read(path, inputs):
    """What would be sent, as lists."""
    config = ParseDict({"input": inputs}, ModelConfig())
    steps = input_data.read_input_data(path, {"input": inputs})
    samples = (make_sample(place, step, config) for place, step in steps.items())
    return [{name: array.tolist() for name, array in sample.items()} for sample in samples]


@given(
    st.lists(LINE.filter(bool), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n", " \r\n\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_json_lines_and_a_folder_give_the_same_requests(tmp_path_factory, texts, end, encoding):
    root = tmp_path_factory.mktemp("samples")
    as_json = json.dumps({"data": [{"PROMPT": [text]} for text in texts]}, ensure_ascii=False)
    files = {"a.json": as_json, "no-suffix": as_json, "a.txt": end.join(texts)}
    files |= {f"texts/{number}.TXT": text for number, text in enumerate(texts)}
    files |= {"texts/.DS_Store": "no", "texts/Thumbs.db": "no", "texts/below/0.txt": "no"}
    (root / "texts/below").mkdir(parents=True)
    for name, text in files.items():
        (root / name).write_bytes((text + end).encode(encoding))
    for name in ("a.json", "no-suffix", "a.txt", "texts"):
        assert read(root / name, TEXT) == [{"PROMPT": [text.encode()]} for text in texts]


@given(st.binary(min_size=1))
def test_a_binary_file_is_sent_byte_for_byte(tmp_path_factory, content):
    folder = tmp_path_factory.mktemp("images")
    (folder / "a.jpg").write_bytes(content)
    assert read(folder, TEXT) == [{"PROMPT": [content]}]
    assert read(folder, [tensor("X", "UINT8", [-1])]) == [{"X": list(content)}]


@given(arrays(np.int32, array_shapes(min_dims=2, max_dims=2)))
def test_every_way_to_write_a_tensor_reads_the_same(array):
    declared = ModelInput(name="X", data_type="TYPE_INT32", dims=[-1, array.shape[1]])
    flat, raw = array.ravel().tolist(), base64.b64encode(array.tobytes()).decode()
    for form in (flat, array.tolist(), {"content": flat, "shape": array.shape}, {"b64": raw}):
        assert read_tensor(form, declared).tolist() == array.tolist()
    with pytest.raises(ValueError, match="must be a list of INT32"):
        read_tensor([2**31, *flat[1:]], declared)


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from(["content", "shape", "b64"]), inner)
        ),
    ),
    st.sampled_from(["STRING", "INT32", "FP16", "BOOL"]),
)
def test_any_value_is_sent_or_refused_with_its_place(tmp_path_factory, value, kind):
    file = tmp_path_factory.getbasetemp() / "any.json"
    file.write_text(json.dumps({"data": [{"X": value}]}))
    try:
        assert list(read(file, [tensor("X", kind, [-1])])[0]) == ["X"]
    except LabError as error:
        assert "any.json, request 1: X must be" in str(error)


@pytest.mark.parametrize(
    ("name", "content", "inputs", "cause"),
    [
        ("a.txt", "Hello.", TRANSLATOR, "needs FROM, SENTENCE. Use perf_analyzer's JSON"),
        ("a.txt", "1 2 3", NUMBERS, "X does not take text"),
        ("a.txt", " \n", TEXT, "must have 1 to 200,000 lines"),
        ("a.txt", "a\n" * 200_001, TEXT, "must have 1 to 200,000 lines"),
        ("a.txt", '{"data": [\n,]}', TEXT, "line 2, is not valid JSON"),
        ("a.json", "Hello.", TEXT, "line 1, is not valid JSON"),
        ("a.json", '{"data": [{"PROMPT": ["a"]}, 1]}', TEXT, "request 2, is not an object"),
        ("a.json", '{"data": [{"STYLE": ["a"]}]}', TEXT, "lacks the input 'PROMPT'"),
        ("folder/.hidden", "", TEXT, "has 0 files"),
        ("folder/a.txt", "1 2\n", NUMBERS, "a.txt would be misread"),
        ("folder/a.bin", "five!", NUMBERS, "a.bin: X must be"),
    ],
    ids=range(11),
)
def test_what_cannot_be_sent_gets_its_cause(tmp_path, name, content, inputs, cause):
    (tmp_path / "folder").mkdir()
    (tmp_path / name).write_text(content)
    with pytest.raises(LabError, match=cause):
        read(tmp_path / name.partition("/")[0], inputs)


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_FOLDER_BYTES"])
def test_a_folder_over_a_limit_is_refused(tmp_path, monkeypatch, limit):
    (tmp_path / "a").write_text("a")
    (tmp_path / "b").write_text("b")
    monkeypatch.setattr(input_data, limit, 1)
    with pytest.raises(LabError, match="has 2 files of 2 bytes"):
        read(tmp_path, TEXT)


def test_a_workload_finds_the_text_input_of_any_model():
    def rows(inputs, **others):
        return Workload(["a"], inputs=others).for_model({"input": inputs}).rows()

    assert rows(TEXT) == [{"PROMPT": "a"}]
    assert rows(TRANSLATOR, FROM="eng") == [{"SENTENCE": "a", "FROM": "eng"}]
    assert rows([*TRANSLATOR, tensor("INPUT_TEXT")]) == [{"INPUT_TEXT": "a"}]
    with pytest.raises(LabError, match=r"needs FROM, SENTENCE\. Give the others"):
        rows(TRANSLATOR)
