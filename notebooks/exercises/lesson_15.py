"""Checks, hints and answers for lesson 15. Both exercises build one model."""

import tempfile
from pathlib import Path

from tritonlab import material
from tritonlab.bench import Workload
from tritonlab.course.exercises import (
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    reply_to,
    require_refusal,
)
from tritonlab.doctor import examine, probe
from tritonlab.server import Endpoint, live
from tritonlab_tools.probe.trial import BAD, BATCHED

FOLDER, TOLERANCE = "practice/sentiment", 0.001
EXPECTED = {"Worth every penny.": "POSITIVE", "It broke on the second day.": "NEGATIVE"}
CONFIG = """\
backend: "python"
max_batch_size: 64
{batcher}
input [ {{ name: "INPUT_TEXT", data_type: TYPE_STRING, dims: [ 1 ] }} ]
output [
  {{ name: "LABEL", data_type: TYPE_STRING, dims: [ 1 ] }},
  {{ name: "SCORE", data_type: TYPE_FP32, dims: [ 1 ] }}
]

instance_group [ {{ kind: KIND_AUTO, count: 1 }} ]
version_policy {{ specific {{ versions: [ 1 ] }} }}

"""


def check_serves(model: Endpoint) -> None:
    if errors := [finding for finding in examine(FOLDER) if finding.level == "error"]:
        raise Wrong(f"The doctor says:\n{errors[0]}")
    if live.config(model)["max_batch_size"] < 8:
        raise Wrong("Callers send up to 8 rows. Set max_batch_size to 8 or more.")
    request = {"INPUT_TEXT": [[text] for text in EXPECTED]}
    outputs, right = outputs_of(model, request), [[label] for label in EXPECTED.values()]
    if outputs.get("LABEL") != right:
        raise Wrong(
            f"For {list(EXPECTED)}, LABEL is {outputs.get('LABEL')}, and should be {right}: one "
            "row for each text, with the model's own label names."
        )
    scores = outputs.get("SCORE", [])
    shaped = len(scores) == 2 and all(isinstance(row, list) and len(row) == 1 for row in scores)
    if not shaped or not all(0.9 < score <= 1 for (score,) in scores):
        raise Wrong(
            f"SCORE is {scores}. It should have the shape [2, 1], and hold the probability of "
            "each row's label, which is near 1 here. Logits need a softmax first."
        )
    if reply_to(model, request).datatypes["SCORE"] != "FP32":
        raise Wrong("SCORE is not FP32. Triton sends the array's own type, so make it np.float32.")


def check_batches(model: Endpoint) -> str:
    check_serves(model)
    if "dynamic_batching" not in live.config(model):
        raise Wrong("It serves. Now switch the batcher on, as in lesson 04.")
    require_refusal(reply_to(model, {"INPUT_TEXT": [[b"\xff"]]}), "Invalid UTF-8")
    require_refusal(reply_to(model, {"INPUT_TEXT": [["good " * 511]]}), "A text of 513 tokens")
    if (reply := reply_to(model, {"INPUT_TEXT": [["good " * 510], [""]]})).status != "OK":
        raise Wrong(
            "A text of exactly 512 tokens, and an empty one, must be answered. You said: "
            f"{reply.message.strip()}\nCount tokens, not characters."
        )
    with tempfile.TemporaryDirectory() as folder:
        samples = Path(folder, "samples.json")
        Workload.from_file(material.ROOT / "data/sentences/eng.txt").write(samples)
        report = probe(model, samples, tolerance=TOLERANCE)
    for each in report.checks:
        if each.status == "FAILED":
            raise Wrong(f"The probe says that this does not hold: {each.name}.\n{each.detail}")
    for each in report.checks:
        if each.name in (BATCHED, BAD) and each.status == "skipped":
            raise Wrong(f"The probe could not test this: {each.name}.\n{each.detail}")
    warnings = "".join(f"\n{finding}" for finding in examine(FOLDER))
    return f"It passes the doctor and the probe. The report card shows what it gains.{warnings}"


def worked_answer(code: str, batcher: str = "") -> list[Edit]:
    given = (material.ROOT / FOLDER / "config.pbtxt").read_text(encoding="utf-8")
    path = material.ROOT / "notebooks/exercises/sentiment" / code
    return [
        Edit(
            "config.pbtxt", "", CONFIG.format(batcher=batcher) + given[given.index("parameters") :]
        ),
        Edit("1/model.py", "", path.read_text(encoding="utf-8")),
    ]


EXERCISES = {
    "serves": ModelExercise(
        check_serves,
        model="sentiment",
        hints=[
            "practice/slow-shout has the right outline, for both files: it takes rows of text. "
            "Add a second output, as in lesson 01.",
            'In initialize: self.classify = pipeline("text-classification", self.folder). In '
            "execute, give it the decoded rows of a request as a list.",
            "Each output is an array with a row for each text: "
            'np.array([[each["score"]] for each in results], dtype=np.float32).',
        ],
        answer=worked_answer("simple.py"),
    ),
    "batches": ModelExercise(
        check_batches,
        model="sentiment",
        hints=[
            "Give execute three steps, as in lesson 04. Read each request into rows, or an error. "
            "Run all good rows together. Give each request as many results as it had rows.",
            "Count tokens with len(tokenizer(text).input_ids), before the batch is formed. "
            "If every request is bad, there is nothing to run.",
            "A pipeline takes one row at a time unless you pass batch_size. For more speed, sort "
            "the rows by length, run them in groups of 8, and then restore their order.",
        ],
        answer=worked_answer(
            "batched.py", "dynamic_batching { max_queue_delay_microseconds: 5000 }\n"
        ),
    ),
}
