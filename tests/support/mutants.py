"""Sound model repositories, and seeded slips in them. It knows nothing of the doctor's rules."""

import random
import re
import shutil

CODE = """\
import json

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args):
        config = json.loads(args["model_config"])
        self.label = config["parameters"]["label"]["string_value"]

    def execute(self, requests):
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "IN").as_numpy()
            tensor = pb_utils.Tensor("OUT", np.copy(rows))
            responses.append(pb_utils.InferenceResponse([tensor]))
        return responses
"""
STREAMING = CODE[: CODE.index("        responses = []")] + """\
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "IN").as_numpy()
            sender = request.get_response_sender()
            sender.send(pb_utils.InferenceResponse([pb_utils.Tensor("OUT", np.copy(rows))]))
            sender.send(flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
"""  # fmt: skip
TEXT = """\
backend: "python"
max_batch_size: 8
input [ { name: "IN", data_type: TYPE_STRING, dims: [ 1 ] } ]
output [ { name: "OUT", data_type: TYPE_STRING, dims: [ 1 ] } ]
instance_group [ { kind: KIND_CPU, count: 1 } ]
parameters { key: "label", value: { string_value: "a" } }
"""
NUMBERS = """\
name: "model"
backend: "python"
max_batch_size: 4
input [
  { name: "IN", data_type: TYPE_FP32, dims: [ 2, 3 ], reshape { shape: [ 6 ] } },
  { name: "EXTRA", data_type: TYPE_INT32, dims: [ -1 ], optional: true }
]
output [ { name: "OUT", data_type: TYPE_FP32, dims: [ 6 ] } ]
dynamic_batching {
  preferred_batch_size: [ 2, 4 ]
  priority_levels: 2
  default_priority_level: 1
}
version_policy { specific { versions: [ 1 ] } }
parameters { key: "label", value: { string_value: "a" } }
"""
WARM = """\
model_warmup {
  name: "start"
  batch_size: 1
  inputs { key: "IN", value { data_type: TYPE_STRING, dims: [ 1 ], zero_data: true } }
}
"""
SEQUENCE = """\
sequence_batching {
  control_input { name: "START", control { kind: CONTROL_SEQUENCE_START, int32_false_true: [ 0, 1 ] } }
}
"""
ENSEMBLE = """\
platform: "ensemble"
max_batch_size: 8
input [ { name: "TEXT", data_type: TYPE_STRING, dims: [ 1 ] } ]
output [ { name: "RESULT", data_type: TYPE_STRING, dims: [ 1 ] } ]
ensemble_scheduling {
  step [
    {
      model_name: "first"
      model_version: -1
      input_map { key: "IN", value: "TEXT" }
      output_map { key: "OUT", value: "middle" }
    },
    {
      model_name: "second"
      model_version: 1
      input_map { key: "IN", value: "middle" }
      output_map { key: "OUT", value: "RESULT" }
    }
  ]
}
"""
CHAIN = {"first": (TEXT, CODE), "second": (TEXT, CODE), "chain": (ENSEMBLE, None)}
SOUND = {
    "text": {"model": (TEXT, CODE)},
    "numbers": {"model": (NUMBERS, CODE)},
    "warm": {"model": (TEXT + WARM, CODE)},
    "sequence": {"model": (TEXT + SEQUENCE, CODE)},
    "streaming": {"model": (TEXT + "model_transaction_policy { decoupled: true }\n", STREAMING)},
    "ensemble": CHAIN,
}
# KIND_GPU and missing packages are left out: whether they fail depends on the machine.
FIELDS = [
    "dynamic_batching { }",
    "dynamic_batching { preferred_batch_size: [ 16 ] }",
    "dynamic_batching { priority_levels: 2, default_priority_level: 2, preserve_ordering: true }",
    "dynamic_batching { default_queue_policy { max_queue_size: 4 } }",
    "sequence_batching { oldest { max_candidate_sequences: 2 } }",
    "response_cache { enable: true }",
    "model_transaction_policy { decoupled: true }",
    "version_policy { all { } }",
    "version_policy { latest { num_versions: 0 } }",
    "version_policy { specific { versions: [ 1, 2 ] } }",
    "instance_group { kind: KIND_CPU, gpus: [ 0 ] }",
    "instance_group { kind: KIND_MODEL }",
    'instance_group { count: 2, profile: "0" }',
    "optimization { cuda { graphs: true } }",
    'default_model_filename: "model.py"',
    'default_model_filename: "other.py"',
    'name: "other"',
    'platform: "python"',
    'input { name: "MORE", data_type: TYPE_BOOL, dims: 1 }',
    'input { name: "MORE", data_type: TYPE_FP32, dims: 1, optional: true, format: FORMAT_NCHW }',
    'output { name: "MORE", data_type: TYPE_FP32, dims: 1, label_filename: "labels.txt" }',
    'batch_input { kind: BATCH_ELEMENT_COUNT, target_name: "N", data_type: TYPE_FP32, source_input: "IN" }',
    'batch_input { kind: BATCH_ITEM_SHAPE, target_name: "N", data_type: TYPE_INT64, source_input: "IN" }',
    'parameters { key: "EXECUTION_ENV_PATH", value { string_value: "$$TRITON_MODEL_DIRECTORY/e.tar.gz" } }',
    'metric_tags { key: "team", value: "a" }',
    "# a comment, in UTF-8: é",
    "// a comment",
]
TOKEN = re.compile(r'"[^"\n]*"|-?\w+|[^\s\w]')


