"""Each version of each translator: the T5s with their real weights,
and Seamless's real code with tiny random ones.

Seamless's own weights are too large for a test, so nothing here judges its translations.
"""

import string
import sys
from functools import cache

import numpy as np
import pytest
import torch
import transformers
import tritonclient.grpc as grpcclient
from helpers import ROOT, call_in_one_batch, copy_with_config, run
from hypothesis import given, settings
from hypothesis import strategies as st
from tritonclient.utils import InferenceServerException

from tritonlab.bench import Workload, answers
from tritonlab.bench.quality import bleu
from tritonlab.course.agreement import batched_against_single
from tritonlab.doctor import probe
from tritonlab.server import EmbeddedServer
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab_tools.client.calls import call

VARIANTS = {
    "t5-1": ("t5-translate", "naive-batching"),
    "t5-2": ("t5-translate", "batching"),
    "t5-3": ("t5-translate", "fast"),
    "t5-3-float32": ("t5-translate", "fast"),
    "t5-4": ("t5-translate", "fastest"),
    "seamless-1": ("seamless-m4t-v2-large", "naive-batching"),
    "seamless-2": ("seamless-m4t-v2-large", "batching"),
    "flan": ("flan-t5-translate", None),
    "flan-float32": ("flan-t5-translate", None),
    "flan-2": ("flan-t5-translate", "fastest"),
}
T5, SEAMLESS, FLAN = ["t5-1", "t5-2", "t5-3", "t5-4"], ["seamless-1", "seamless-2"], "flan"
LANGUAGES = ["eng", "deu", "fra", "ron", "cmn", "cmn_Hant"]
EVERYDAY_SPANISH = {  # model-written; docs/models.md has Flan's figures on these
    "El tren sale a las ocho.": "The train leaves at eight.",
    "Mi madre trabaja en un hospital.": "My mother works in a hospital.",
    "Los niños juegan en el parque.": "The children play in the park.",
    "Tengo mucha hambre.": "I am very hungry.",
    "¿Dónde está la estación?": "Where is the station?",
    "La tienda cierra los domingos.": "The shop is closed on Sundays.",
    "Ayer compré pan y queso.": "Yesterday I bought bread and cheese.",
    "Hace frío en invierno.": "It is cold in winter.",
    "No encuentro mis llaves.": "I cannot find my keys.",
    "El café está demasiado caliente.": "The coffee is too hot.",
    "Mañana vamos a la playa.": "Tomorrow we are going to the beach.",
    "Mi hermano tiene veinte años.": "My brother is twenty years old.",
    "¿Cuánto cuesta este libro?": "How much does this book cost?",
    "Ella canta muy bien.": "She sings very well.",
    "Abre la ventana, por favor.": "Open the window, please.",
    "El caballo bebe agua del río.": "The horse drinks water from the river.",
    "Me duele la cabeza.": "My head hurts.",
    "La reunión empieza en diez minutos.": "The meeting starts in ten minutes.",
    "Vivimos en una ciudad pequeña.": "We live in a small city.",
    "El profesor explica la lección.": "The teacher explains the lesson.",
    "Mis zapatos están debajo de la cama.": "My shoes are under the bed.",
    "No entiendo la pregunta.": "I do not understand the question.",
    "La película fue muy larga.": "The film was very long.",
    "Mi abuelo lee el periódico cada mañana.": "My grandfather reads the newspaper every morning.",
    "Necesito un médico.": "I need a doctor.",
    "Las manzanas son rojas.": "The apples are red.",
    "El autobús llegó tarde.": "The bus arrived late.",
    "Quiero aprender a nadar.": "I want to learn to swim.",
    "La empresa tiene cien empleados.": "The company has a hundred employees.",
    "Cenamos a las nueve.": "We have dinner at nine.",
}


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
def served(tmp_path_factory, tiny_seamless, cpu_weights):
    """A variant's endpoint. It is loaded when it is first asked for."""
    repository = tmp_path_factory.mktemp("repository")
    for name, (model, config_name) in VARIANTS.items():
        copy_with_config(model, config_name, repository / name)
    tiny = {"weights": str(tiny_seamless[0]), "max_output_tokens": "12", "rows_per_call": "3"}
    changes = dict.fromkeys(SEAMLESS, tiny)
    changes |= {name: {"compute_type": "float32"} for name in VARIANTS if "float32" in name}
    with EmbeddedServer(repository, timeout=300, options=[IMPORT_ONCE]) as server:
        yield cache(lambda name: server.load(name, parameters=changes.get(name)))


def request(*rows):
    columns = zip(("INPUT_TEXT", "SRC_LANG", "TGT_LANG"), zip(*rows, strict=True), strict=True)
    return {name: [[value] for value in column] for name, column in columns}


