"""Choose a job's next token from the model's scores."""

import random
from typing import Any

import numpy as np

from tritonlab.engines.tensorrt_llm.jobs import Job


def choose(job: Job, logits: Any) -> int:
    scores = _penalised(job, logits.astype(np.float64))
    if job.temperature == 0 or job.top_k == 1 or (job.top_k == 0 and job.top_p == 0):
        return int(scores.argmax())
    best = np.argsort(-scores)[: job.top_k or None]
    totals = np.exp((scores[best] - scores[best[0]]) / job.temperature).cumsum()
    kept = np.searchsorted(totals, (job.top_p or 1) * totals[-1])
    # The draw depends on the seed and the place alone, so no neighbour can change it.
    draw = random.Random(f"{job.seed} {len(job.written)}").random()
    return int(best[np.searchsorted(totals, draw * totals[kept])])


def _penalised(job: Job, scores: Any) -> Any:
    tokens = job.prompt + job.written
    seen, counts = np.unique(tokens, return_counts=True)
    penalty = job.repetition_penalty
    scores[seen] *= np.where(scores[seen] < 0, penalty, 1 / penalty)
    scores[seen] -= job.presence_penalty + counts * job.frequency_penalty
    for *start, last in job.bad_words:
        if not start or tokens[-len(start) :] == start:
            scores[last] = -np.inf
    if job.end_id >= 0 and len(job.written) < job.min_new_tokens:
        scores[job.end_id] = -np.inf
    return scores
