"""Checks, hints and answers for lesson 05."""

from typing import Any

import numpy as np
import tritonclient.grpc as grpcclient

from tritonlab.course.exercises import (
    PATIENCE_SECONDS,
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    reply_to,
    require_refusal,
)
from tritonlab.server import EmbeddedServer, Endpoint, live
from tritonlab_tools.client.calls import Reply, Request, burst

INITIALS_CONFIG = """\
backend: "python"
max_batch_size: 8
dynamic_batching { max_queue_delay_microseconds: 50000 }

input [ { name: "FULL_NAME", data_type: TYPE_STRING, dims: [ 1 ] } ]
output [ { name: "INITIALS", data_type: TYPE_STRING, dims: [ 1 ] } ]

instance_group [ { kind: KIND_CPU } ]
"""

INITIALS_CODE = """\
import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        # Merge: the rows of all good requests go into one list. Note where each one's went.
        batch, places = [], []
        for request in requests:
            try:
                names = read_names(request)
                places.append(slice(len(batch), len(batch) + len(names)))
                batch += names
            except ValueError as problem:  # UnicodeDecodeError is a ValueError too
                places.append(problem)

        results = initials_of(batch)  # a real model would run here, once for the batch

        # Split: each request gets its own rows back, or its own error.
        responses = []
        for place in places:
            if isinstance(place, slice):
                rows = np.array(results[place], dtype=object).reshape(-1, 1)
                responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("INITIALS", rows)]))
            else:
                code = pb_utils.TritonError.INVALID_ARG
                error = pb_utils.TritonError(f"FULL_NAME: {place}", code)
                responses.append(pb_utils.InferenceResponse(error=error))
        return responses


def read_names(request):
    rows = pb_utils.get_input_tensor_by_name(request, "FULL_NAME").as_numpy()
    names = [row.decode("utf-8") for row in rows.flat]
    if not all(name.split() for name in names):
        raise ValueError("a row has no words")
    return names


def initials_of(names):
    return ["".join(word[0] for word in name.split()).upper() for name in names]
"""

BATCHING = """\
backend: "python"
max_batch_size: 8
dynamic_batching { }

input [ { name: "INPUT_TEXT", data_type: TYPE_STRING, dims: [ 1 ] } ]
output [ { name: "SIGNED_TEXT", data_type: TYPE_STRING, dims: [ 1 ] } ]

instance_group [ { kind: KIND_CPU } ]
version_policy { specific { versions: [ 1 ] } }

parameters { key: "signature", value: { string_value: "the day shift" } }
"""


DECODE = 'Each row arrives as bytes. Turn it into text with .decode("utf-8"), not with str().'
# Part of a Python error's message, and the mistake that usually causes it.
CAUSES = {
    "does not implement `execute`": "The class needs the method `def execute(self, requests):`.",
    "positional argument": "Check the arguments. The method is `def execute(self, requests):`.",
    "no attribute 'as_numpy'": "model.py must ask the request for the tensor FULL_NAME.",
    "'numpy.ndarray' object has no": "The input has two axes, [rows, 1]. Loop over its `.flat`.",
    "'int' object": DECODE,
    "int found": DECODE,
    "bytes": DECODE,
}
# Eight rows in all, so that they fit in one batch. None stands for an error.
MIXED: list[tuple[list[str], list[str] | None]] = [
    (["great blue heron", "mute swan", "arctic tern"], ["GBH", "MS", "AT"]),
    (["barn owl", ""], None),
    (["wren"], ["W"]),
    (["red kite", "snow goose"], ["RK", "SG"]),
]


