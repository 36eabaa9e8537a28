"""The third proof of each check: a typical mistake is judged wrong, for the right reason.

test_untouched.py proves "not attempted", and `./lab run --solutions` proves "passed".
"""

import contextlib
import shutil
from collections.abc import Callable
from functools import partial

import numpy as np
import pytest
import requests
from helpers import Footprint, eventually
from tritonclient.utils import InferenceServerException

from tritonlab import LabError, material
from tritonlab.bench import Workload, measure, perf_analyzer
from tritonlab.bench.quality import bleu
from tritonlab.course import Lesson
from tritonlab.course.exercises import Edit, ModelExercise, Move, folder_of, load_exercises
from tritonlab.course.workspace import open_workspace
from tritonlab_tools.client.calls import call

pytestmark = pytest.mark.lessons

EXERCISES = {
    name: (number, exercise)
    for number in material.lessons()
    for name, exercise in load_exercises(number).items()
}
CODE, CONFIG = "1/model.py", "config.pbtxt"


def answer_but(name, file, old, new):
    return [*EXERCISES[name][1].answer, Edit(file, old, new)]


def answer_with(name, old, new):
    def attempt(lid, *arguments):
        import torch

        names = {"np": np, "torch": torch, "Callable": Callable, "requests": requests}
        names["InferenceServerException"] = InferenceServerException
        exec(Edit("the answer", old, new).applied_to(EXERCISES[name][1].answer), names)
        return list(names.values())[-1](*arguments)

    return attempt


