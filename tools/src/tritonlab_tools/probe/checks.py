"""The order of the probe's checks, and those that send several requests at once."""

from itertools import cycle, islice

from tritonlab_tools.probe import alone
from tritonlab_tools.probe.crowds import Crowd, check_crowd
from tritonlab_tools.probe.report import Check, Report, brief
from tritonlab_tools.probe.samples import MOST_TRIED, shapes, spoilt
from tritonlab_tools.probe.target import LATE
from tritonlab_tools.probe.trial import BAD, BATCHED, FORMS, MIXED, ORDER, REPEATS, Trial

CROWD, LEAST_MEAN_BATCH = 8, 1.25


def run_checks(trial: Trial) -> Report:
    """A check passes unless it notes another verdict."""
    runs = alone.check_samples_are_answered(trial)
    if runs:
        trial.alone = [replies[-1] for replies in runs]
        alone.check_answers_repeat(trial, runs)
        mean_batch = check_batched_equals_single(trial)
        check_batches_form(trial, mean_batch)
        check_mixed_row_counts(trial)
        check_bad_neighbour_fails_alone(trial)
        alone.check_empty_input_is_answered(trial)  # last, as it may leave the model stuck
    names = [name for name in ORDER if runs or name in trial.verdicts]
    return Report(trial.target.name, [trial.verdicts.get(n, Check(n, "passed")) for n in names])


def check_batched_equals_single(trial: Trial) -> float:
    """Returns the rows in an execution: their mean, in the crowd that batched best."""
    mean_batch = 0.0
    for first, size in enumerate([CROWD, CROWD, 4 * CROWD, 4 * CROWD]):
        if size > CROWD and (mean_batch >= LEAST_MEAN_BATCH or not trial.target.batches):
            break  # the large crowds are only for a batcher that formed no batch
        rows_before, executions_before = trial.target.counts()
        check_crowd(trial, BATCHED, _singles(trial, first, size))
        rows, executions = trial.target.counts()
        mean_batch = max(mean_batch, (rows - rows_before) / max(executions - executions_before, 1))
    if trial.failed(REPEATS):
        trial.note(BATCHED, "skipped", "Its answers vary anyway.")
    return mean_batch


def check_batches_form(trial: Trial, mean_batch: float) -> None:
    config, seen = trial.target.config, f"{mean_batch:.1f} rows in an execution."
    rigid = [tensor.name for tensor in config.input if not tensor.allow_ragged_batch]
    uneven = [name for name in rigid if len({shapes(s).get(name) for s in trial.samples}) > 1]
    if not trial.target.batches:
        trial.note(FORMS, "skipped", "The config has no dynamic batching.")
    elif config.response_cache.enable:
        detail = "The response cache answers repeats, and so hides faults. Probe without it."
        trial.note(FORMS, "warning", detail)
    elif mean_batch >= LEAST_MEAN_BATCH:
        trial.note(FORMS, "passed", seen)
    elif uneven:
        detail = f"{seen} The shape of {uneven[0]} varies: see allow_ragged_batch."
        trial.note(FORMS, "FAILED", detail)
    elif config.dynamic_batching.max_queue_delay_microseconds >= 5000:
        trial.note(FORMS, "FAILED", f"{seen} Requests that were sent at once did not meet.")
    else:
        detail = f"{seen} It outran the probe, so no batch was tested. Add a queue delay of 10 ms."
        trial.note(FORMS, "warning", detail)


def check_mixed_row_counts(trial: Trial) -> None:
    """Code that takes each request for one row hands out the wrong rows here."""
    if trial.target.streams or trial.target.max_rows < 2:
        why = "It streams." if trial.target.streams else "A request can have only one row."
        trial.note(MIXED, "skipped", why)
        return
    crowd, first = [], 0
    for count in (2, 1, 3, 1, 2):
        crowd.append(_rows_alike(trial, first, min(count, trial.target.max_rows)))
        first = (first + count) % len(trial.samples)
    check_crowd(trial, MIXED, crowd)
    check_crowd(trial, MIXED, [crowd[2]])  # the longest, by itself
    if trial.failed(REPEATS):
        trial.note(MIXED, "skipped", "Its answers vary anyway.")


def check_bad_neighbour_fails_alone(trial: Trial) -> None:
    """The bad request may get an error. Those that share its batch must not."""
    tried, refused = list(islice(spoilt(trial.samples[0]), MOST_TRIED)), False
    if not tried:
        trial.note(BAD, "skipped", "There is no input to spoil.")
    for bad in tried:
        (reply,) = trial.target.send([bad])
        refused = refused or reply.status != "OK"
        if reply.status == LATE:
            trial.note(BAD, "FAILED", f"{brief(bad)} got no answer in time.", [bad])
        elif trial.failed(BATCHED):
            trial.note(BAD, "skipped", "Good neighbours already disturb each other.")
        else:
            check_crowd(trial, BAD, [[0], *_singles(trial, 0, 3)], bad)
    if not refused:
        trial.note(BAD, "passed", "It refused none of the odd values that were sent.")


def _singles(trial: Trial, first: int, count: int) -> Crowd:
    return [[number % len(trial.samples)] for number in range(first, first + count)]


def _rows_alike(trial: Trial, first: int, count: int) -> list[int]:
    """That sample and the next that have its shapes, as the rows of one request must."""
    numbers = [*range(first, len(trial.samples)), *range(first)]
    alike = [n for n in numbers if shapes(trial.samples[n]) == shapes(trial.samples[first])]
    return list(islice(cycle(alike), count))