def translate(served, name, *rows):
    reply = call(served(name), request(*rows))
    assert reply.status == "OK", reply.message
    return [text for [text] in reply.outputs["TRANSLATED_TEXT"]]


@pytest.mark.parametrize("name", T5)
def test_t5_translates_each_row_into_its_own_language(served, name):
    text = "The house is small."
    assert translate(served, name, *((text, "ENG", code) for code in ("deu", "Fra", "ron"))) == [
        "Das Haus ist klein.",
        "La maison est petite.",
        "Casa este mică.",
    ]


@pytest.mark.parametrize("name", SEAMLESS)
def test_seamless_gives_what_transformers_gives_for_each_pair(served, name, tiny_seamless):
    _, tokenizer, model = tiny_seamless

    def directly(source, target):
        inputs = tokenizer("a", src_lang=source, return_tensors="pt")
        tokens = model.generate(**inputs, tgt_lang=target, max_new_tokens=12)
        return tokenizer.decode(tokens[0], skip_special_tokens=True)

    sent = [("eng", "deu"), ("eng", "FRA"), ("zho", "deu"), ("fra", "ZHO"), ("eng", "cmn_hant")]
    meant = [("eng", "deu"), ("eng", "fra"), ("cmn", "deu"), ("fra", "cmn"), ("eng", "cmn_Hant")]
    expected = [directly(*pair) for pair in meant]
    assert len(set(expected)) == len(expected)
    assert translate(served, name, *(("a", *pair) for pair in sent)) == expected


def test_seamlesss_tokenizer_loads_from_a_sentencepiece_model():
    done = run([sys.executable, ROOT / "tests/support/seamless_tokenizer.py"])
    assert done.stdout == "SeamlessM4TTokenizer __deu__ das haus</s>\n", done.stderr


@pytest.mark.parametrize("name", SEAMLESS)
def test_seamless_takes_1024_tokens_and_no_more(served, name):
    # Three tokens surround the letters: the language, a word start and the end.
    assert call(served(name), request(("a" * 1021, "eng", "deu"))).status == "OK"
    refused = call(served(name), request(("a" * 1022, "eng", "deu")))
    assert "1025 tokens; the limit is 1024" in refused.message


@pytest.mark.parametrize("name", VARIANTS)
def test_empty_text_is_answered_even_in_an_undetermined_language(served, name):
    assert translate(served, name, ("", "eng", "deu"), (" \n", "und", "deu")) == ["", ""]


BAD_ROWS = [
    ((b"caf\xe9", "eng", "deu"), "INPUT_TEXT is not valid UTF-8"),
    (("Hi.", b"\xff", "deu"), "SRC_LANG is not valid UTF-8"),
    (("Hi.", "tlh", "deu"), "SRC_LANG 'tlh' is not supported"),
    (("Hi.", "eng", "日本語"), "TGT_LANG '日本語' is not supported"),
    (("word " * 600, "eng", "deu"), "tokens; the limit is"),
    (("a" * 100_001, "eng", "deu"), "the limit is 100000 bytes"),
]


@pytest.mark.parametrize("name", [*T5, *SEAMLESS])
def test_bad_requests_fail_alone_in_a_batch(served, name):
    good = [("Yes.", "eng", "deu"), ("Thank you.", "eng", "fra")]
    alone = [translate(served, name, one)[0] for one in good]
    requests = [request(*good), *(request(good[0], row) for row, _ in BAD_ROWS), request(good[1])]
    first, *bad, last = call_in_one_batch(served(name), requests)
    for reply, (_, cause) in zip(bad, BAD_ROWS, strict=True):
        assert (reply.status, cause in reply.message) == ("INVALID_ARGUMENT", True), reply.message
    assert first.outputs["TRANSLATED_TEXT"] == [[alone[0]], [alone[1]]]
    assert last.outputs["TRANSLATED_TEXT"] == [[alone[1]]]


@pytest.mark.parametrize("name", [*T5, *SEAMLESS, FLAN])
def test_a_language_parameter_must_agree_with_its_tensor(served, name):
    source, target = ("deu", "eng") if name == FLAN else ("eng", "deu")
    inputs = [
        grpcclient.InferInput(key, [1, 1], "BYTES").set_data_from_numpy(np.array(rows, object))
        for key, rows in request(("Hotel.", source, target)).items()
    ]
    with grpcclient.InferenceServerClient(served(name).grpc) as client:

        def send(**parameters):
            return client.infer(name, inputs, parameters=parameters).as_numpy("TRANSLATED_TEXT")

        assert send(src_lang="", tgt_lang=target.upper(), user=7) == send()
        for parameters, message in [
            ({"tgt_lang": "fra"}, f"TGT_LANG is '{target}', but the parameter tgt_lang is 'fra'"),
            ({"Src_Lang": "fra"}, f"SRC_LANG is '{source}', but the parameter Src_Lang is 'fra'"),
            ({"tgt_lang": 1}, "TGT_LANG must be text"),
        ]:
            with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT. {message}"):
                send(**parameters)