def write(kind, root):
    for name, (config, code) in SOUND[kind].items():
        (root / name / "1").mkdir(parents=True)
        (root / name / "config.pbtxt").write_text(config)
        (root / name / "1" / ("model.py" if code else "README")).write_text(code or "")


def mutate(seed, root):
    """Write a repository with one slip, which may be harmless. Returns what it was."""
    chance = random.Random(seed)
    kind = chance.choice([*SOUND, "ensemble", "ensemble"])
    write(kind, root)
    model = root / chance.choice([*SOUND[kind], *["chain"] * (kind == "ensemble")])
    where = chance.choices(
        ["value", "line", "field", "syntax", "code", "files"], [7, 3, 4, 2, 2, 2]
    )[0]
    if where == "files" or (where == "code" and model.name == "chain"):
        return f"{kind}/{model.name}: {change_files(chance, model)}"
    path = model / ("1/model.py" if where == "code" else "config.pbtxt")
    old = path.read_text()
    new = CHANGES[where](chance, old)
    path.write_text(new, encoding="utf-8", newline="")
    lines = set(old.split("\n")), set(new.split("\n"))
    return (
        f"{kind}/{model.name} {where}: -{[*lines[0] - lines[1]][:1]} +{[*lines[1] - lines[0]][:1]}"
    )


def replace_one(chance, text, pattern, make):
    found = chance.choice(list(re.finditer(pattern, text)))
    return text[: found.start()] + make(found[0]) + text[found.end() :]


def misspell(chance, word):
    at = chance.randrange(len(word))
    return chance.choice([word[:at] + word[at + 1 :], word.swapcase(), word + "s"])


def change_value(chance, text):
    def other(value):
        if value.startswith('"'):
            others = re.findall(r'"[^"]*"', text)
            return chance.choice([chance.choice(others), f'"{misspell(chance, value[1:-1])}"'])
        if value.startswith("TYPE_"):
            return chance.choice(["TYPE_FP32", "TYPE_INT64", "TYPE_STRING", "TYPE_BYTES"])
        if value.lstrip("-").isdigit():
            return chance.choice(["0", "1", "2", "3", "16", "-1", "-2", "1, 1", "1.5", "${size}"])
        return chance.choice(["false", "True", "KIND_AUTO", '"yes"'])

    return replace_one(chance, text, r'"[^"]*"|\b[A-Z]+_\w+|(?<!\w)-?\d+|true', other)


def change_line(chance, text):
    return replace_one(chance, text, r".+\n", lambda line: line * chance.choice([0, 0, 2]))


def change_syntax(chance, text):
    def slip(token):
        wrong = misspell(chance, token) if token.isidentifier() else token * 2
        return chance.choice(["", wrong, token + ",", token.replace('"', "'"), token + "\xa0"])

    whole = [text.replace("\n", "\r\n"), "\ufeff" + text, text.replace('"', "”", 2)]
    return chance.choice([*whole, *(replace_one(chance, text, TOKEN, slip) for _ in range(9))])


def change_code(chance, text):
    if chance.random() < 0.4:
        return change_line(chance, text)
    names = r'(?<=")\w+(?=")|(?<=def )\w+|(?<=class )\w+|(?<![\w.])(np|json|rows|requests)\b'
    return replace_one(chance, text, names, lambda word: misspell(chance, word))


def change_files(chance, model):
    held = next((model / "1").iterdir())
    changes = {
        "1 is v1": lambda: (model / "1").rename(model / "v1"),
        "1 is 01": lambda: (model / "1").rename(model / "01"),
        "1 is 2": lambda: (model / "1").rename(model / "2"),
        "no 1": lambda: shutil.rmtree(model / "1"),
        "an empty 2": lambda: (model / "2").mkdir(),
        "a copy, 2-old": lambda: shutil.copytree(model / "1", model / "2-old"),
        "a folder of notes in it": lambda: (model / "notes").mkdir(),
        "the code is beside the config": lambda: held.rename(model / held.name),
        "the code is Model.py": lambda: held.rename(held.with_name("Model.py")),
        "no config": lambda: (model / "config.pbtxt").unlink(),
        "config.pbtxt.txt": lambda: (model / "config.pbtxt").rename(model / "config.pbtxt.txt"),
        "renamed": lambda: model.rename(model.with_name("renamed")),
        "a stray folder": lambda: (model.parent / "logs").mkdir(),
        "a hidden folder": lambda: (model.parent / ".git").mkdir(),
        "a stray file": lambda: (model.parent / "README.md").touch(),
    }
    name = chance.choice(list(changes))
    changes[name]()
    return name


CHANGES = {
    "value": change_value,
    "line": change_line,
    "field": lambda chance, text: f"{text}{chance.choice(FIELDS)}\n",
    "syntax": change_syntax,
    "code": change_code,
}
