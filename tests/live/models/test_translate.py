"""The `translate` model, on the real server with the real models behind it."""

import json
import runpy

import pytest
import requests
import tritonclient.grpc as grpcclient
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

from tritonlab.bench.traces import read_traces
from tritonlab.course.agreement import batched_against_single
from tritonlab.server import EmbeddedServer, live
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab_tools.client.calls import call

LID, FLAN, T5 = "fasttext-language-identification", "flan-t5-translate", "t5-translate"
SEGMENTS = runpy.run_path(str(ROOT / "model_repository/translate/1/segments.py"))
ENDLESS = "Und dann" + " und dann" * 300 + "."


@pytest.fixture(scope="module")
def server(cpu_weights):
    # The default config, under which one callee has a batch dimension and the other has none.
    with EmbeddedServer(
        ROOT / "model_repository", models=[LID, FLAN, "translate"], options=[IMPORT_ONCE]
    ) as server:
        yield server


def send(server, *texts, **languages):
    columns = {name: [[code]] * len(texts) for name, code in languages.items()}
    return call(server.endpoint("translate"), {"INPUT_TEXT": [[t] for t in texts], **columns})


def post(server, parameters, texts, **columns):
    """Over HTTP, with request parameters. Returns the status, and the translations or the error."""
    inputs = [
        {"name": name, "shape": [len(rows), 1], "datatype": "BYTES", "data": rows}
        for name, rows in {"INPUT_TEXT": texts, **columns}.items()
    ]
    body = json.dumps({"inputs": inputs, "parameters": parameters}, ensure_ascii=False)
    url = f"http://{server.http}/v2/models/translate/infer"
    reply = requests.post(url, body.encode(errors="surrogateescape"), timeout=60)
    answer = json.loads(reply.content)  # Triton sends an error with no charset
    return reply.status_code, answer["outputs"][0]["data"] if reply.ok else answer["error"]


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("deu", ["Er zahlt 700.000 Euro.", "Dr. Weber kam am 3. Mai, z. B. zum 2. Mal.", "Gut."]),
        ("spa", ["Hay 700.000 libros.", "¿Viene el Dr. Ruiz?", "No."]),
        ("eng", ["Dr. Smith paid $3.50.", "Then he left."]),
        ("zho", ["公园今天开放了。", "花真漂亮！", "你去吗？"]),
    ],
)
def test_sentences_end_where_a_reader_would_end_them(language, sentences):
    document = ("" if language == "zho" else " ").join(sentences)
    assert SEGMENTS["split"](document, language) == ([sentences], [""])
    assert SEGMENTS["join"]([sentences], [""], language) == document


@given(st.text('ab3 .!?。"\n\r\t', max_size=60), st.sampled_from(["deu", "zho", "xxx"]))
def test_cutting_and_joining_loses_only_white_space(document, language):
    joined = SEGMENTS["join"](*SEGMENTS["split"](document, language), language)
    assert "".join(joined.split()) == "".join(document.split())


def test_keeps_paragraphs_and_joins_wrapped_lines(server):
    document = "\ufeffDas Haus\r\nist klein. Das Haus ist groß.\r\n\r\n"
    document += "Das Haus ist klein.\nDas Haus ist groß.\n"
    expected = "The house is small. The house is large.\r\n\r\n"
    expected += "The house is small.\nThe house is large.\n"
    [[translation]] = send(server, document).outputs["TRANSLATED_TEXT"]
    assert translation.replace("big", "large") == expected


def test_a_trace_follows_a_document_into_each_sentence(server):
    with grpcclient.InferenceServerClient(server.grpc) as client:
        on = {"trace_level": ["TIMESTAMPS"], "trace_rate": "1", "log_frequency": "1"}
        client.update_trace_settings("translate", on)
        send(server, "Das Haus ist klein. Das Haus ist groß.")
        client.update_trace_settings("translate", {"trace_level": ["OFF"]})
    assert len(read_traces(server.take_traces(), FLAN)) == 2


def test_what_needs_no_translation_is_answered(server):
    texts = ["", " \n", "12:30\n\n14:45", "This is English already,  spaces and all."]
    assert send(server, *texts).outputs["TRANSLATED_TEXT"] == [[""], [""], [texts[2]], [texts[3]]]


@pytest.mark.parametrize(
    ("text", "languages", "message"),
    [
        (
            "公园今天开放了。花真漂亮！",
            {},
            "SRC_LANG 'zho' is not supported; use deu, fra, spa. That language was detected",
        ),
        ("Das ist gut.", {"SRC_LANG": "DEU", "TGT_LANG": "fra"}, "TGT_LANG 'fra' is not supported"),
        (b"caf\xe9", {}, "INPUT_TEXT is not valid UTF-8 at byte 3"),
        ("a" * 50_001, {}, "INPUT_TEXT has 50001 characters; the limit is 50000"),
    ],
    ids=["source", "target", "bytes", "length"],
)
def test_a_bad_document_gets_its_own_error(server, text, languages, message):
    reply = send(server, text, **languages)
    assert (reply.status, reply.message[: len(message)]) == ("INVALID_ARGUMENT", message)