MODEL_MISTAKES = [
    ("embed-config", EXERCISES["embed-config"][1].answer[:2], "no output 'sentence_embedding'"),
    ("pixels", EXERCISES["pixels"][1].answer[:1], "The axes must be"),
    ("pixels", EXERCISES["pixels"][1].answer[1:], "colours from 0 to 1"),
    ("upright", [Edit(CODE, "(file))", "(file))\n            image = image.rotate(-90) if image.getexif() else image")], "turned by 0 degrees"),
    ("count-turns", answer_but("count-turns", CODE, "self.turns[sequence] = 0", "self.turns.setdefault(sequence, 0)"), "START must set it back"),
    ("listener", answer_but("listener", CONFIG, "30000000", "30000"), "after 0.03 s of silence"),
    ("listener", [Edit(CONFIG, "max_batch_size: 2", "max_batch_size: 5")], "2 slots"),
    ("loudest", EXERCISES["loudest"][1].answer[1:], "also a control or a state"),
    ("loudest", answer_but("loudest", CONFIG, "initial_state", "# initial_state"), "no initial_state"),
    ("count-characters", [Edit(CODE, "len(rows[0])", "len(str(rows[0]))")], "LENGTH is [8]"),
    ("count-characters", [Edit(CODE, "rows[0]", "rows.decode()")], " practice/count-characters/1/model.py("),
    ("count-characters", [Edit(CODE, "rows[0])", "rows[0]")], "SyntaxError"),
    ("language-confidence", EXERCISES["language-confidence"][1].answer[:1], "does not return it"),
    ("language-confidence", EXERCISES["language-confidence"][1].answer[1:], "does not declare it"),
    ("language-confidence", answer_but("language-confidence", CODE, ".astype(np.float32)", ""), "sends FP64"),
    ("language-confidence", answer_but("language-confidence", CODE, "probabilities.astype", "np.ones(1).astype"), "Return the probability"),
    ("language-confidence", answer_but("language-confidence", CONFIG, "},\n", "}\n"), "config.pbtxt:"),
    ("shout", [Edit(CODE, '"utf-8"', '"utf-8", "replace"')], "respond with an error instead"),
    ("shout", answer_but("shout", CODE, ", pb_utils.TritonError.INVALID_ARG", ""), "blames the server"),
    ("shout", answer_but("shout", CODE, "responses.append(pb_utils.InferenceResponse(error=error))", "pass"), "exactly one response"),
    ("shout", answer_but("shout", CODE, "error = pb_utils", "raise pb_utils"), "not an exception"),
    ("token-limit", [Edit(CODE, "tokens = tokens[: self.limit]", "pass")], "17 tokens was answered"),
    ("token-limit", answer_but("token-limit", CODE, "> self.limit", ">= self.limit"), "16 tokens is within the limit"),
    ("token-limit", answer_but("token-limit", CODE, "{len(tokens)}", "too many"), "Give both numbers"),
    ("slug", EXERCISES["slug"][1].answer[:1], "There is no practice/slug/1/model.py"),
    ("slug", [*EXERCISES["slug"][1].answer, Move(CODE, "model.py")], "Found: practice/slug/config.pbtxt, practice/slug/model.py"),
    ("slug", [*EXERCISES["slug"][1].answer, Move(CONFIG, "config.pbtxt.txt")], "config.pbtxt: its name ends in .txt"),
    ("slug", answer_but("slug", CONFIG, "size: 0", "size: 8"), "Set it to 0"),
    ("slug", answer_but("slug", CONFIG, '"TITLE"', '"title"'), "one input, named TITLE"),
    ("slug", answer_but("slug", CONFIG, "output", "# output"), "output"),
    ("slug", answer_but("slug", CONFIG, '"SLUG", data_type: TYPE_STRING', '"SLUG", data_type: TYPE_UINT8'), "Text is TYPE_STRING"),
    ("slug", answer_but("slug", CONFIG, "[ 1 ] } ]\noutput", "[ -1 ] } ]\noutput"), "one text is one element"),
    ("slug", answer_but("slug", CODE, "TritonPythonModel", "Slug"), "TritonPythonModel"),
    ("slug", answer_but("slug", CODE, "def execute", "def run"), "execute"),
    ("slug", answer_but("slug", CODE, 'request, "TITLE"', 'request, "INPUT_TEXT"'), "ask for the input TITLE"),
    ("slug", answer_but("slug", CODE, 'Tensor("SLUG"', 'Tensor("slug"'), "has no SLUG"),
    ("slug", answer_but("slug", CODE, 'title.decode("utf-8")', "title"), "array that holds bytes"),
    ("slug", answer_but("slug", CODE, 'title.decode("utf-8")', "str(title)"), "calling str() on bytes"),
    ("slug", answer_but("slug", CODE, "[slug], dtype=object", "[slug]"), "dtype=object"),
    ("slug", answer_but("slug", CODE, "[slug], dtype", "slug, dtype"), "in the shape [1]"),
    ("slug", answer_but("slug", CODE, "return responses", "return responses[0]"), "a list, with one per request"),
    ("slug", answer_but("slug", CODE, "[a-z0-9]+", "[a-z0-9_]+"), "only the runs of a-z and 0-9"),
    ("slug", answer_but("slug", CODE, "if not words", "if False"), "An empty title was answered"),
    ("slug", answer_but("slug", CODE, "except ValueError", "except KeyError"), "blames the server"),
    ("slug", answer_but("slug", CODE, "str(problem)", '"bad"'), "Name the input"),
    ("cold-start", [Edit(CODE, "pass", "self.ready = True")], "it waited for get_ready"),
    ("running-total", answer_but("running-total", CODE, "error=error), flags=FINAL", "error=error)"), "stayed open"),
    ("running-total", answer_but("running-total", CODE, "pb_utils.InferenceResponse(error=error), ", ""), "like a success"),
    ("whole-characters", [Edit(CODE, '"replace"', '"ignore"')], "came back as"),
    ("whole-characters", [Edit(CODE, "in tokens:", "in [b''.join(tokens)]:")], "keeps the caller waiting"),
    ("ticker", [Edit(CODE, "range(count)", "range(0 if sender.is_cancelled() else count)")], "inside the loop"),
    ("ticker", answer_but("ticker", CODE, "break", "return"), "after a cancellation too"),
    ("audit", answer_but("audit", "build.sh", "--tp_size 2", "--tp_size 1"), "the one that splits"),
    ("audit", answer_but("audit", "model_repository/tensorrt_llm/config.pbtxt", "FP32", "FP16"), "logits_dtype"),
    ("help-desk", answer_but("help-desk", CONFIG, "priority_queue_policy { key: 2, value { max_queue_size: 3 } }", "default_queue_policy { max_queue_size: 3 }"), "urgent requests were refused"),
    ("help-desk", answer_but("help-desk", CODE, 'Tensor("TICKET"', 'Tensor("TIKET"'), "TICKET is None"),
    ("trimmer", answer_but("trimmer", CODE, "max(0, len(words) - self.limit)", "1"), "rose by 3"),
    ("trimmer", answer_but("trimmer", CODE, "COUNTER", "GAUGE"), "is a COUNTER"),
    ("case-1", [Edit("shout/" + CONFIG, "_ms", "_microseconds")], "waits 0.05 ms"),
    ("case-2", [Move("shout/v1", "shout/01")], "leading zeros"),
    ("case-3", [Move("measurements", "old")], "Could not determine backend"),
    ("case-4", [Move("shout/1/shout.py", "shout/model.py")], "not found"),
    ("case-5", [Edit("shout/" + CODE, "from text_tools import louder", "import texttools")], "NameError"),
    ("case-6", [Edit("shout/" + CONFIG, 'key: "trimmed"', 'key: "TEXT"')], "is unused"),
    ("case-7", [Edit("shout/" + CONFIG, '"TEXT"', '"INPUT_TEXT"')], "must keep that input"),
    ("case-7", [Edit("shout/" + CODE, "INPUT_TEXT", "TEXT"), Edit("shout/" + CODE, '"RESULT"', '"OUT"')], "has no RESULT"),
    ("case-8", answer_but("case-8", "shout/" + CODE, "TritonError.INVALID", "INVALID"), "(in shout/1/model.py, line"),
    ("case-8", [Edit("shout/" + CONFIG, "dynamic_batching", "# dynamic_batching")], "only hides the fault"),
    ("case-9", [Edit("shout/" + CODE, "start + len(rows)", "start + 1")], "still fails the probe's check"),
    ("case-10", [Edit("total/" + CONFIG, "50000", "90000")], "batches form"),
    ("case-11", [Edit("shout/" + CODE, "responses.append(None)", "responses += [None]")], "no answer in time"),
    ("case-12", EXERCISES["case-12"][1].answer[:1], "should be [[300]]"),
    ("serves", answer_but("serves", CODE, ", dtype=np.float32", ""), "not FP32"),
    ("batches", answer_but("batches", CODE, "chances[group] =", "chances[start : start + GROUP] ="), "batched equals single"),
    ("small-cache", [Edit(CONFIG, '"256"', '"500"')], "3 ran at once"),
    ("audit", EXERCISES["audit"][1].answer[:-2], "KIND_CPU"),
    ("audit", [*answer_but("audit", "serve.sh", "25.04", "25.06"), Edit("engine/config.json", "0.18.2", "0.20.0")], "builds no other"),
    ("audit", answer_but("audit", "build.sh", " --tp_size 2", ""), "the one that splits"),
    ("word-count", [Edit(CONFIG, "size: 0", "size: 8")], "still merges no requests"),
    ("word-count", answer_but("word-count", CONFIG, "STRING, dims: [ 1 ]", "STRING, dims: [ 1, 1 ]"), "Leave dims"),
    ("average", EXERCISES["average"][1].answer[:1], "Pad the short rows"),
    ("average", answer_but("average", CODE, "np.nan)", "0)"), "depends on its neighbours"),
    ("reverse", [Edit(CODE, "answers[start : start + size]", "answers[:size]")], "depends on its neighbours"),
    ("reverse", [Edit(CONFIG, "dynamic_batching", "# dynamic_batching")], "no two shared"),
    ("initials", answer_but("initials", CONFIG, "dynamic_batching", "# dynamic_batching"), "merges no requests"),
    ("sign", [Edit("configs/batching.txt", "", EXERCISES["sign"][1].answer[0].new)], "fell back"),
    ("sign", [Edit("configs/batching.pbtxt", "", 'backend: "python" max_batch_size: 8 dynamic_batching {} '
'parameters { key: "signature" value { string_value: "the day shift" } }')], "replaces all of config.pbtxt"),
    ("sign", answer_but("sign", CONFIG, "night", "day"), "Undo your edit"),
    ("price", answer_but("price", CONFIG, "1, 2", "2"), "versions ['2']"),
    ("detect-and-translate", EXERCISES["detect-and-translate"][1].answer[:1], "SRC_LANG"),
    ("shout-lines", [Edit(CODE, "[await self.shout(line)", "[await self.shout(line.strip())")], "ran 5 times"),
    ("relay", answer_but("relay", CODE, "pb_utils.TritonError(answer.error().message(), code)", "answer.error()"), "blames the server"),
    ("sort-first", EXERCISES["sort-first"][1].answer[:1], "give one client another's text"),
    ("repeat", answer_but("repeat", CODE, ' or set(given) - {"times"}', ""), "tiems"),
    ("repeat", answer_but("repeat", CODE, "type(times) is not int or ", ""), "fail its whole batch"),
    ("repeat", answer_but("repeat", CODE, "type(times) is not int", "not isinstance(times, int)"), "True is an int"),
    ("buckets", answer_but("buckets", CODE, "width >= len", "width > len"), "fails at length 64"),
    ("buckets", answer_but("buckets", CODE, "[0.0]", "[1.0]"), "adds nothing"),
    ("buckets", answer_but("buckets", CODE, "(16, 32, 64)", "(64,)"), "smallest bucket"),
    ("t5-two-ranks", EXERCISES["t5-two-ranks"][1].answer[:1], "mark it as optional"),
    ("gpt-seeds", [Edit(CONFIG, "TYPE_INT32", "TYPE_UINT32")], "how many bytes"),
    ("gpt-seeds", EXERCISES["gpt-seeds"][1].answer[:2], "ragged"),
    ("pins", answer_but("pins", "requirements.txt", "pillow", "PIL"), "by another name"),
    ("pins", answer_but("pins", "requirements.txt", "pillow==", "pillow>="), "could get another"),
    ("pins", answer_but("pins", "requirements.txt", "pillow", "# pillow"), "are missing"),
    ("dockerfile", EXERCISES["dockerfile"][1].answer[:1], "gives it to a shell"),
    ("dockerfile", EXERCISES["dockerfile"][1].answer[1:], "what is IN a folder"),
    ("dockerfile", answer_but("dockerfile", "Dockerfile", "USER 1000:1000", ""), "as root"),
    ("dockerfile", answer_but("dockerfile", "Dockerfile", "y=/models", "y=/model"), "no COPY puts"),
    ("dockerfile", answer_but("dockerfile", "Dockerfile", "USER", "COPY health /health\nUSER"), "Cannot COPY health"),
    ("safe-values", EXERCISES["safe-values"][1].answer[1:], "'replica' was unexpected"),
    ("safe-values", EXERCISES["safe-values"][1].answer[:4], "keep a connection"),
    ("safe-values", answer_but("safe-values", "values.yaml", "exitTimeoutSeconds: 60", "exitTimeoutSeconds: 40"), "cut off"),
]  # fmt: skip
# Each takes the language identifier's answer to the text, and the text.
CELL_MISTAKES = [
    ("language-of", lambda language, text: language.encode(), "That is bytes"),
    ("language-of", lambda language, text: str(language.encode()), ".decode()"),
    ("language-of", lambda language, text: [language], "first element"),
    ("language-of", lambda language, text: language.decode(), "AttributeError"),
    ("to-german", lambda language, text: text, "not its German translation"),
    ("to-german", lambda language, text: "Hund, Buch", "should come back as it is"),
]
# Each takes the language identifier's endpoint, and the exercise's own arguments.
FUNCTION_MISTAKES = [
    ("padded", answer_with("padded", "[1] * len(ids) + padding", "[1] * len(ids + padding)"), "0 for padding"),
    ("padded", answer_with("padded", "-len(ids) % 16", "16 - len(ids) % 16"), "16 tokens became 32"),
    ("same-neighbour", answer_with("same-neighbour", "np.fill_diagonal(scores, -1)", ""), "its own nearest"),
    ("binary-request", answer_with("binary-request", "len(head)", "len(head) + pixels.nbytes"), "the JSON alone"),
    ("binary-request", answer_with("binary-request", ": pixels.nbytes", ": pixels.size"), "binary_data_size is 150528"),
    ("callers-needed", lambda lid, rate, ms: rate * ms, "in milliseconds"),
    ("callers-needed", lambda lid, rate, ms: int(rate * ms / 1000), "round up"),
    ("open-load", lambda lid: measure(lid, Workload(["a"]), requests=60), "not 20/s"),
    ("open-load", lambda lid: measure(lid, Workload(["a"]), rate=20, requests=60), "even intervals"),
    ("quality-gate", lambda lid, new, old, right: True, "list of its own"),
    ("quality-gate", lambda lid, new, old, right: abs(bleu(new, right) - bleu(old, right)) <= 0.5, "Allow any rise"),
    ("quality-gate", lambda lid, new, old, right: bleu(new, right) >= bleu(old, right), "should be True"),
    ("capture-safe", lambda lid, hidden: hidden, "Its result differs"),
    ("capture-safe", answer_with("capture-safe", "count, count, device=hidden.device)", "count, count).to(hidden)"), "from ones() still starts on the CPU"),
    ("rank-files", answer_with("rank-files", "weight.T, ranks, axis=1", "weight, ranks"), "Transpose it first"),
    ("rank-files", answer_with("rank-files", "weight.T, ranks, axis=1", "weight.T.ravel(), ranks"), "whole columns"),
    ("rank-files", answer_with("rank-files", "weight.T, ranks", "weight.T, 2"), "one for each rank"),
    ("with-retries", answer_with("with-retries", 'error.status() != "StatusCode.UNAVAILABLE" or ', ""), "Retry only UNAVAILABLE"),
    ("with-retries", answer_with("with-retries", " * 2**attempt * random.uniform(1, 1.5)", ""), "longer each time"),
    ("with-retries", lambda lid, call, sleep: [sleep(1) for _ in iter(int, 1)], "never ends"),
    ("users-that-fit", lambda lid, cache, token, context, block: cache // (token * context), "Round a user's blocks up"),
    ("word-lists", answer_with("word-lists", "np.cumsum", "np.array"), "FT would read"),
    ("word-lists", answer_with("word-lists", "-1, dtype", "0, dtype"), "and then -1s"),
    ("stream-answer", lambda lid, text, limit, on_text: ([on_text(t) for t in ("a", None)], 5), "only if there is one"),
    ("stream-answer", lambda lid, text, limit, on_text: ([on_text(t) for t in "ab"] and "length", 7), "Chunks are not tokens"),
    ("chat-prompt", answer_with("chat-prompt", ' + "<|im_start|>assistant\\n"', ""), "generation prompt is missing"),
    ("chat-prompt", answer_with("chat-prompt", "<|im_end|>\\n", "<|im_end|>"), "even a line end"),
    ("goodput", answer_with("goodput", "len(times) - 1", "len(times)"), "two gaps"),
    ("goodput", answer_with("goodput", "(times[-1] - times[0])", "times[-1]"), "no part of the ITL"),
    ("goodput", answer_with("goodput", " if gaps else 0", ""), "ZeroDivisionError"),
    ("goodput", answer_with("goodput", "/ seconds", "/ len(arrivals_ms)"), "by `seconds`"),
    ("is-healthy", lambda lid, address: requests.get(f"http://{address}/v2/health/ready").ok, "hangs, and it returned True"),
    ("is-healthy", answer_with("is-healthy", "requests.RequestException", "requests.Timeout"), "server has stopped"),
    ("is-healthy", answer_with("is-healthy", ", timeout=3", ""), "Give it a timeout"),
    ("replicas-for", answer_with("replicas-for", "max(within)", "within[-1]"), "80% of that is 64"),
    ("replicas-for", answer_with("replicas-for", "math.ceil", "round"), "Round up"),
]  # fmt: skip


@pytest.fixture(scope="module")
def labs(tmp_path_factory, cpu_weights):
    workspace = tmp_path_factory.mktemp("workspace")
    with contextlib.chdir(workspace):
        labs = {number: Lesson(number, workspace=workspace) for number in material.lessons()}
        yield labs
        labs["01"].close()


def verdict_after(edits, name, labs, capsys):
    lab = labs[EXERCISES[name][0]]
    folder = lab.workspace / folder_of(name, EXERCISES[name][1])
    shutil.rmtree(folder, ignore_errors=True)  # a model from an empty folder has none yet
    open_workspace(lab.workspace)
    for edit in edits:
        edit.apply(folder)
    lab.check(name)
    return capsys.readouterr().out.replace("\\'", "'")


def test_every_exercise_has_a_mistake_here():
    assert {name for name, _, _ in MODEL_MISTAKES + CELL_MISTAKES + FUNCTION_MISTAKES} == set(
        EXERCISES
    )


@pytest.mark.parametrize(("name", "edits", "reason"), MODEL_MISTAKES)
def test_a_mistake_in_a_model_is_wrong(labs, capsys, name, edits, reason):
    verdict = verdict_after(edits, name, labs, capsys)
    assert f"{name}: wrong" in verdict
    assert reason in verdict


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, (_, exercise) in EXERCISES.items()
        if isinstance(exercise, ModelExercise)
        and (material.ROOT / folder_of(name, exercise)).is_dir()
    ],
)
def test_an_edit_that_changes_nothing_is_wrong(labs, capsys, name):
    old = "Lesson 15" if EXERCISES[name][1].model == "sentiment" else "max_batch_size"
    comment = Edit(CONFIG, old, f"# tried\n{'# ' * ('15' in old)}{old}")
    assert f"{name}: wrong" in verdict_after([comment], name, labs, capsys)


