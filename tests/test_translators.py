"""t5-translate with its real weights, and Seamless's real code with tiny random ones.

Seamless's own weights are too large for a test, so nothing here judges its translations.
"""

import string

import pytest
import torch
import transformers
from helpers import copy_with_batching

from tritonlab.server import EmbeddedServer
from tritonlab.server.calls import call, call_together

T5, SEAMLESS = "t5-translate", "seamless-m4t-v2-large"
LANGUAGES = ["eng", "deu", "fra", "ron", "cmn", "cmn_Hant"]


@pytest.fixture(scope="module")
def tiny_seamless(tmp_path_factory):
    """A checkpoint of the real classes, whose tokenizer makes one token of each letter."""
    folder = tmp_path_factory.mktemp("seamless")
    tags = [f"__{language}__" for language in LANGUAGES]
    tokens = ["<pad>", "<unk>", "<s>", "</s>", "▁", *string.ascii_letters, ".", *tags]
    tokenizer = transformers.SeamlessM4TTokenizer(
        vocab={token: number for number, token in enumerate(tokens)},
        additional_special_tokens=tags,
    )
    torch.manual_seed(0)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = transformers.SeamlessM4Tv2Config(
        vocab_size=len(tokens),
        hidden_size=32,
        initializer_range=2.0,  # large, so that the output depends on every input
        **{
            f"{half}_{name}": size
            for half in ("encoder", "decoder")
            for name, size in sizes.items()
        },
    )
    model = transformers.SeamlessM4Tv2ForTextToText(config).eval()
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=3,
        eos_token_id=3,
        pad_token_id=0,
        text_decoder_lang_to_code_id={code: tokens.index(f"__{code}__") for code in LANGUAGES},
    )
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder, tokenizer, model


@pytest.fixture(scope="module")
def server(tmp_path_factory, tiny_seamless, cpu_weights):
    repository = tmp_path_factory.mktemp("repository")
    for name in (T5, SEAMLESS):
        copy_with_batching(name, repository)
    with EmbeddedServer(repository, models=[T5], config_name="rows") as server:
        server.load(
            SEAMLESS, parameters={"weights": str(tiny_seamless[0]), "max_output_tokens": "12"}
        )
        yield server


def request(*rows):
    columns = zip(("INPUT_TEXT", "SRC_LANG", "TGT_LANG"), zip(*rows, strict=True), strict=True)
    return {name: [[value] for value in column] for name, column in columns}


def translate(server, name, *rows):
    reply = call(server.endpoint(name), request(*rows))
    assert reply.status == "OK", reply.message
    return [text for [text] in reply.outputs["TRANSLATED_TEXT"]]


def test_t5_translates_each_row_into_its_own_language(server):
    text = "The house is small."
    assert translate(server, T5, *((text, "ENG", code) for code in ("deu", "Fra", "ron"))) == [
        "Das Haus ist klein.",
        "La maison est petite.",
        "Casa este mică.",
    ]


def test_seamless_gives_what_transformers_gives_for_each_pair_of_languages(server, tiny_seamless):
    _, tokenizer, model = tiny_seamless

    def directly(source, target):
        inputs = tokenizer("a", src_lang=source, return_tensors="pt")
        tokens = model.generate(**inputs, tgt_lang=target, max_new_tokens=12)
        return tokenizer.decode(tokens[0], skip_special_tokens=True)

    sent = [("eng", "deu"), ("eng", "FRA"), ("zho", "deu"), ("fra", "ZHO"), ("eng", "cmn_hant")]
    meant = [("eng", "deu"), ("eng", "fra"), ("cmn", "deu"), ("fra", "cmn"), ("eng", "cmn_Hant")]
    expected = [directly(*pair) for pair in meant]
    assert len(set(expected)) == len(expected)
    assert translate(server, SEAMLESS, *(("a", *pair) for pair in sent)) == expected


def test_seamless_takes_1024_tokens_and_no_more(server):
    # Three tokens surround the letters: the language, a word start and the end.
    assert call(server.endpoint(SEAMLESS), request(("a" * 1021, "eng", "deu"))).status == "OK"
    refused = call(server.endpoint(SEAMLESS), request(("a" * 1022, "eng", "deu")))
    assert "1025 tokens; the limit is 1024" in refused.message


@pytest.mark.parametrize("name", [T5, SEAMLESS])
def test_empty_text_is_answered_even_in_an_undetermined_language(server, name):
    assert translate(server, name, ("", "eng", "deu"), (" \n", "und", "deu")) == ["", ""]


@pytest.mark.parametrize("name", [T5, SEAMLESS])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((b"caf\xe9", "eng", "deu"), "INPUT_TEXT is not valid UTF-8"),
        (("Hi.", b"\xff", "deu"), "SRC_LANG is not valid UTF-8"),
        (("Hi.", "tlh", "deu"), "SRC_LANG 'tlh' is not supported"),
        (("Hi.", "eng", "日本語"), "TGT_LANG '日本語' is not supported"),
        (("word " * 600, "eng", "deu"), "tokens; the limit is"),
        (("a" * 100_001, "eng", "deu"), "the limit is 100000 bytes"),
    ],
    ids=["text", "code", "source", "target", "tokens", "bytes"],
)
def test_a_bad_request_fails_alone(server, name, row, cause):
    good = [("Yes.", "eng", "deu"), ("Thank you.", "eng", "fra")]
    alone = [translate(server, name, one)[0] for one in good]
    first, bad, last = call_together(
        server.endpoint(name), [request(*good), request(good[0], row), request(good[1])]
    )
    assert (bad.status, cause in bad.message) == ("INVALID_ARGUMENT", True), bad.message
    assert first.outputs["TRANSLATED_TEXT"] == [[alone[0]], [alone[1]]]
    assert last.outputs["TRANSLATED_TEXT"] == [[alone[1]]]
