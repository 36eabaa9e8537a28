"""The checks that send odd input: first by itself, then among good requests."""

import time
from dataclasses import dataclass
from itertools import cycle, islice

from tritonlab_tools.client.calls import Reply
from tritonlab_tools.probe import advice
from tritonlab_tools.probe.axes import size_of
from tritonlab_tools.probe.crowds import check_crowd
from tritonlab_tools.probe.odd_input import MAX_BYTES, Ladder, Odd, emptied, oversized, spoilt
from tritonlab_tools.probe.report import brief
from tritonlab_tools.probe.samples import batch_mates, batch_shapes
from tritonlab_tools.probe.target import LATE
from tritonlab_tools.probe.trial import BAD, BATCHED, EMPTY, ODD, PRIVATE, REPEATS, Trial

SLOW_SECONDS = 1  # more than a sample takes. The next size could take 16 times as long.
COPIES = (2, 8, 16)  # of an odd request in a crowd: more, for as long as none shares a batch


@dataclass(frozen=True)
class Tried:
    odd: Odd
    reply: Reply
    slow: bool

    @property
    def refused(self) -> bool:
        return self.reply.status not in ("OK", LATE)

    @property
    def costly(self) -> bool:
        """Too slow to be sent again, several times over."""
        return self.slow and not self.refused


def check_odd_input(trial: Trial) -> None:
    """An odd request may get an error. It must get an answer, and must harm nobody else."""
    samples, config = trial.samples, trial.target.config
    tried: list[Tried] = []
    for odd in spoilt(samples, config):
        if not trial.stopped and not trial.failed(ODD):
            tried.append(_send_alone(trial, ODD, odd))
    too_slow = []
    for ladder in oversized(samples, config):
        climbed = _climb(trial, ladder)
        too_slow += [each.odd.what for each in climbed if each.costly]
        tried += ([each for each in climbed if not each.costly] or climbed)[-1:]
    if not tried:
        for name in (ODD, BAD):
            trial.conclude(name, "No input can be made invalid.")
        return
    refused = sum(each.refused for each in tried)
    detail = f"It refused {refused} of {len(tried)} kinds."
    slow = "".join(f"\nIt was slow on {what}, so nothing larger was sent." for what in too_slow)
    trial.conclude(ODD, "", detail + slow)
    if not trial.stopped:
        _check_neighbours(trial, tried)


def check_empty_input_is_answered(trial: Trial) -> None:
    tried = list(emptied(trial.samples, trial.target.config))
    for empty in tried:
        reply = _send_alone(trial, EMPTY, empty).reply
        if trial.failed(EMPTY):
            return
        if reply.status == "INTERNAL":
            fix = advice.on_bad_input(trial.target, reply.message)
            trial.note(EMPTY, "warning", f"{empty.what} got {brief(reply)}\n{fix}")
    trial.conclude(EMPTY, "" if tried else "No input can be empty.")


def _send_alone(trial: Trial, check: str, odd: Odd, large: bool = False) -> Tried:
    """An error is an answer. Silence is not, and nor is a model that is dead afterwards."""
    good, started = trial.samples[0], time.monotonic()
    (reply,) = trial.target.send([odd.request], patient=large)
    slow = time.monotonic() - started > trial.target.slowest + SLOW_SECONDS
    late = f"{odd.what} got no answer in time."
    if reply.status == LATE and large:  # it may only have been slow
        trial.note(check, "warning", f"{late} Refuse input over a limit, or raise the timeout.")
    elif reply.status == LATE:
        trial.note(check, "FAILED", late, [odd.request])
    (after,) = trial.target.send([good], patient=large)
    if after.status != "OK" or _changed_for_good(trial, after):
        detail = f"{odd.what} got {brief(reply)}\nThen a good request got {brief(after)}"
        trial.note(check, "FAILED", detail, [odd.request], [good])
        trial.stopped = f"The model no longer answers as it did: see '{check}'."
    return Tried(odd, reply, slow or reply.status == LATE)


def _changed_for_good(trial: Trial, after: Reply) -> bool:
    """Whether the first sample has a new answer, as when a NaN has got into the model's state."""
    unsteady = trial.failed(REPEATS) or trial.failed(PRIVATE)
    if unsteady or not trial.differs(after, trial.alone[0]):
        return False
    later = (trial.target.send([trial.samples[0]])[0] for _ in range(3))
    return all(trial.differs(reply, trial.alone[0]) for reply in later)


def _climb(trial: Trial, ladder: Ladder) -> list[Tried]:
    """Send ever larger input, until the model refuses it or gets slow."""
    climbed: list[Tried] = []
    for odd in ladder if not trial.stopped else ():
        climbed.append(last := _send_alone(trial, ODD, odd, large=True))
        if last.refused or last.slow or trial.stopped:
            break
    return climbed


def _check_neighbours(trial: Trial, tried: list[Tried]) -> None:
    if trial.failed(BATCHED):
        trial.conclude(BAD, "Valid requests already change each other's answers.")
        return
    if trial.target.runs_one_at_a_time:
        trial.conclude(BAD, trial.why_no_batch())
        return
    missed = []
    for each in sorted(tried, key=lambda each: not each.refused):  # the likeliest first
        # With no batcher, only an error is likely to spread: through BLS, or within an engine.
        worth_it = not each.costly and (each.refused or trial.target.batchers)
        if not (worth_it and _send_among_good(trial, each.odd)):
            missed.append(each.odd.what)
        if trial.failed(BAD):
            return
    met = len(tried) - len(missed)
    detail = f"Good requests ran in batches, unaffected by {met} of {len(tried)} kinds."
    if missed:
        detail += f"\nNever seen in a batch: {'; '.join(missed)}."
    trial.conclude(BAD, "" if met else trial.why_no_batch(), detail)


def _send_among_good(trial: Trial, odd: Odd) -> bool:
    """Whether it shared a batch with good requests, or was kept from one that they shared."""
    target, config = trial.target, trial.target.config
    mates = batch_mates(trial.samples, 0, config)
    fits = batch_shapes(odd.request, config) == batch_shapes(trial.samples[0], config)
    apart = target.name in target.batchers and not fits  # however often it is sent
    for copies in COPIES:
        good = [[0], *([number] for number in islice(cycle(mates), copies))]
        tallies = check_crowd(trial, BAD, good, odd)
        # Good and odd ones alternate. With so few executions of one row, not every copy had one.
        ran = [tallies[name] for name in trial.seen_batching or target.batchers]
        if ran and not apart and all(each.shared and each.lone_rows < copies for each in ran):
            return True
        is_large = size_of(odd.request) * COPIES[-1] > MAX_BYTES
        if apart or is_large or trial.failed(BAD) or not trial.can_show_batches:
            break
    return False
