"""The checks that need a batch. Each passes only if the server's statistics show one."""

from itertools import cycle, islice

from tritonlab_tools.probe import advice
from tritonlab_tools.probe.axes import variable_axes
from tritonlab_tools.probe.crowds import Crowd, check_crowd
from tritonlab_tools.probe.samples import batch_mates, batch_shapes, shapes
from tritonlab_tools.probe.tally import Tally
from tritonlab_tools.probe.trial import BATCHED, CACHED, FORMS, MIXED, Trial

CROWD, LEAST_MEAN_BATCH, LONG_DELAY_MICROSECONDS = 8, 1.25, 5000
ROW_COUNTS = (2, 1, 3, 1, 2)


def check_batched_equals_single(trial: Trial) -> None:
    target, everyone = trial.target, list(range(len(trial.samples)))
    best = _send_crowds(trial, everyone)
    _check_batches_form(trial, best)
    _add_a_twin(trial)
    mates = _most_mates(trial)
    if 1 < len(mates) < len(trial.samples):
        again = _send_crowds(trial, mates)
        best = {name: max(best[name], again[name], key=_merit) for name in target.batchers}
    shared = trial.seen_batching = [name for name in target.batchers if best[name].shared]
    detail = ""
    if target.name not in shared:
        missed = ", ".join(name for name in target.batchers if name not in shared)
        detail = f"Batches ran in {', '.join(shared)}" + (f", not in {missed}." if missed else ".")
    no_batch = "" if shared else trial.why_no_batch()
    trial.conclude(BATCHED, no_batch or trial.why_not_compared(), detail)


def check_mixed_row_counts(trial: Trial) -> None:
    """Code that takes each request for one row hands out the wrong rows here."""
    target = trial.target
    if target.streams or target.max_rows < 2:
        why = "It streams." if target.streams else "A request can have only one row."
        trial.conclude(MIXED, why)
        return
    everyone, mates, shared = list(range(len(trial.samples))), _most_mates(trial), False
    tries = [(everyone, 1), *((mates, repeats) for repeats in (1, 4, 4) if len(mates) > 1)]
    for numbers, repeats in tries:
        crowd = _mixed_crowd(trial, numbers)
        tallies = check_crowd(trial, MIXED, crowd * repeats)
        shared = any(tallies[name].shared for name in target.batchers)
        if shared or trial.failed(MIXED) or not trial.can_show_batches:
            break
    check_crowd(trial, MIXED, [max(crowd, key=len)])
    if target.batchers:
        untested, detail = "" if shared else trial.why_no_batch(), ""
    else:
        untested = CACHED if trial.cached else ""
        detail = "Only within one request: with no dynamic batcher, no two share a batch."
    trial.conclude(MIXED, untested or trial.why_not_compared(), detail)


def _send_crowds(trial: Trial, numbers: list[int]) -> dict[str, Tally]:
    """For each model with a batcher, the tally of the crowd that it batched best."""
    best = dict.fromkeys(trial.target.batchers, Tally())
    for first, size in enumerate([CROWD, CROWD, 4 * CROWD, 4 * CROWD]):
        if size > CROWD and (not trial.can_show_batches or all(map(_batches_well, best.values()))):
            break  # the large crowds are only for a batcher that formed no batch
        crowd = [[number] for number in islice(cycle(numbers), first, first + size)]
        tallies = check_crowd(trial, BATCHED, crowd)
        best = {name: max(best[name], tallies[name], key=_merit) for name in best}
    return best


def _merit(tally: Tally) -> tuple[bool, float]:
    return tally.shared, tally.mean_batch


def _batches_well(tally: Tally) -> bool:
    return tally.shared and tally.mean_batch >= LEAST_MEAN_BATCH


def _check_batches_form(trial: Trial, best: dict[str, Tally]) -> None:
    target = trial.target
    seen = {
        name: f"{name}: " * (name != target.name) + f"{tally.mean_batch:.1f} rows in an execution."
        for name, tally in best.items()
    }
    poor = [name for name, tally in best.items() if not _batches_well(tally)]
    if not best or (poor and not trial.can_show_batches):
        trial.conclude(FORMS, trial.why_no_batch())
        return
    for name in poor:
        config = target.models[name]
        if name != target.name:  # the steps before it set its pace, and its shapes
            rigid = [t.name for t in config.input if -1 in t.dims and not t.allow_ragged_batch]
            fix = f"check that the shape of {rigid[0]} does not vary" if rigid else "speed them up"
            detail = (
                f"{seen[name]} The steps before it feed it. Give it a longer queue delay, or {fix}."
            )
            trial.note(FORMS, "warning", detail)
        elif uneven := _uneven_inputs(trial):
            # With no code to change, the cure lies with the callers.
            detail = f"{seen[name]} {advice.on_shapes(config, uneven[0])}"
            trial.note(FORMS, "FAILED" if advice.has_code(config) else "warning", detail)
        elif config.dynamic_batching.max_queue_delay_microseconds >= LONG_DELAY_MICROSECONDS:
            trial.note(FORMS, "FAILED", f"{seen[name]} Concurrent requests did not share a batch.")
        else:
            trial.note(
                FORMS,
                "warning",
                f"{seen[name]} It is faster than the probe. Add a queue delay of 10 ms.",
            )
    trial.conclude(FORMS, "", "\n".join(seen.values()))


def _uneven_inputs(trial: Trial) -> list[str]:
    every = [batch_shapes(sample, trial.target.config) for sample in trial.samples]
    names = dict.fromkeys(name for each in every for name in each)
    return [name for name in names if len({each.get(name) for each in every}) > 1]


def _add_a_twin(trial: Trial) -> None:
    """If no two samples fit in one batch, cut one to the lengths of another."""
    if trial.target.max_rows < 2 or len(_most_mates(trial)) > 1:
        return
    *_, other, twin = sorted(trial.samples, key=lambda each: sum(a.size for a in each.values()))
    if other.keys() != twin.keys():
        return
    for axis in variable_axes([twin, *trial.samples], trial.target.config):
        twin = axis.resized(twin, axis.length(other))
    (reply,) = trial.target.send([twin])
    if reply.status == "OK":
        trial.samples.append(twin)
        trial.alone.append(reply)


def _most_mates(trial: Trial) -> list[int]:
    """The largest set of samples that fit in one batch."""
    numbers = range(len(trial.samples))
    return max((batch_mates(trial.samples, n, trial.target.config) for n in numbers), key=len)


def _mixed_crowd(trial: Trial, numbers: list[int]) -> Crowd:
    crowd, first = [], 0
    for count in ROW_COUNTS:
        turned = numbers[first:] + numbers[:first]
        # The rows of one request have one shape, even where a batch may be ragged.
        alike = [n for n in turned if shapes(trial.samples[n]) == shapes(trial.samples[turned[0]])]
        crowd.append(list(islice(cycle(alike), min(count, trial.target.max_rows))))
        first = (first + count) % len(numbers)
    return crowd
