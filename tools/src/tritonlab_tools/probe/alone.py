"""The checks that send one request at a time."""

from itertools import islice

import numpy as np

from tritonlab_tools.client.calls import Reply
from tritonlab_tools.probe.leaks import check_for_leak
from tritonlab_tools.probe.report import brief
from tritonlab_tools.probe.samples import MOST_TRIED, emptied
from tritonlab_tools.probe.target import LATE
from tritonlab_tools.probe.trial import ANSWERS, EMPTY, MATCHES, PRIVATE, Trial
from tritonlab_tools.repository import fits
from tritonlab_tools.samples.tensors import Sample, wire_type


def check_samples_are_answered(trial: Trial) -> list[list[Reply]]:
    """Send each three times, and return the replies. Empty if one is an error."""
    replies = []
    # One more at the start, since the very first request follows who knows what.
    for sample in [trial.samples[0], *(each for each in trial.samples for _ in range(3))]:
        (reply,) = trial.target.send([sample], learn=True)
        if reply.status != "OK":
            trial.note(ANSWERS, "FAILED", f"Sent {brief(sample)}\nGot  {brief(reply)}", [sample])
            return []
        check_outputs_match_config(trial, sample, reply)
        replies.append(reply)
    return [replies[start : start + 3] for start in range(1, len(replies), 3)]


def check_outputs_match_config(trial: Trial, request: Sample, reply: Reply) -> None:
    target = trial.target
    missing = ", ".join(t.name for t in target.config.output if t.name not in reply.outputs)
    if missing and not reply.outputs:
        trial.note(MATCHES, "FAILED", f"No output came. The config has {missing}.", [request])
    elif missing:
        trial.note(MATCHES, "warning", f"Declared, but not sent: {missing}.")
    for tensor in (each for each in target.config.output if each.name in reply.outputs):
        value, kind = reply.outputs[tensor.name], reply.datatypes[tensor.name]
        wanted = [target.rows(request), *tensor.dims] if target.max_rows else list(tensor.dims)
        # A stream's responses may leave out the axis for the rows, as TensorRT-LLM's do.
        allowed = [wanted, list(tensor.dims)] if target.streams else [wanted]
        for response in value if target.streams else [value]:
            shape = list(np.shape(response))
            right = 0 in shape or any(fits(shape, each) for each in allowed)
            if not right or kind != wire_type(tensor):
                said = f"{tensor.name} is {kind} {shape}, and should be {wire_type(tensor)}"
                trial.note(MATCHES, "FAILED", f"{said} {wanted}.", [request])


def check_answers_repeat(trial: Trial, runs: list[list[Reply]]) -> None:
    """A sample's second and third answers follow the same request, so they differ only by chance.

    Its first follows another sample, and so may show that the model remembers.
    """
    by_chance = [(n, b, c) for n, (_, b, c) in enumerate(runs) if trial.differs(b, c)]
    for number, (first, second, _) in enumerate(runs):
        steps = [trial.samples[max(number - 1, 0)]], [trial.samples[number]]
        if any(check_for_leak(trial, number, reply, *steps) for reply in runs[number]):
            continue
        if by_chance or not trial.differs(first, second):
            continue
        _, again = (trial.target.send(step)[0] for step in steps)
        if number and not trial.differs(again, first):
            detail = f"The answer to {brief(trial.samples[number])} depends on the request before."
            trial.note(PRIVATE, "FAILED", detail, *steps, steps[1])
        else:
            by_chance.append((number, first, second))
    if by_chance:
        trial.note_variation(*by_chance[0])


def check_empty_input_is_answered(trial: Trial) -> None:
    """An error is an answer. Silence is not, and nor is a model that is dead afterwards."""
    good = trial.samples[0]
    tried = list(islice(emptied(good, trial.target.config), MOST_TRIED))
    if not tried:
        trial.note(EMPTY, "skipped", "No input can be empty.")
    for empty in tried:
        (reply,) = trial.target.send([empty])
        if reply.status == LATE:
            trial.note(EMPTY, "FAILED", f"{brief(empty)} got no answer in time.", [empty])
            return
        if reply.status == "INTERNAL":
            detail = f"{brief(empty)} got {brief(reply)}\nAnswer it, or say INVALID_ARG."
            trial.note(EMPTY, "warning", detail)
        (after,) = trial.target.send([good])
        if after.status != "OK":
            detail = f"After {brief(empty)}, a good request got {brief(after)}"
            trial.note(EMPTY, "FAILED", detail, [empty], [good])
            return