def check_initials(model: Endpoint) -> str:
    config = live.config(model)
    require_text_tensor(config, "input", "FULL_NAME")
    require_text_tensor(config, "output", "INITIALS")
    require_batching(config)

    if initials_from(model, ["ada lovelace"]) == ["BL"]:  # from "b'ada lovelace'"
        raise Wrong(f"'ada lovelace' gave 'BL'. {DECODE}")
    for names, expected, advice in [
        (["ada lovelace"], ["AL"], "Join the first letter of each word, in upper case."),
        (["émile zola"], ["ÉZ"], DECODE),
        ([" alan  turing "], ["AT"], "split() with no argument allows any spaces."),
        (["grace hopper", "euclid", "emmy noether"], ["GH", "E", "EN"], "Keep the rows in order."),
    ]:
        if (initials := initials_from(model, names)) != expected:
            raise Wrong(f"{names} gave {initials}, not {expected}. {advice}")

    bad: dict[str, list[str] | list[bytes]] = {
        "An empty name": [""],
        "A name of only spaces": ["  "],
        "A name that is not UTF-8": [b"caf\xe9"],
        "A request whose second row is empty": ["barn owl", ""],
    }
    for what, rows in bad.items():
        require_refusal(reply_to(model, request_for(rows)), what)
    return check_initials_in_a_batch(model)


def require_text_tensor(config: dict[str, Any], side: str, name: str) -> None:
    if (names := [tensor["name"] for tensor in config[side]]) != [name]:
        raise Wrong(f"config.pbtxt must declare one {side}, named {name}. It declares {names}.")
    (tensor,) = config[side]
    if tensor["data_type"] != "TYPE_STRING":
        raise Wrong(f"{name} is {tensor['data_type']}. In a config, text is TYPE_STRING.")
    if tensor["dims"] != [1]:
        raise Wrong(
            f"{name} has the dims {tensor['dims']}. Write `dims: [ 1 ]`, the shape of one row. "
            "max_batch_size adds the batch dimension."
        )


def require_batching(config: dict[str, Any]) -> None:
    if config["max_batch_size"] != 8:
        raise Wrong(f"max_batch_size is {config['max_batch_size']}. Set it to 8, for eight rows.")
    if "dynamic_batching" not in config:
        raise Wrong("The config has no dynamic_batching, so Triton merges no requests.")
    if (delay := config["dynamic_batching"]["max_queue_delay_microseconds"]) != 50_000:
        raise Wrong(
            f"The dynamic batcher waits up to {delay / 1000:g} ms. Make that 50 ms, with "
            "max_queue_delay_microseconds inside dynamic_batching { }."
        )


def request_for(names: list[str] | list[bytes]) -> Request:
    return {"FULL_NAME": [[name] for name in names]}


def initials_from(model: Endpoint, names: list[str]) -> list[Any]:
    """The answer for each row of one good request."""
    reply = reply_to(model, request_for(names))
    if reply.status != "OK":
        causes = (cause for part, cause in CAUSES.items() if part in reply.message)
        advice = next(causes, "Correct what that message names, save, and check again.")
        raise Wrong(f"The good request {names} failed:\n{reply.message.strip()}\n{advice}")
    if "INITIALS" not in reply.outputs:
        raise Wrong("The response has no INITIALS. Give the tensor in model.py exactly that name.")
    if (datatype := reply.datatypes["INITIALS"]) != "BYTES":
        raise Wrong(f"model.py sends INITIALS as {datatype}. An array of text has dtype=object.")
    rows = reply.outputs["INITIALS"]
    if (shape := list(np.shape(rows))) != [len(names), 1]:
        raise Wrong(
            f"For {names}, INITIALS is {rows}, with the shape {shape}. It must have the input's "
            f"shape, {[len(names), 1]}: answer every row of a request, and use reshape(-1, 1)."
        )
    return [row[0] for row in rows]


def check_initials_in_a_batch(model: Endpoint) -> str:
    for _ in range(5):  # on a busy machine, requests can miss each other
        before = live.counters(model)
        replies = burst(model, [request_for(names) for names, _ in MIXED], PATIENCE_SECONDS)
        for (names, expected), reply in zip(MIXED, replies, strict=True):
            if not is_right(reply, expected):
                raise Wrong(
                    f"Sent together with three other requests, {names} should get "
                    f"{expected or 'an error'}. It got:\n{reply.message.strip() or reply.outputs}\n"
                    "Return one response for each request, in order. Each gets its own rows, "
                    "however many it sent, and only the bad request gets an error."
                )
        if (live.counters(model) - before).batch_sizes.total() == 1:
            return "Four requests shared one execution, and only the bad one got an error."
    raise Wrong("Four requests were sent at once, but did not share one execution. Check again.")