@pytest.fixture(scope="module")
def lid(labs):
    return labs["01"].serve("language-id")


@pytest.mark.parametrize(("name", "mistake", "reason"), CELL_MISTAKES)
def test_a_mistake_in_a_cell_is_wrong(labs, lid, capsys, name, mistake, reason):
    def attempt(text):
        return mistake(call(lid, {"INPUT_TEXT": text}).outputs["SRC_LANG"][0], text)

    labs[EXERCISES[name][0]].check(name, attempt)
    verdict = capsys.readouterr().out
    assert f"{name}: wrong" in verdict
    assert reason in verdict


@pytest.mark.parametrize(("name", "mistake", "reason"), FUNCTION_MISTAKES)
def test_a_mistake_in_a_function_is_wrong(labs, lid, capsys, name, mistake, reason):
    labs[EXERCISES[name][0]].check(name, partial(mistake, lid))
    verdict = capsys.readouterr().out.replace("\\'", "'")
    assert f"{name}: wrong" in verdict
    assert reason in verdict


def test_an_open_load_that_waits_for_its_answers_is_wrong(labs, capsys):
    lab = labs["03"]
    slow = lab.load(lab.scratch("word-count").name)
    lab.check(
        "open-load",
        lambda: perf_analyzer(
            f"-m {slow.name} -i grpc -u {slow.grpc} --input-data data/perf-language-id.json"
            " --request-rate-range 20 --request-distribution poisson --request-count 60"
        ),
    )
    assert "keeps perf_analyzer from waiting" in capsys.readouterr().out