@pytest.mark.parametrize("name", [FLAN, "flan-2"])
def test_flan_reads_three_languages_in_one_batch(served, name):
    rows = [
        ("Das Haus ist klein.", "DEU"),
        ("La maison est petite.", "fra"),
        ("La casa es pequeña.", "spa"),
    ]
    assert translate(served, name, *((*row, "eng") for row in rows)) == ["The house is small."] * 3


@pytest.mark.parametrize(("t5", "flan"), [(3, 1), (4, 2)])
def test_t5_and_flan_have_the_same_code(t5, flan):
    first, second = (
        {file.name: file.read_text() for file in ROOT.glob(f"model_repository/{version}/*.py")}
        for version in (f"t5-translate/{t5}", f"flan-t5-translate/{flan}")
    )
    assert "model.py" in first and first == second


@pytest.mark.parametrize("name", ["t5-2", "t5-3-float32", "t5-4", "seamless-2", "flan-float32"])
def test_batched_equals_single_for_any_mix(served, name):
    texts, sources, targets = (
        ["Yes.", "The house is small.", "I read a book.", ""],
        ["eng"],
        ["deu", "fra", "RON"],
    )
    if name.startswith(FLAN):
        texts, sources, targets = (
            ["Ja.", "Das Haus ist klein.", "Gracias.", ""],
            ["deu", "spa"],
            ["eng"],
        )
    elif name in SEAMLESS:
        sources = ["eng", "zho", "fra"]
    good = st.tuples(*map(st.sampled_from, (texts, sources, targets)))
    bad = st.sampled_from([(b"\xff", sources[0], targets[0]), ("Hi.", sources[0], "tlh")])
    rows = st.lists(st.one_of(good, good, good, good, bad), min_size=1, max_size=3)
    shared = []

    @settings(max_examples=6)
    @given(st.lists(rows, min_size=2, max_size=4))
    def check(batch):
        agreement = batched_against_single(served(name), [request(*r) for r in batch])
        assert agreement.differences == []
        for rows, reply in zip(batch, agreement.together, strict=True):
            if any(row[0] == b"\xff" or row[2] == "tlh" for row in rows):
                assert reply.status == "INVALID_ARGUMENT"
            else:
                assert len(reply.outputs["TRANSLATED_TEXT"]) == len(rows)
        shared.append(agreement.shared)

    check()
    assert any(shared)


def sentences(count, source="eng", target="deu"):
    files = [ROOT / f"data/sentences/{language}.txt" for language in (source, target)]
    return Workload.from_file(*files, SRC_LANG=source, TGT_LANG=target).sample(count)


def test_every_float32_version_gives_the_same_translations(served):
    first, *others = (
        answers(served(name), sentences(6), concurrency=6)
        for name in ("t5-1", "t5-2", "t5-3-float32")
    )
    assert others == [first, first]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "languages"), [("t5-3", ("eng", "deu")), (FLAN, ("deu", "eng"))])
def test_in_int8_a_batch_changes_at_most_one_answer_in_three(served, name, languages):
    requests = [request((text, *languages)) for text in sentences(24, *languages).texts]
    agreement = batched_against_single(served(name), requests)
    assert agreement.shared
    assert len(agreement.differences) <= 8


@pytest.mark.slow
def test_flan_on_everyday_spanish(served):
    def english(text):
        return translate(served, FLAN, (text, "spa", "eng"))[0]

    assert bleu(list(map(english, EVERYDAY_SPANISH)), list(EVERYDAY_SPANISH.values())) > 50
    assert "dog" in english("El gato duerme en la casa."), "lesson 06 says so: change its warning"


@pytest.mark.slow
def test_int8_costs_at_most_one_bleu(served):
    sample = sentences(150)
    exact, *rounded = (
        bleu(answers(served(name), sample, concurrency=150), sample.references)
        for name in ("t5-3-float32", "t5-3", "t5-4")
    )
    assert exact > 35
    assert min(rounded) > exact - 1


@pytest.mark.parametrize("name", SEAMLESS)
def test_seamless_passes_the_probe(served, name, tmp_path):
    texts = ["Good morning.", "The shop is closed.", "We like tea."]
    Workload(texts, inputs={"SRC_LANG": "eng", "TGT_LANG": "deu"}).write(tmp_path / "in.json")
    assert probe(served(name), tmp_path / "in.json")
