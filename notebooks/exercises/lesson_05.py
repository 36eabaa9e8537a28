"""Checks, hints and answers for lesson 05."""

import tritonclient.grpc as grpcclient

from tritonlab.course.exercises import Edit, ModelExercise, Wrong, outputs_of
from tritonlab.server import EmbeddedServer, Endpoint, live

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


def check_sign(model: Endpoint) -> None:
    config = live.config(model)
    if not config["max_batch_size"] or "dynamic_batching" not in config:
        raise Wrong(
            "Under the name `batching`, the live config has no batching. Either Triton fell back "
            "to config.pbtxt, as the file is not exactly practice/sign/configs/batching.pbtxt, "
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
        raise Wrong("That holds only until someone adds a folder. Name the two versions.")
    if (cents := outputs_of(model, {"INPUT_TEXT": "día"}).get("CENTS")) != [3]:
        raise Wrong(f"Version 2 should charge [3] for 'día', not {cents}. Leave the code alone.")


EXERCISES = {
    "sign": ModelExercise(
        check_sign,
        hints=[
            "In JupyterLab's file browser, make the folder practice/sign/configs. Or in a cell: "
            "!mkdir -p practice/sign/configs",
            "Start from a whole copy: "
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
            "`specific` takes a list, and a caller who names no version gets the highest in it.",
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
