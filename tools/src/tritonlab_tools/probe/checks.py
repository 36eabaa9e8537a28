"""The probe's checks. Each compares replies with what the same request gets alone."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from tritonlab_tools.client.calls import Reply
from tritonlab_tools.probe import samples as made
from tritonlab_tools.probe.comparison import TELLING, distance, flat, row, texts_of
from tritonlab_tools.probe.report import Check, Report, brief, script
from tritonlab_tools.probe.samples import Sample
from tritonlab_tools.probe.target import Target
from tritonlab_tools.repository import fits

ANSWERS, MATCHES, REPEATS = "the samples are answered", "outputs match the config", "answers repeat"
BATCHED, MIXED = "batched equals single", "mixed row counts"
PRIVATE, BAD = "no answer from another caller", "a bad neighbour fails alone"
EMPTY, FORMS = "empty input is answered", "batches form"
ORDER = [ANSWERS, MATCHES, REPEATS, BATCHED, MIXED, PRIVATE, BAD, EMPTY, FORMS]

LATE = "DEADLINE_EXCEEDED"
CROWD, ROUNDS, MOST_TRIED, LEAST_MEAN_BATCH = 8, 2, 3, 1.25
Rows = tuple[int, ...]  # a request, as the numbers of the samples that are its rows


class Probe:
    def __init__(self, target: Target, samples: list[Sample], tolerance: float) -> None:
        self.target, self.samples, self.tolerance = target, samples, tolerance
        self.alone: list[Reply] = []
        self.varies = False  # by itself, beyond the tolerance
        self.checks: dict[str, Check] = {}

    def run(self) -> Report:
        if self.check_alone():
            self.check_batches()
            self.check_mixed_rows()
            self.check_bad_neighbours()
            self.check_empty()  # last, as it may leave the model stuck
            self.checks.setdefault(PRIVATE, Check(PRIVATE, "passed"))
        return Report(self.target.name, [self.checks[n] for n in ORDER if n in self.checks])

    def fail(self, name: str, detail: str, *steps: Sequence[Sample]) -> None:
        if name not in self.checks or self.checks[name].status != "FAILED":
            shown = script(self.target, *steps) if steps else ""
            self.checks[name] = Check(name, "FAILED", detail, shown)

    def settle(self, name: str, detail: str = "") -> None:
        if self.varies and name in (BATCHED, MIXED):
            self.checks.setdefault(name, Check(name, "skipped", "Its answers vary anyway."))
        self.checks.setdefault(name, Check(name, "passed", detail))

    def request(self, rows: Rows) -> Sample:
        return made.stacked([self.samples[n] for n in rows]) if rows[1:] else self.samples[rows[0]]

    def differs(self, one: Reply, other: Reply) -> bool:
        return distance(one, other) > self.tolerance

    def check_alone(self) -> bool:
        """Each sample three times. The last two follow the same request, so they show chance."""
        runs: list[list[Reply]] = []
        for sample in self.samples:
            runs.append([])
            for _ in range(3 if runs[1:] else 4):  # the very first follows who knows what
                runs[-1] += self.target.send([sample], learn=True)
                if (reply := runs[-1][-1]).status != "OK":
                    self.fail(ANSWERS, f"Sent {brief(sample)}\nGot  {brief(reply)}", [sample])
                    return False
            del runs[-1][:-3]
            self.check_outputs(sample, runs[-1][0])
        self.settle(ANSWERS)
        self.alone = [last for _, _, last in runs]
        odd = [
            (n, one, other) for n, (_, one, other) in enumerate(runs) if self.differs(one, other)
        ]
        for number, (first, second, _) in enumerate(runs):
            steps = [self.samples[max(number - 1, 0)]], [self.samples[number]]
            leaks = any(self.note_leak(number, reply, *steps) for reply in runs[number])
            if leaks or odd or not self.differs(first, second):
                continue
            again = [self.target.send(step)[0] for step in steps][1]
            if number and not self.differs(again, first):
                detail = f"The answer to {brief(steps[1][0])} depends on the request before."
                self.fail(PRIVATE, detail, *steps, steps[1])
            else:
                odd.append((number, first, second))
        if odd:
            self.note_variation(*odd[0])
        self.settle(REPEATS)
        return True

    def note_variation(self, number: int, one: Reply, other: Reply) -> None:
        self.varies, sample = True, self.samples[number]
        why = "It remembers earlier requests."
        if PRIVATE not in self.checks:
            why = (
                "Nothing of another caller's is in them, so the model is not deterministic. Fix "
                f"its seed, or give a tolerance: these differ by {distance(one, other):.2g}."
            )
        detail = (
            f"Sent {brief(sample)}, by itself.\nOnce: {brief(one)}\nThen: {brief(other)}\n{why}"
        )
        self.fail(REPEATS, detail, [sample], [sample])

    def check_outputs(self, request: Sample, reply: Reply) -> None:
        target, missing = self.target, []
        for tensor in target.config.output:
            if tensor.name not in reply.outputs:
                missing.append(tensor.name)
                continue
            wanted = [target.rows(request)] * bool(target.max_rows) + list(tensor.dims)
            # A stream's responses may leave out the axis for the rows, as TensorRT-LLM's do.
            allowed = [wanted, list(tensor.dims)] if target.streams else [wanted]
            value, kind = reply.outputs[tensor.name], reply.datatypes[tensor.name]
            for shape in (list(np.shape(each)) for each in (value if target.streams else [value])):
                right = 0 in shape or any(fits(shape, each) for each in allowed)
                if not right or kind != made.wire_type(tensor):
                    said = f"{tensor.name} is {kind} {shape}, and should be "
                    self.fail(MATCHES, f"{said}{made.wire_type(tensor)} {wanted}.", [request])
        if missing and not reply.outputs:
            self.fail(MATCHES, f"No output came. The config has {', '.join(missing)}.", [request])
        elif missing:
            detail = f"Declared, but not sent: {', '.join(missing)}."
            self.checks.setdefault(MATCHES, Check(MATCHES, "warning", detail))
        self.settle(MATCHES)

    def source_of_leak(self, number: int, reply: Reply) -> int | None:
        """The other sample whose text, or whose very answer, is in this reply."""
        own, said = texts_of(self.samples[number]), texts_of(reply)
        changed = self.differs(reply, self.alone[number])
        steady = not self.varies and self.tolerance < 1
        for other, sample in enumerate(self.samples):
            theirs = self.alone[other]
            if other == number or not distance(theirs, self.alone[number]):
                continue
            marks = [text for text in texts_of(sample) if not any(text in each for each in own)]
            usual = texts_of(self.alone[number])
            # In every answer, a text is a leak only if it is too long to be the model's own.
            if any(
                len(m) >= TELLING and m in s and (changed or len(m) > 20)
                for m in marks
                for s in said
            ):
                return other
            answers = [a for a in texts_of(theirs) if not any(a in each for each in (*usual, *own))]
            if changed and any(
                len(a) >= TELLING and a in s and a != s for a in answers for s in said
            ):
                return other
            values = list(flat(list(theirs.outputs.values())))
            telling = len(str(values)) > TELLING + 4 or not self.tolerance
            if changed and steady and telling and not distance(reply, theirs):
                return other
        return None

    def note_leak(self, number: int, reply: Reply, *steps: Sequence[Sample]) -> bool:
        other = self.source_of_leak(number, reply) if reply.status == "OK" else None
        if other is not None:
            detail = (
                f"Sent {brief(self.samples[number])}\nGot  {brief(reply)}\n"
                f"That is from another request: {brief(self.samples[other])}"
            )
            self.fail(PRIVATE, detail, *steps)
        return other is not None

    def wrong(
        self, crowd: Sequence[Rows], bad: Sample | None = None
    ) -> list[tuple[int, int, Reply]]:
        """Send them at once, `bad` second. For each wrong row: its request, sample and reply."""
        requests = [self.request(rows) for rows in crowd]
        replies = self.target.send([*requests[:1], *([bad] if bad else []), *requests[1:]])
        del replies[1 : 1 + bool(bad)]
        found = []
        for place, (rows, reply) in enumerate(zip(crowd, replies, strict=True)):
            if "queue size" in reply.message or "timeout expired" in reply.message:
                continue  # the config's own limit on the queue
            if reply.status == "OK" and len(crowd) == 1:
                self.check_outputs(requests[place], reply)
            for at, number in enumerate(rows):
                mine = row(reply, at) if rows[1:] else reply
                changed = not self.varies and self.differs(mine, self.alone[number])
                if mine.status != "OK" or changed or self.source_of_leak(number, mine) is not None:
                    found.append((place, number, mine))
        return found

    def compare(self, name: str, crowd: Sequence[Rows], bad: Sample | None = None) -> bool:
        """Whether all got their own answers. If not, reports the fewest requests that show it."""
        if not (found := self.wrong(crowd, bad)):
            return True
        leaks = [each for each in found if self.source_of_leak(*each[1:]) is not None]
        place, number, reply = (leaks or found)[0]
        for smaller in self.parts_of(crowd, place) if reply.status != LATE else ():
            again = self.wrong(smaller, bad)
            again = [e for e in again if not leaks or self.source_of_leak(*e[1:]) is not None]
            if again:
                crowd, (place, number, reply) = smaller, again[0]
                break
        requests = [self.request(rows) for rows in crowd]
        requests[1:1] = [bad] if bad else []
        sample = self.samples[number]
        if not self.note_leak(number, reply, requests) and reply.status == "OK" and not self.varies:
            for later in (self.target.send([sample])[0] for _ in range(3)):
                if self.differs(later, self.alone[number]):  # by chance after all, and rarely
                    self.note_variation(number, self.alone[number], later)
                    return True
        detail = f"Sent  {brief(sample)}\nAlone {brief(self.alone[number])}\nNow   {brief(reply)}"
        if bad:
            detail += f"\nIts neighbour was {brief(bad)}"
        elif (gap := distance(reply, self.alone[number])) < 0.001:
            detail += f"\nThey differ by {gap:.1g}, which looks like rounding: give a tolerance."
        self.fail(name, detail, requests)
        return False

    def parts_of(self, crowd: Sequence[Rows], place: int) -> Iterator[list[Rows]]:
        before, after = list(crowd[:place]), list(crowd[place + 1 :])
        parts = [[crowd[place]], *([other, crowd[place]] for other in before[::-1][:MOST_TRIED])]
        parts += [[crowd[place], other] for other in after[:MOST_TRIED]]
        parts += [[*before[-2:], crowd[place]]]  # with no queue delay, the first runs by itself
        return (part for part in parts if len(part) < len(crowd))

    def singles(self, start: int, count: int = CROWD) -> list[Rows]:
        return [(n,) for n in islice(cycle(range(len(self.samples))), start, start + count)]

    def check_batches(self) -> None:
        config, mean = self.target.config, 0.0
        batches = config.HasField("dynamic_batching") and config.max_batch_size > 1
        for start in range(ROUNDS + 2 * batches):
            if start < ROUNDS or mean < LEAST_MEAN_BATCH:  # if none formed, try a larger crowd
                before = self.target.counts()
                self.compare(BATCHED, self.singles(start, CROWD if start < ROUNDS else 4 * CROWD))
                rows, executions = np.subtract(self.target.counts(), before)
                mean = max(mean, rows / max(executions, 1))
        self.settle(BATCHED)
        shapes = [made.shapes(sample) for sample in self.samples]
        rigid = [t.name for t in config.input if not t.allow_ragged_batch]
        uneven = [name for name in rigid if len({each.get(name) for each in shapes}) > 1]
        detail = f"{mean:.1f} rows in an execution."
        if not batches:
            self.checks[FORMS] = Check(FORMS, "skipped", "The config has no dynamic batching.")
        elif config.response_cache.enable:
            detail = "The response cache answers repeats, and so hides faults. Probe without it."
            self.checks[FORMS] = Check(FORMS, "warning", detail)
        elif mean >= LEAST_MEAN_BATCH:
            self.settle(FORMS, detail)
        elif uneven:
            self.fail(FORMS, f"{detail} The shape of {uneven[0]} varies: see allow_ragged_batch.")
        elif config.dynamic_batching.max_queue_delay_microseconds >= 5000:
            self.fail(FORMS, f"{detail} Requests that were sent at once did not meet.")
        else:
            detail += " It outran the probe, so no batch was tested. Add a queue delay of 10 ms."
            self.checks[FORMS] = Check(FORMS, "warning", detail)

    def check_mixed_rows(self) -> None:
        if self.target.max_rows < 2 or self.target.streams:
            why = "It streams." if self.target.streams else "A request can have only one row."
            self.checks[MIXED] = Check(MIXED, "skipped", why)
            return
        shapes = [made.shapes(sample) for sample in self.samples]
        crowd, start = [], 0
        for count in (2, 1, 3, 1, 2):
            first, start = start % len(shapes), start + count
            alike = [n for n, each in enumerate(shapes) if each == shapes[first]]
            at = alike.index(first)
            crowd.append(tuple(islice(cycle(alike), at, at + min(count, self.target.max_rows))))
        self.compare(MIXED, crowd)
        self.compare(MIXED, crowd[2:3])
        self.settle(MIXED)

    def check_bad_neighbours(self) -> None:
        tried = list(islice(made.spoilt(self.samples[0]), MOST_TRIED))
        if not tried:
            self.checks[BAD] = Check(BAD, "skipped", "There is no input to spoil.")
        refused = 0
        for bad in tried:
            (reply,) = self.target.send([bad])
            refused += reply.status != "OK"
            if reply.status == LATE:
                self.fail(BAD, f"{brief(bad)} got no answer in time.", [bad])
            elif BATCHED in self.checks and self.checks[BATCHED].status == "FAILED":
                why = "Good neighbours already disturb each other."
                self.checks.setdefault(BAD, Check(BAD, "skipped", why))
            else:
                self.compare(BAD, [(0,), *self.singles(0, 3)], bad)
        self.settle(BAD, "" if refused else "It refused none of the odd values that were sent.")

    def check_empty(self) -> None:
        tried = list(islice(made.emptied(self.samples[0], self.target), MOST_TRIED))
        if not tried:
            self.checks[EMPTY] = Check(EMPTY, "skipped", "No input can be empty.")
        for empty in tried:
            (reply,) = self.target.send([empty])
            if reply.status == LATE:
                self.fail(EMPTY, f"{brief(empty)} got no answer in time.", [empty])
                return
            if reply.status == "INTERNAL":
                detail = f"{brief(empty)} got {brief(reply)}\nAnswer it, or say INVALID_ARG."
                self.checks.setdefault(EMPTY, Check(EMPTY, "warning", detail))
            if (after := self.target.send(self.samples[:1])[0]).status != "OK":
                detail = f"After {brief(empty)}, a good request got {brief(after)}"
                self.fail(EMPTY, detail, [empty], self.samples[:1])
                return
        self.settle(EMPTY)
