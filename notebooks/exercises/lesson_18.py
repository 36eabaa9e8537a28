"""Checks, hints and answers for lesson 18."""

import time
from typing import Any

import numpy as np
import tritonclient.grpc as grpcclient
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tritonlab.course.exercises import PATIENCE_SECONDS, Edit, ModelExercise, Wrong
from tritonlab.server import Endpoint, live

WORDS = ("TEXT", np.array([["hello"]], dtype=object))


def send(model: Endpoint, sequence: int, sent: tuple[str, Any], output: str, flag: str = "") -> Any:
    name, array = sent
    tensor = grpcclient.InferInput(name, [1, 1], np_to_triton_dtype(array.dtype))
    with grpcclient.InferenceServerClient(model.grpc) as client:
        try:
            result = client.infer(
                model.name,
                [tensor.set_data_from_numpy(array)],
                sequence_id=sequence,
                sequence_start=flag == "start",
                sequence_end=flag == "end",
                client_timeout=PATIENCE_SECONDS,
            )
        except InferenceServerException as error:
            raise Wrong(f"A request of sequence {sequence} failed: {error.message()}") from None
    if (answer := result.as_numpy(output)) is None or answer.size != 1:
        raise Wrong(f"The response needs an output {output} with one value, but it has {answer}.")
    return answer.item()


def check_count_turns(model: Endpoint) -> str:
    calls = [(7, "start"), (7, ""), (8, "start"), (7, ""), (8, "end"), (7, "start"), (7, "end")]
    turns = [send(model, sequence, WORDS, "TURN", flag) for sequence, flag in calls]
    if turns[:5] != [1, 2, 1, 3, 2]:
        raise Wrong(
            f"The conversations 7, 7, 8, 7, 8 got the turns {turns[:5]}, not [1, 2, 1, 3, 2]. "
            "Keep a count for each ID."
        )
    if turns[5:] != [1, 2]:
        raise Wrong(f"Conversation 7 started again, and got {turns[5:]}. START must set it back.")
    return "No client can see whether you forget a counter at END, so check that yourself."


def check_listener(model: Endpoint) -> None:
    config = live.config(model)
    if not (batcher := config.get("sequence_batching")):
        raise Wrong("It has no sequence batcher. Keep sequence_batching, and change its settings.")
    each = batcher.get("oldest", {}).get("max_candidate_sequences", config["max_batch_size"])
    slots = each * sum(group["count"] for group in config["instance_group"])
    if slots < 5:  # asked, because to try it would hang until the timeout
        raise Wrong(
            f"Triton has {slots} slots for it, so conversation {slots + 1} would wait. The table "
            "of strategies says which setting gives the slots."
        )
    if (idle := int(batcher["max_sequence_idle_microseconds"]) / 1e6) < 30:
        raise Wrong(f"Triton ends a conversation after {idle:g} s of silence. Allow it 30.")
    for sequence in range(1, 6):
        send(model, sequence, WORDS, "HEARD", "start")
    time.sleep(1.5)  # longer than Triton's default
    for sequence in range(1, 6):
        send(model, sequence, WORDS, "HEARD", "end")


def check_loudest(model: Endpoint) -> None:
    config = live.config(model)
    if "PEAK_IN" in [tensor["name"] for tensor in config["input"]]:
        raise Wrong("Clients must still send PEAK_IN. Move it from `input` to a `state`.")
    states = config.get("sequence_batching", {}).get("state", [])
    if not all(state.get("initial_state") for state in states):  # it may be zero by luck
        raise Wrong(
            "The state has no initial_state, so a sequence starts with whatever was in that "
            "memory. Add one, with zero_data: true."
        )
    calls = [(1, 5, "start"), (2, 1, "start"), (1, 3, ""), (2, 2, "end"), (1, 9, "end")]
    peaks = [
        send(model, sequence, ("VOLUME", np.array([[volume]], np.float32)), "LOUDEST", flag)
        for sequence, volume, flag in calls
    ]
    if peaks != [5, 1, 5, 2, 9]:
        raise Wrong(
            f"Two sequences took turns: 5, 1, 3, 2 and 9, and got {peaks}, not [5, 1, 5, 2, 9]. "
            "The state must start at zero, and go from PEAK_OUT to PEAK_IN."
        )


EXERCISES = {
    "count-turns": ModelExercise(
        check_count_turns,
        hints=[
            'control(request, "ID") tells whose request it is.',
            "Make self.turns a dict, with the ID as its key. At END, delete the entry.",
        ],
        answer=[
            Edit("1/model.py", "None:\n        self.turns = 0", "None:\n        self.turns = {}"),
            Edit(
                "1/model.py",
                """            if control(request, "START"):
                self.turns = 0
            self.turns += 1
            turn = np.array([[self.turns]], np.int32)
""",
                """            sequence = control(request, "ID")
            if control(request, "START"):
                self.turns[sequence] = 0
            self.turns[sequence] += 1
            turn = np.array([[self.turns[sequence]]], np.int32)
            if control(request, "END"):
                del self.turns[sequence]
""",
            ),
        ],
    ),
    "listener": ModelExercise(
        check_listener,
        hints=[
            "Under `oldest`, the slots are max_candidate_sequences, not max_batch_size.",
            "max_sequence_idle_microseconds goes beside `oldest`. 30 s are 30000000 microseconds.",
        ],
        answer=[
            Edit(
                "config.pbtxt",
                "  oldest { max_candidate_sequences: 2 }",
                "  max_sequence_idle_microseconds: 30000000\n"
                "  oldest { max_candidate_sequences: 5 }",
            )
        ],
    ),
    "loudest": ModelExercise(
        check_loudest,
        hints=[
            "Copy the sequence_batching block of topic-onnx, and change its names and dims.",
            "Take PEAK_IN out of `input`, and PEAK_OUT out of `output`, each with its comma. "
            "The state has dims in two places, and both are [ 1 ].",
        ],
        answer=[
            Edit("config.pbtxt", ',\n  { name: "PEAK_IN", data_type: TYPE_FP32, dims: [ 1 ] }', ""),
            Edit(
                "config.pbtxt",
                ',\n  { name: "PEAK_OUT", data_type: TYPE_FP32, dims: [ 1 ] }\n]\n',
                """
]

sequence_batching {
  max_sequence_idle_microseconds: 60000000
  oldest { max_candidate_sequences: 8 }
  state [
    {
      input_name: "PEAK_IN"
      output_name: "PEAK_OUT"
      data_type: TYPE_FP32
      dims: [ 1 ]
      initial_state { name: "zero", data_type: TYPE_FP32, dims: [ 1 ], zero_data: true }
    }
  ]
}
""",
            ),
        ],
    ),
}
