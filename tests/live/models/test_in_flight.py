"""What is particular to the config `fastest`. test_translators.py has the rules for requests."""

import queue
import shutil

import numpy as np
import pytest
import requests
import tritonclient.grpc as grpcclient
from helpers import ROOT, eventually
from in_flight_helpers import T5, scores_among, translate_all

from tritonlab import LabError, weights
from tritonlab.bench import Workload, answers
from tritonlab.doctor import probe
from tritonlab.server import EmbeddedServer, live
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab_tools.client.calls import call
from tritonlab_tools.repository import parameters, read_config

MODELS, SMALL, FLAN = ROOT / "model_repository", "t5-translate", "flan-t5-translate"
ENGLISH, GERMAN = (
    (ROOT / f"data/sentences/{language}.txt").read_text().splitlines()
    for language in ("eng", "deu")
)
LONG = max(ENGLISH, key=len)
PROMPTS = {
    SMALL: [f"translate English to German: {text}" for text in ENGLISH],
    FLAN: [f"translate German to English: {text}" for text in GERMAN],
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, cpu_weights):
    repository = tmp_path_factory.mktemp("repository")
    for model in (SMALL, FLAN, "translate", "fasttext-language-identification"):
        shutil.copytree(MODELS / model, repository / model)
    # With no GPU, Triton refuses KIND_GPU before the model can. So this copy is told it has one.
    with (shutil.copytree(MODELS / SMALL, repository / "on-gpu") / "4/model.py").open("a") as code:
        code.write(
            "real = TritonPythonModel.initialize\nTritonPythonModel.initialize = "
            "lambda self, args: real(self, {**args, 'model_instance_kind': 'GPU'})\n"
        )
    options = {"config_name": "fastest", "timeout": 300, "options": [IMPORT_ONCE]}
    with EmbeddedServer(repository, **options) as server:
        yield server


@pytest.fixture
def send(server):
    """Starts a request. `send.ended` gets each one's number of rows, or its error."""

    def note(result, error):
        send.ended.put(error or len(result.as_numpy("TRANSLATED_TEXT")))

    def send(texts):
        rows = np.array([[text, "eng", "deu"] for text in texts], object)
        inputs = [
            grpcclient.InferInput(name, [len(texts), 1], "BYTES").set_data_from_numpy(rows[:, [n]])
            for n, name in enumerate(["INPUT_TEXT", "SRC_LANG", "TGT_LANG"])
        ]
        return client.async_infer(SMALL, inputs, note)

    send.ended = queue.Queue()
    with grpcclient.InferenceServerClient(server.grpc) as client:
        yield send


def start(model, send, texts):
    """Returns once the model has all of these rows."""
    before = live.counters(model).answered
    sent = send(texts)
    assert eventually(lambda: live.counters(model).answered > before)
    return sent


def test_a_short_request_overtakes_a_long_one(server, send):
    start(server.load(SMALL, parameters={"workers": "1"}), send, [LONG] * 40)
    send(["Yes."])
    assert [send.ended.get(timeout=120) for _ in range(2)] == [1, 40]


def test_a_cancelled_request_frees_its_slot(server, send):
    model = server.load(SMALL, parameters={"workers": "1", "slots": "1"})
    stub = max(server.stubs(SMALL), key=lambda each: each.create_time())
    idle = stub.cpu_times().user
    sent = send([" ".join([LONG] * 9)] * 512)  # many minutes of work, one row at a time
    assert eventually(lambda: stub.cpu_times().user > idle + 0.5)
    sent.cancel()
    assert "CANCELLED" in send.ended.get(timeout=60).status()
    text = {"INPUT_TEXT": "The house is small.", "SRC_LANG": "eng", "TGT_LANG": "deu"}
    reply = requests.post(f"http://{model.http}/v2/models/{SMALL}/generate", json=text, timeout=60)
    assert reply.json()["TRANSLATED_TEXT"] == "Das Haus ist klein."


@pytest.mark.slow
@pytest.mark.parametrize("change", ["unload", "load"])
def test_sentences_in_flight_outlast_an_unload_or_a_reload(server, send, change):
    start(server.load(SMALL, parameters={"workers": "1"}), send, [LONG] * 40)
    assert send.ended.empty()
    getattr(server, change)(SMALL)
    assert send.ended.get(timeout=120) == 40


def test_a_gpu_is_refused_by_name(server):
    with pytest.raises(LabError, match="Version 4 of on-gpu cannot run as KIND_GPU"):
        server.load("on-gpu")


@pytest.mark.parametrize(("key", "value"), [("slots", "0"), ("workers", "two")])
def test_a_bad_parameter_is_named(server, key, value):
    with pytest.raises(LabError, match=f"The parameter {key} is '{value}'. Give a number"):
        server.load(SMALL, parameters={key: value})


@pytest.mark.slow
def test_a_crowd_changes_no_answer(server):
    model = server.load(SMALL)
    sample = Workload(ENGLISH, inputs={"SRC_LANG": "eng", "TGT_LANG": "deu"}).sample(60)
    assert answers(model, sample, concurrency=60) == answers(model, sample, concurrency=1)


@pytest.mark.slow
def test_documents_are_translated_in_flight(server):
    flan, _, documents = map(server.load, [FLAN, "fasttext-language-identification", "translate"])
    assert live.config(flan)["version_policy"]["specific"]["versions"] == [2]
    reply = call(documents, {"INPUT_TEXT": [["Das Haus ist klein.\n\nDas Haus ist klein."]]})
    assert reply.outputs["TRANSLATED_TEXT"] == [["The house is small.\n\nThe house is small."]]
    refused = call(documents, {"INPUT_TEXT": [["Hyvää huomenta."]], "SRC_LANG": [["fin"]]})
    assert refused.status == "INVALID_ARGUMENT"


@pytest.mark.slow
@pytest.mark.long
def test_flan_passes_the_probe_with_no_tolerance(server, tmp_path):
    Workload(GERMAN[:6], inputs={"SRC_LANG": "deu", "TGT_LANG": "eng"}).write(tmp_path / "in.json")
    assert probe(server.load(FLAN), tmp_path / "in.json", tolerance=0)


def course_weights(model):
    return parameters(read_config(MODELS / model, "fastest"))["weights"]


@pytest.mark.slow
@pytest.mark.parametrize("model", [SMALL, pytest.param(FLAN, marks=pytest.mark.long)])
def test_in_float32_the_real_weights_give_the_tokens_that_transformers_gives(model, cpu_weights):
    import transformers

    exact = course_weights(model).replace("-int8/", "-float32/")
    weights.prepare(exact)
    source = weights.source_folder(exact.split("/", 2)[2])
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    original = transformers.T5ForConditionalGeneration.from_pretrained(source)
    prompts = [*PROMPTS[model][::30], PROMPTS[model][0] + f" {LONG}" * 3]
    inputs = [tokenizer(prompt, return_tensors="pt").input_ids for prompt in prompts]
    expected = [original.generate(ids, max_new_tokens=150)[0, 1:].tolist() for ids in inputs]
    sources = [ids[0].tolist() for ids in inputs]
    assert translate_all(T5(weights.as_folder(exact)), sources, 4, most_tokens=150) == expected


@pytest.mark.slow
def test_the_longest_neighbours_change_no_bit_of_a_score(cpu_weights):
    t5 = T5(weights.as_folder(course_weights(SMALL)))
    long, middle, short = (list(range(100, 100 + length)) for length in (512, 300, 5))
    neighbours = [(long, -200, 500), (short, -3, 40), (short, 100, 9)]
    assert scores_among(t5, middle, 300, neighbours) == scores_among(t5, middle, 300)
