"""Send requests at once, and compare each row's answer with the one that it gets alone."""

from dataclasses import dataclass, replace

import numpy as np

from tritonlab_tools.client.calls import Reply
from tritonlab_tools.probe import advice
from tritonlab_tools.probe.alone import check_outputs_match_config
from tritonlab_tools.probe.leaks import check_for_leak, source_of_leak
from tritonlab_tools.probe.odd_input import Odd
from tritonlab_tools.probe.report import brief
from tritonlab_tools.probe.tally import Tally
from tritonlab_tools.probe.target import LATE
from tritonlab_tools.probe.trial import REPEATS, Trial
from tritonlab_tools.samples.tensors import Sample

MOST_TRIED = 3
Crowd = list[list[int]]  # requests, each as the numbers of the samples that are its rows


@dataclass(frozen=True)
class WrongRow:
    sent: list[Sample]  # all that was in flight
    place: int  # of its request in the crowd
    number: int  # of its sample
    reply: Reply
    leaks: bool


def check_crowd(trial: Trial, name: str, crowd: Crowd, bad: Odd | None = None) -> dict[str, Tally]:
    """Fail the check `name` unless all get their own answers. Returns what each model ran.

    A copy of `bad` follows each request but the last, or else the only one.
    """
    with trial.target.counting() as tallies:
        wrong = _worst_row(trial, crowd, bad)
    if wrong:
        _note_fault(trial, name, crowd, bad, wrong)
    return tallies


def _note_fault(trial: Trial, name: str, crowd: Crowd, bad: Odd | None, wrong: WrongRow) -> None:
    # The fewer the requests that show a fault, the easier it is to understand.
    for part in _parts(crowd, wrong.place) if wrong.reply.status != LATE else []:
        again = _worst_row(trial, part, bad)
        if again and (again.leaks or not wrong.leaks):
            wrong = again
            break
    leaks = check_for_leak(trial, wrong.number, wrong.reply, wrong.sent)
    if not leaks and _varies_after_all(trial, wrong):
        return
    sample, alone = trial.samples[wrong.number], trial.alone[wrong.number]
    detail = f"Sent  {brief(sample)}\nAlone {brief(alone)}\nNow   {brief(wrong.reply)}"
    gap = trial.ruler.distance(wrong.reply, alone)
    if bad:
        fix = advice.on_bad_input(trial.target, wrong.reply.message)
        if wrong.reply.status == "OK":
            fix = "It changed that answer. Look at padding, and at anything computed across rows."
        detail += f"\nIt was sent together with {bad.what}.\n{fix}"
    elif gap < 0.001:
        detail += f"\nThey differ by {gap:.1g}, which looks like rounding: give a tolerance."
    elif gap < 0.1 and trial.ruler.usual_sizes:
        detail += f"\nThey differ by {gap:.1g}. If it computes in 8 or 16 bits, give a tolerance."
    trial.note(name, "FAILED", detail, wrong.sent)


def _worst_row(trial: Trial, crowd: Crowd, bad: Odd | None) -> WrongRow | None:
    """Send them. Returns the first row that holds a leak, or else the first that is wrong."""
    requests = [_joined([trial.samples[number] for number in rows]) for rows in crowd]
    sent: list[Sample] = []
    places = []
    for place, request in enumerate(requests):
        places.append(len(sent))
        sent.append(request)
        if bad and place < max(len(requests) - 1, 1):
            sent.append(bad.request)
    every_reply = trial.target.send(sent, patient=bad is not None)
    replies = [every_reply[place] for place in places]
    found = []
    for place, (rows, reply) in enumerate(zip(crowd, replies, strict=True)):
        if "queue size" in reply.message or "timeout expired" in reply.message:
            continue  # the config's own limit on the queue
        if reply.status == "OK" and len(crowd) == 1:
            check_outputs_match_config(trial, requests[place], reply)
        for at, number in enumerate(rows):
            row = _row(reply, at) if len(rows) > 1 else reply
            changed = not trial.failed(REPEATS) and trial.differs(row, trial.alone[number])
            leaks = source_of_leak(trial, number, row) is not None
            if row.status != "OK" or changed or leaks:
                found.append(WrongRow(sent, place, number, row, leaks))
    return max(found, key=lambda wrong: wrong.leaks, default=None)


def _parts(crowd: Crowd, place: int) -> list[Crowd]:
    """Smaller crowds that keep the request at `place`."""
    before, kept, after = crowd[:place], crowd[place], crowd[place + 1 :]
    parts = [[kept], *([other, kept] for other in before[::-1][:MOST_TRIED])]
    parts += [[kept, other] for other in after[:MOST_TRIED]]
    parts += [[*before[-2:], kept]]  # with no queue delay, the first runs by itself
    return [part for part in parts if len(part) < len(crowd)]


def _varies_after_all(trial: Trial, wrong: WrongRow) -> bool:
    """A model that varies only now and then can have passed the check of its repeats."""
    for _ in range(3 if wrong.reply.status == "OK" and not trial.failed(REPEATS) else 0):
        (later,) = trial.target.send([trial.samples[wrong.number]])
        if trial.differs(later, trial.alone[wrong.number]):
            trial.note_variation(wrong.number, trial.alone[wrong.number], later)
            return True
    return False


def _joined(rows: list[Sample]) -> Sample:
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def _row(reply: Reply, at: int) -> Reply:
    return replace(reply, outputs={name: rows[at : at + 1] for name, rows in reply.outputs.items()})
