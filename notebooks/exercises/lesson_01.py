"""Checks, hints and answers for lesson 01."""

from collections.abc import Callable

import tritonclient.grpc as grpcclient

from tritonlab.course.exercises import (
    CellExercise,
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    reply_to,
    result_of,
)
from tritonlab.server import Endpoint


def check_language_of(language_of: Callable[[str], object]) -> None:
    samples = {
        "Wir treffen uns morgen vor dem Rathaus.": "deu",
        "Le marché ouvre très tôt le samedi.": "fra",
        "Завтра в городе ожидается сильный снег.": "rus",
    }
    advice = {
        bytes: "That is bytes, not text: decode it.",
        type(None): "Is the `return` missing?",
        str: "Send the text that was passed in, read SRC_LANG, and decode it with .decode().",
    }
    for text, language in samples.items():
        result = result_of(language_of, text)
        if not isinstance(result, str) or result != language:
            hint = advice.get(type(result), "as_numpy() gives an array: take its first element.")
            raise Wrong(f"language_of({text!r}) returned {result!r}, not {language!r}. {hint}")


def check_count_characters(model: Endpoint) -> None:
    for text in ["train", "día", "车站在哪里", "two words", ""]:
        length = outputs_of(model, {"INPUT_TEXT": text}).get("LENGTH")
        if length != [len(text)]:
            still_bytes = length == [len(text.encode())]
            raise Wrong(
                f"{text!r} has {len(text)} characters, but LENGTH is {length}. "
                + ("That is its size in bytes. " if still_bytes else "")
                + "Turn the bytes into text, as UTF-8, before you count."
            )


def check_language_confidence(model: Endpoint) -> str:
    with grpcclient.InferenceServerClient(model.grpc) as client:
        declared = {o.name: o.datatype for o in client.get_model_metadata(model.name).outputs}
    clear, vague = "El tren de la mañana llega siempre con mucho retraso.", "hotel"
    confidence = {}
    for text in (clear, vague):
        outputs = outputs_of(model, {"INPUT_TEXT": text})
        if "CONFIDENCE" not in outputs:
            cause = (
                "config.pbtxt declares it, but model.py does not return it. Triton allows that."
                if "CONFIDENCE" in declared
                else "config.pbtxt does not declare it, so Triton drops it if model.py returns it."
            )
            raise Wrong(f"The response holds {list(outputs)}, but no CONFIDENCE. {cause}")
        if text == clear and outputs.get("SRC_LANG") != ["spa"]:
            raise Wrong(f"SRC_LANG must still be ['spa'] for {text!r}. Return both tensors.")
        match outputs["CONFIDENCE"]:
            case [float(value)] if 0 < value < 1.001:
                confidence[text] = value
            case other:
                raise Wrong(f"CONFIDENCE is {other}. It should hold one float, from 0 to 1.")
    # Triton does not compare the type that a Python model returns with its config, so we do.
    sent = reply_to(model, {"INPUT_TEXT": clear}).datatypes
    if not declared.get("CONFIDENCE") == sent.get("CONFIDENCE") == "FP32":
        raise Wrong(
            f"The config declares CONFIDENCE as {declared.get('CONFIDENCE')}, and the code sends "
            f"{sent.get('CONFIDENCE')}. Use TYPE_FP32 in the config and np.float32 in the code."
        )
    if not confidence[clear] > 0.9 > confidence[vague]:
        raise Wrong(
            f"CONFIDENCE is {confidence[clear]:.2f} for a clear Spanish sentence and "
            f"{confidence[vague]:.2f} for {vague!r}. Return the probability that fastText gave."
        )
    return "\n".join(f"{value:.2f} for {text!r}" for text, value in confidence.items())


EXERCISES = {
    "language-of": CellExercise(
        check_language_of,
        hints=[
            "Start from the gRPC cell above. It has every line that you need.",
            'result.as_numpy("SRC_LANG") is an array that holds one bytes object. '
            "Take element 0 and decode it.",
        ],
        answer="""def language_of(text: str) -> str:
    tensor = grpcclient.InferInput("INPUT_TEXT", [1], "BYTES")
    tensor.set_data_from_numpy(np.array([text], dtype=object))
    result = grpc_client.infer(lid.name, [tensor])
    return result.as_numpy("SRC_LANG")[0].decode("utf-8")""",
    ),
    "count-characters": ModelExercise(
        check_count_characters,
        hints=[
            "What type is rows[0]? len() of that type does not count characters.",
            'The hello model turns rows[0] into text with .decode("utf-8").',
        ],
        answer=[Edit("1/model.py", "len(rows[0])", 'len(rows[0].decode("utf-8"))')],
    ),
    "language-confidence": ModelExercise(
        check_language_confidence,
        hints=[
            "Two files change: config.pbtxt declares the output, and model.py returns it.",
            "In config.pbtxt, copy the SRC_LANG line, change its name and data_type, "
            "and put a comma between the two entries.",
            "In model.py, add a second pb_utils.Tensor to `outputs`. fastText's probabilities "
            "are float64, so convert them: probabilities.astype(np.float32).",
        ],
        answer=[
            Edit(
                "config.pbtxt",
                '{ name: "SRC_LANG", data_type: TYPE_STRING, dims: [ 1 ] }',
                '{ name: "SRC_LANG", data_type: TYPE_STRING, dims: [ 1 ] },\n'
                '  { name: "CONFIDENCE", data_type: TYPE_FP32, dims: [ 1 ] }',
            ),
            Edit(
                "1/model.py",
                "responses.append(",
                'outputs.append(pb_utils.Tensor("CONFIDENCE", probabilities.astype(np.float32)))\n'
                "            responses.append(",
            ),
        ],
    ),
}
