import os
import textwrap
import unicodedata
from pathlib import Path

import fasttext
import pytest
import requests
from helpers import ROOT, call_in_one_batch, copy_with_config
from hypothesis import given, settings
from hypothesis import strategies as st

from tritonlab.server import EmbeddedServer
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab_tools.client.calls import call

NAME = "fasttext-language-identification"
BATCHING = ["naive-batching", "batching"]

# Model-written and model-labelled.
SAMPLES = {
    "The museum is closed on Mondays.": ("eng", "Latn"),
    "¿A qué hora sale el próximo tren?": ("spa", "Latn"),
    "Die Straße ist wegen Bauarbeiten gesperrt.": ("deu", "Latn"),
    "Завтра в городе ожидается сильный снег.": ("rus", "Cyrl"),
    "图书馆每天早上九点开门。": ("zho", "Hans"),
    "내일 아침에 회의가 있습니다.": ("kor", "Hang"),
    "يفتح المتحف أبوابه في الساعة التاسعة.": ("arb", "Arab"),
    "</s> Nous avons raté le dernier métro.": ("fra", "Latn"),
    "": ("und", "Zyyy"),
    " \r\n": ("und", "Zyyy"),
    "12:30 🙂": ("und", "Zyyy"),
}
BAD = {b"caf\xe9": "not valid UTF-8 at byte 3", "a" * 100_001: "100001 characters; the limit is"}
SPELLINGS = {
    "as written": str,
    "upper case": str.upper,
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "wrapped": lambda text: "\r\n".join(textwrap.wrap(text, 30)) + "\n",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, cpu_weights):
    repository = tmp_path_factory.mktemp("repository")
    for config_name in (*BATCHING, None):
        copy_with_config(NAME, config_name, repository / (config_name or NAME))
    with EmbeddedServer(repository, models=BATCHING, options=[IMPORT_ONCE]) as server:
        yield server


@pytest.fixture(scope="module", params=BATCHING)
def model(request, server):
    return server.endpoint(request.param)


def identify(model, texts):
    outputs = call(model, {"INPUT_TEXT": [[text] for text in texts]}).outputs
    return [(a, b) for [a], [b] in zip(outputs["SRC_LANG"], outputs["SRC_SCRIPT"], strict=True)]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_names_language_and_script_however_the_text_is_spelt(model, spelling):
    texts = list(SAMPLES)[:7]
    answers = identify(model, map(SPELLINGS[spelling], texts))
    assert answers == [SAMPLES[text] for text in texts]


@settings(max_examples=20)
@given(
    st.lists(
        st.lists(st.sampled_from([*SAMPLES, *BAD]), min_size=1, max_size=3), min_size=1, max_size=5
    )
)
def test_each_request_gets_its_own_rows_or_its_own_error(model, batch):
    requests = [{"INPUT_TEXT": [[text] for text in texts]} for texts in batch]
    for texts, reply in zip(batch, call_in_one_batch(model, requests), strict=True):
        if causes := [BAD[text] for text in texts if text in BAD]:
            assert reply.status == "INVALID_ARGUMENT"
            assert any(cause in reply.message for cause in causes)
        else:
            assert reply.outputs["SRC_LANG"] == [[SAMPLES[text][0]] for text in texts]
            assert reply.outputs["SRC_SCRIPT"] == [[SAMPLES[text][1]] for text in texts]


def test_a_bad_request_is_http_400(model):
    text = {"name": "INPUT_TEXT", "datatype": "BYTES", "shape": [1, 1], "data": ["a" * 100_001]}
    url = f"http://{model.http}/v2/models/{model.name}/infer"
    reply = requests.post(url, json={"inputs": [text]})
    assert (reply.status_code, "the limit is" in reply.text) == (400, True)


def score(model, folder, spelling):
    """Whether each line got the language that its file is named after."""
    right = []
    for path in folder.glob("???.txt"):
        lines = [SPELLINGS[spelling](line) for line in path.read_text("utf-8-sig").splitlines()]
        for start in range(0, len(lines), 64):
            answers = identify(model, lines[start : start + 64])
            right += [language == path.stem.replace("cmn", "zho") for language, _ in answers]
    print(f"{spelling}: {sum(right)} of {len(right)}")
    return right


def test_is_97_percent_right_on_the_courses_sentences(model):
    right = score(model, ROOT / "data/sentences", "as written")
    assert sum(right) / len(right) >= 0.97


@pytest.mark.ntrex
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_is_97_percent_right_on_ntrex(model, spelling):
    right = score(model, Path(os.environ["TRITONLAB_NTREX"]), spelling)
    assert len(right) == 8000
    assert sum(right) / len(right) >= 0.97


def test_a_model_trained_on_cased_text_as_metas_is_gets_cased_text(server, tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("__label__eng_Latn the gift\n__label__deu_Latn The Gift\n" * 200)
    trained = fasttext.train_supervised(str(corpus), dim=4, thread=12, epoch=20, verbose=0)
    trained.save_model(str(tmp_path / "model.bin"))
    model = server.load(NAME, parameters={"weights": str(tmp_path)})
    assert call(model, {"INPUT_TEXT": "Gift"}).outputs["SRC_LANG"] == ["deu"]
    assert call(model, {"INPUT_TEXT": "gift"}).outputs["SRC_LANG"] == ["eng"]


def test_no_course_model_imports_the_course():
    sources = list(ROOT.glob("model_repository/**/*.py"))
    assert sources
    assert [path for path in sources if "tritonlab" in path.read_text()] == []