def is_right(reply: Reply, expected: list[str] | None) -> bool:
    if expected is None:
        return reply.status == "INVALID_ARGUMENT"
    return reply.outputs.get("INITIALS") == [[initials] for initials in expected]


def check_sign(model: Endpoint) -> None:
    config = live.config(model)
    if not config["max_batch_size"] or "dynamic_batching" not in config:
        raise Wrong(
            "Under the name `batching`, the live config has no batching. Either Triton fell back "
            "to config.pbtxt, because there is no file practice/sign/configs/batching.pbtxt, "
            "or that file lacks dynamic_batching, or a max_batch_size above 0."
        )
    if not config["input"] or not config["output"]:
        raise Wrong("The live config lacks tensors. A named config replaces all of config.pbtxt.")
    signed = outputs_of(model, {"INPUT_TEXT": [["Hi"]]}).get("SIGNED_TEXT")
    if signed != [["Hi, signed the day shift"]]:
        raise Wrong(f"Under `batching` it answered {signed}. Make the signature 'the day shift'.")
    with EmbeddedServer("practice") as unnamed:
        default = live.config(unnamed.load(model.name))
    if default["max_batch_size"] or "night" not in str(default["parameters"]):
        raise Wrong(
            "With no config name the model has changed too. Undo your edit of config.pbtxt."
        )


def check_price(model: Endpoint) -> None:
    with grpcclient.InferenceServerClient(model.grpc) as client:
        served = sorted(client.get_model_metadata(model.name).versions)
    if served != ["1", "2"]:
        raise Wrong(f"Triton serves the versions {served}. It should serve 1 and 2, and not 3.")
    if "specific" not in live.config(model)["version_policy"]:
        raise Wrong("That works only until someone adds a folder. Name the two versions.")
    if (cents := outputs_of(model, {"INPUT_TEXT": "día"}).get("CENTS")) != [3]:
        raise Wrong(f"Version 2 should charge [3] for 'día', not {cents}. Do not change the code.")


EXERCISES = {
    "initials": ModelExercise(
        check_initials,
        hints=[
            "Write config.pbtxt first. It needs backend, max_batch_size, dynamic_batching, input "
            "and output. `dims` is the shape of one row, and 50 ms is 50000 microseconds.",
            "model.py imports numpy and triton_python_backend_utils. It needs a class named "
            "TritonPythonModel, with the method execute(self, requests). That returns a list with "
            "one pb_utils.InferenceResponse for each request.",
            'pb_utils.get_input_tensor_by_name(request, "FULL_NAME").as_numpy() has the shape '
            "[rows, 1]. Loop over its .flat, and decode each row. The output is "
            'pb_utils.Tensor("INITIALS", np.array(results, dtype=object).reshape(-1, 1)).',
            "Put try and except ValueError inside the loop over the requests. A bad request gets "
            "pb_utils.InferenceResponse(error=pb_utils.TritonError(message, "
            "pb_utils.TritonError.INVALID_ARG)), and the loop continues.",
            "To merge and split as in lesson 04, put the good rows in one list, and note each "
            "request's slice of it. model_repository/fasttext-language-identification/2/model.py "
            "does that.",
        ],
        answer=[Edit("config.pbtxt", "", INITIALS_CONFIG), Edit("1/model.py", "", INITIALS_CODE)],
    ),
    "sign": ModelExercise(
        check_sign,
        hints=[
            "In JupyterLab's file browser, make the folder practice/sign/configs. Or in a cell: "
            "!mkdir -p practice/sign/configs",
            "Start from a complete copy: "
            "!cp practice/sign/config.pbtxt practice/sign/configs/batching.pbtxt",
            "In the copy, set max_batch_size, add dynamic_batching { }, and change the signature.",
        ],
        answer=[Edit("configs/batching.pbtxt", "", BATCHING)],
        config="batching",
    ),
    "price": ModelExercise(
        check_price,
        hints=[
            "Its config has no version_policy, so Triton serves the highest number.",
            "`specific` takes a list, and a client that names no version gets the highest in it.",
        ],
        answer=[
            Edit(
                "config.pbtxt",
                "instance_group",
                "version_policy { specific { versions: [ 1, 2 ] } }\ninstance_group",
            )
        ],
    ),
}