@pytest.mark.parametrize(
    ("parameters", "columns"),
    [
        ({"tgt_lang": "deu"}, {}),
        ({"Tgt_Lang": "DEU", "TGT_LANG": "deu"}, {}),
        ({"tgt_lang": "deu"}, {"TGT_LANG": ["DEU", ""]}),
        ({"tgt_lang": ""}, {"TGT_LANG": ["deu", "deu"]}),
        ({"user": 7, "note": "caf\udce9", "tgt_lang": "deu"}, {}),  # the note is not UTF-8
    ],
)
def test_a_parameter_names_the_target_of_every_row(server, parameters, columns):
    german = ["Das Haus ist klein.", "Wir haben heute keine Zeit."]
    assert post(server, parameters, german, **columns) == (200, german)


def test_a_parameter_names_the_source_where_detection_fails(server):
    assert post(server, {}, ["Guten Morgen."])[0] == 400
    assert post(server, {"src_lang": "deu"}, ["Guten Morgen."]) == (200, ["Good morning."])


def test_generate_refuses_a_target_that_flan_cannot_write(server):
    body = {"INPUT_TEXT": "El gato duerme en la casa.", "parameters": {"tgt_lang": "deu"}}
    url = f"http://{server.http}/v2/models/translate/generate"
    reply = requests.post(url, json=body, timeout=60)
    assert reply.status_code == 400
    assert reply.json()["error"] == "TGT_LANG 'deu' is not supported; use eng"


def test_a_parameter_reaches_another_translator(server):
    server.load(T5)
    server.load("translate", parameters={"translator": T5})
    reply = post(server, {"src_lang": "eng", "tgt_lang": "deu"}, ["The house is small."])
    server.load("translate")
    server.unload(T5)
    assert reply == (200, ["Das Haus ist klein."])


@pytest.mark.parametrize(
    ("parameters", "columns", "message"),
    [
        ({"tgt_lang": "fra"}, {}, "TGT_LANG 'fra' is not supported; use eng"),
        ({"tgt_lang": "\udcff"}, {}, "TGT_LANG '\ufffd' is not supported; use eng"),
        ({"tgt_lang": 0}, {}, "TGT_LANG must be text, but the parameter tgt_lang is 0"),
        ({"SRC_LANG": True}, {}, "SRC_LANG must be text, but the parameter SRC_LANG is true"),
        (
            {"src_lang": "deu"},
            {"SRC_LANG": ["deu", "fra"]},
            "SRC_LANG is 'fra', but the parameter src_lang is 'deu'",
        ),
        ({"TGT_LANG": "eng", "tgt_lang": "deu"}, {}, "Send only one of them."),
    ],
)
def test_a_bad_language_parameter_is_refused(server, parameters, columns, message):
    status, error = post(server, parameters, ["Das Haus ist klein."] * 2, **columns)
    assert (status, message in error) == (400, True), error


def test_each_failing_sentence_is_named(server):
    reply = send(server, f"Das ist kurz. {ENDLESS}\n\nDas auch. {ENDLESS}")
    assert reply.status == "INVALID_ARGUMENT"
    lines = [line.partition(":")[0] for line in reply.message.splitlines()]
    assert lines == ["2 of 4 sentences failed.", "Sentence 2", "Sentence 4"]


def test_documents_do_not_mix_when_they_share_executions(server):
    good = [
        "Das Haus ist klein. Der Hund ist alt.",
        "La maison est petite.",
        "Mi casa es grande.",
        "",
    ]
    documents = [[text] for text in [*good, b"\xff", "花真漂亮！"]] + [good[:2], good[1:]]
    requests = [{"INPUT_TEXT": [[text] for text in texts]} for texts in documents]
    agreement = batched_against_single(server.endpoint("translate"), requests * 2)
    assert (agreement.shared, agreement.differences) == (True, [])
    assert sum(reply.status == "OK" for reply in agreement.together) == 12


def test_more_sentences_are_in_flight_than_asyncio_has_threads(server):
    before = live.counters(server.endpoint(FLAN))
    assert send(server, "Das Haus ist klein. " * 32).status == "OK"
    assert max((live.counters(server.endpoint(FLAN)) - before).batch_sizes) > 8


def test_learning_a_shape_leaves_no_mark_on_the_callees(server):
    callees = [server.endpoint(name) for name in (LID, FLAN)]
    before, log = [live.counters(callee) for callee in callees], server.log()
    assert send(server, "Das Haus ist klein. Das Haus ist groß.").status == "OK"
    during = [live.counters(callee) - b for callee, b in zip(callees, before, strict=True)]
    assert [(each.answered, each.failed) for each in during] == [(1, 0), (2, 0)]
    assert "unexpected shape" not in server.log().removeprefix(log)


def test_a_callee_may_start_and_stop_batching_while_translate_runs(server):
    english = "This is English already, and needs no translation."
    unbatched = live.config(server.endpoint(LID))
    with grpcclient.InferenceServerClient(server.grpc) as client:
        for config in (unbatched | {"max_batch_size": 8}, unbatched):
            client.load_model(LID, config=json.dumps(config))
            assert send(server, english).outputs == {"TRANSLATED_TEXT": [[english]]}


def test_a_missing_callee_is_not_blamed_on_the_caller(server):
    server.unload(FLAN)
    reply = send(server, "Das Haus ist klein.")
    server.load(FLAN)
    assert (reply.status, FLAN in reply.message) == ("UNAVAILABLE", True)