def test_a_failed_ensemble_does_not_blame_the_missing_gpu(labs, capsys):
    half = EXERCISES["detect-and-translate"][1].answer[:1]
    assert "CUDA" not in verdict_after(half, "detect-and-translate", labs, capsys)


def test_a_traceback_in_a_verdict_shows_only_the_learners_lines(labs, capsys):
    no_star = answer_but("shout-lines", CODE, "*(self.shout(line) for line in lines)", "[]")
    verdict = verdict_after(no_star, "shout-lines", labs, capsys)
    assert "practice/shout-lines/1/model.py(" in verdict
    assert "asyncio/" not in verdict


def test_hints_come_one_at_a_time_and_the_answer_changes_no_file(labs, capsys):
    lab = labs["02"]
    lab.hint("shout")
    assert "Hint 2" not in capsys.readouterr().out
    lab.hint("shout")
    assert "Hint 2 of 3" in capsys.readouterr().out
    before = (lab.workspace / "practice/shout" / CODE).read_text()
    lab.answer("shout")
    assert "+            except UnicodeDecodeError:" in capsys.readouterr().out
    assert (lab.workspace / "practice/shout" / CODE).read_text() == before


def test_an_unexpected_verdict_fails_a_ci_run(labs, monkeypatch):
    def untouched(text):
        raise NotImplementedError

    monkeypatch.setenv("TRITONLAB_EXPECT", "passed")
    with pytest.raises(LabError, match="should be 'passed' but is 'not attempted'"):
        labs["01"].check("language-of", untouched)


def test_a_bug_in_a_check_raises(labs, monkeypatch):
    buggy = type(EXERCISES["language-of"][1])(lambda function: 1 / 0, [], "")
    monkeypatch.setitem(labs["01"]._exercises, "language-of", buggy)
    with pytest.raises(ZeroDivisionError):
        labs["01"].check("language-of", str)


def test_a_dead_server_raises_and_serving_again_revives_it(labs):
    lab = labs["01"]
    lab.close()  # or it would revive the models of all the tests above too
    lid = lab.serve("language-id")
    server = lab._servers.own(None)
    Footprint(server.command[0]).triton().kill()
    assert eventually(lambda: not server.running)
    with pytest.raises(LabError, match="Triton has stopped"):
        lab.check("language-of", lambda text: call(lid, {"INPUT_TEXT": text}).outputs["SRC_LANG"])
    assert lab.serve("language-id") == lid
