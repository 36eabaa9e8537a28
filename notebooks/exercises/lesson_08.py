"""Checks, hints and answers for lesson 08."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tritonlab.course.exercises import (
    CellExercise,
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    reply_to,
    require_refusal,
    result_of,
)
from tritonlab.server import Endpoint
from tritonlab_tools.client.calls import Request


def check_repeat(model: Endpoint) -> None:
    def request(settings: str) -> Request:
        return {"INPUT_PARAMS_JSON": [[settings]], "INPUT_TEXT": [["ha"]]}

    for settings, times in [('{"times": 1}', 1), ('{"times": 10}', 10), ("{}", 1)]:
        text = outputs_of(model, request(settings)).get("LONG_TEXT")
        if text != [["ha" * times]]:
            raise Wrong(f"With {settings}, 'ha' should come back {times} time(s), not as {text}.")
    for settings in [
        '{"times": 11}',
        '{"times": 0}',
        '{"tiems": 3}',
        '{"times": "3"}',
        '{"times": 2.5}',
        "3",
        "{times: 3}",
    ]:
        reply = reply_to(model, request(settings))
        if reply.status == "INTERNAL":
            raise Wrong(
                f"{settings} raised an exception, which would fail its whole batch:\n"
                f"{reply.message.strip()}\nTest for that case first, and raise a ValueError."
            )
        require_refusal(reply, settings)
    if reply_to(model, request('{"times": true}')).status == "OK":
        raise Wrong(
            'Nearly: {"times": true} got through. To isinstance(), True is an int. '
            "Compare type(times) with int instead."
        )


def check_buckets(model: Endpoint) -> str:
    widths = set()
    for length in range(1, 65):
        try:
            outputs = outputs_of(model, {"VALUES": np.full(length, 2, np.float32)})
        except Wrong as problem:
            raise Wrong(f"It fails at length {length}. {problem}") from None
        [total], [width], [graphs] = (outputs[name] for name in ("TOTAL", "WIDTH", "GRAPHS"))
        widths.add(width)
        if total != 4 * length:
            raise Wrong(
                f"For [2] * {length}, TOTAL should be {4 * length}, not {total:g}. "
                "Keep every value, and pad with a number that adds nothing."
            )
        if width > max(16, 2 * length):
            raise Wrong(f"{length} value(s) were padded to {width}. Choose the smallest bucket.")
        if graphs > 3:
            raise Wrong(
                f"By length {length} it had compiled {graphs} graphs, for the widths "
                f"{sorted(widths)}. Pad to one of three widths."
            )
    return f"64 lengths, and only the widths {sorted(widths)} were compiled."


def check_capture_safe(step: Callable[[Any], Any]) -> None:
    import torch  # slow, and only needed here

    hidden = torch.randn(5, 8, generator=torch.Generator().manual_seed(0))
    distances = (torch.arange(5)[:, None] - torch.arange(5)).float()
    scores = (hidden @ hidden.T - distances.abs()).masked_fill(distances < 0, -torch.inf)
    result = result_of(step, hidden)
    same_shape = isinstance(result, torch.Tensor) and result.shape == hidden.shape
    if not (same_shape and torch.allclose(result.float(), scores.softmax(-1) @ hidden, atol=1e-4)):
        raise Wrong("Its result differs from decoder_step's. Change only where tensors are made.")

    made_on_the_cpu = []

    class Watch(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            made = call(*args, **(kwargs or {}))
            # torch.tensor(data, device=...) also starts on the CPU, wherever it ends up.
            from_data = call.__name__ in ("tensor", "new_tensor")
            if isinstance(made, torch.Tensor) and made.dim() and (made.is_cpu or from_data):
                made_on_the_cpu.append(call.__name__)
            return made

    on_device = hidden.to("meta")
    with Watch():
        result_of(step, on_device)
    if made_on_the_cpu:
        raise Wrong(
            f"The tensor from {made_on_the_cpu[0]}() still starts on the CPU, so it needs a copy. "
            "Have torch.arange or torch.ones make it with device=hidden.device."
        )


EXERCISES = {
    "repeat": ModelExercise(
        check_repeat,
        hints=[
            "Check four things, in this order: that `given` is a dict, that it has no other key, "
            "that the value is an int, and that it is within the bounds.",
            'given.get("times", 1) supplies the default. set(given) - {"times"} is the other keys.',
        ],
        answer=[
            Edit(
                "1/model.py",
                '    times: int = given["times"]\n',
                """    if not isinstance(given, dict) or set(given) - {"times"}:
        raise ValueError('INPUT_PARAMS_JSON must look like {"times": 2}')
    times = given.get("times", 1)
    if type(times) is not int or not 1 <= times <= 10:
        raise ValueError("times must be a whole number from 1 to 10")
""",
            )
        ],
    ),
    "buckets": ModelExercise(
        check_buckets,
        hints=[
            "Buckets of 16, 32 and 64 will do. Take the first that is at least len(values).",
            "A zero adds nothing to a sum of squares: values + [0.0] * (width - len(values))",
        ],
        answer=[
            Edit(
                "1/model.py",
                "    return values\n",
                """    width = next(width for width in (16, 32, 64) if width >= len(values))
    return values + [0.0] * (width - len(values))
""",
            )
        ],
    ),
    "capture-safe": CellExercise(
        check_capture_safe,
        hints=[
            "Copy the body of decoder_step. Two of its lines make a tensor and then move it; "
            "type_as() changes the device as well as the type.",
            "torch.arange and torch.ones both take device=hidden.device.",
        ],
        answer="""def safe_step(hidden: torch.Tensor) -> torch.Tensor:
    count = len(hidden)
    positions = torch.arange(count, device=hidden.device)
    scores = hidden @ hidden.T - (positions[:, None] - positions).abs()
    earlier = torch.ones(count, count, device=hidden.device).tril()
    return scores.masked_fill(earlier == 0, -torch.inf).softmax(-1) @ hidden""",
    ),
}
