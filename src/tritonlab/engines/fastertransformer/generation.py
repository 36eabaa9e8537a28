"""Give transformers' generate() FT's settings, which can differ from row to row."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from transformers import (
    LogitsProcessorList,
    RepetitionPenaltyLogitsProcessor,
    StoppingCriteriaList,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

from tritonlab.engines.fastertransformer.rows import Row

ROWS_PER_CALL = 32  # bounds the memory, whatever max_batch_size allows


@dataclass
class Beam:
    tokens: list[int] = field(default_factory=list)  # the new ones, with the end token if it came
    log_probs: list[float] = field(default_factory=list)
    cum_log_prob: float = 0.0


@torch.inference_mode()  # type: ignore[untyped-decorator]
def generate(model: Any, rows: list[Row]) -> list[list[Beam]]:
    """Each row's beams, best first."""
    results = {i: _search(model, row) for i, row in enumerate(rows) if row.beam_width > 1}
    for group in _groups(model, rows):
        beams = _sample(model, [rows[i] for i in group])
        results |= {i: [beam] for i, beam in zip(group, beams, strict=True)}
    return [results[i] for i in range(len(rows))]


def _groups(model: Any, rows: list[Row]) -> Iterator[list[int]]:
    """The rows that are sampled, in groups of like length that fit the model's positions."""
    positions = getattr(model.config, "n_positions", float("inf"))
    group: list[int] = []
    for i in sorted(range(len(rows)), key=lambda i: len(rows[i].prompt)):
        if rows[i].beam_width == 1:
            steps = max(rows[member].max_new_tokens for member in [*group, i])
            if len(group) == ROWS_PER_CALL or len(rows[i].prompt) + steps > positions:
                yield group
                group = []
            group.append(i)
    if group:
        yield group


def _sample(model: Any, rows: list[Row]) -> list[Beam]:
    samplers = [_Sampler(model, row) for row in rows]

    def choose(_: Any, scores: Any) -> Any:
        # generate() has one set of settings and one seed. So each row picks for itself, and
        # leaves generate() no other choice.
        chosen = [sampler.pick(row[None]) for sampler, row in zip(samplers, scores, strict=True)]
        return torch.full_like(scores, -torch.inf).scatter(1, torch.tensor(chosen)[:, None], 0)

    def finished(*_: Any, **__: Any) -> Any:
        return torch.tensor([sampler.finished for sampler in samplers])

    model.generate(
        **_inputs(model, rows),
        max_new_tokens=max(row.max_new_tokens for row in rows),
        logits_processor=LogitsProcessorList([choose]),
        stopping_criteria=StoppingCriteriaList([finished]),
    )
    return [sampler.beam for sampler in samplers]


class _Sampler:
    def __init__(self, model: Any, row: Row) -> None:
        self.row, self.beam, self.finished = row, Beam(), False
        self.context = _context(model, row)
        # PyTorch would ignore the upper half of a 64-bit seed, so mix that in.
        (seed,) = np.random.SeedSequence(row.seed).generate_state(1)
        self.random = torch.Generator().manual_seed(int(seed))

    def pick(self, scores: Any) -> int:
        row, beam = self.row, self.beam
        if self.finished:
            return row.end_id
        log_probs = _log_probs(row, self.context + beam.tokens, scores)
        if row.top_k == 1 or not (row.top_k or row.top_p):
            token, within_top_k = int(log_probs.argmax()), 0.0
        else:
            top = TopKLogitsWarper(row.top_k)(None, log_probs) if row.top_k else log_probs
            nucleus = TopPLogitsWarper(row.top_p)(None, top) if 0 < row.top_p < 1 else top
            token = int(torch.multinomial(nucleus.softmax(-1), 1, generator=self.random))
            within_top_k = float(top.log_softmax(-1)[0, token])
        beam.tokens.append(token)
        # As in FT: each step's figure is among the top k alone, and the sum is among all tokens.
        beam.log_probs.append(within_top_k)
        beam.cum_log_prob += float(log_probs[0, token])
        self.finished = (
            token == row.end_id
            or len(beam.tokens) == row.max_new_tokens
            or _is_stopped(row, self.context + beam.tokens)
        )
        return token


def _search(model: Any, row: Row) -> list[Beam]:
    def adjust(histories: Any, scores: Any) -> Any:
        beams = zip(histories.tolist(), scores, strict=True)
        return torch.cat([_log_probs(row, history, each[None]) for history, each in beams])

    def stopped(histories: Any, *_: Any, **__: Any) -> Any:
        return torch.tensor([_is_stopped(row, history) for history in histories.tolist()])

    found = model.generate(
        **_inputs(model, [row]),
        max_new_tokens=row.max_new_tokens,
        num_beams=row.beam_width,
        num_return_sequences=row.beam_width,
        length_penalty=row.len_penalty,
        eos_token_id=row.end_id,
        pad_token_id=row.end_id,
        logits_processor=LogitsProcessorList([adjust]),
        stopping_criteria=StoppingCriteriaList([stopped]),
        return_dict_in_generate=True,
        output_scores=True,
    )
    beams = []
    new_tokens = found.sequences[:, len(_context(model, row)) :].tolist()
    for tokens, parents in zip(new_tokens, found.beam_indices.tolist(), strict=True):
        steps = [
            float(scores[parent, token])
            for scores, parent, token in zip(found.scores, parents, tokens, strict=False)
            if parent >= 0  # -1 once the beam has ended
        ]
        beams.append(Beam(tokens[: len(steps)], steps, sum(steps)))
    return beams


def _log_probs(row: Row, history: list[int], scores: Any) -> Any:
    """One row's scores for its next token, after its temperature, penalty and bad words."""
    scores = scores.nan_to_num(0, 1e4, -1e4) / max(row.temperature, 1e-6)  # damaged weights: NaN
    if row.repetition_penalty != 1:
        penalise = RepetitionPenaltyLogitsProcessor(row.repetition_penalty)
        scores = penalise(torch.tensor([history]), scores)
    for *beginning, last in row.bad_words:
        if _ends_with(history, beginning):
            scores[0, last] = torch.finfo(scores.dtype).min
    return scores.log_softmax(-1)


def _is_stopped(row: Row, history: list[int]) -> bool:
    return any(_ends_with(history, word) for word in row.stop_words)


def _ends_with(tokens: list[int], ending: list[int]) -> bool:
    return not ending or tokens[-len(ending) :] == ending


def _context(model: Any, row: Row) -> list[int]:
    """The tokens that the decoder has before it writes any."""
    return [row.start_id] if model.config.is_encoder_decoder else row.prompt


def _inputs(model: Any, rows: list[Row]) -> dict[str, Any]:
    is_t5 = model.config.is_encoder_decoder

    def padded(sequences: list[list[int]]) -> Any:
        # FT wants a GPT's prompts padded on the right, and transformers on the left.
        tensors = [torch.tensor(sequence) for sequence in sequences]
        side = "right" if is_t5 else "left"
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_side=side)

    inputs = {
        "input_ids": padded([row.prompt for row in rows]),
        "attention_mask": padded([[1] * len(row.prompt) for row in rows]),
    }
    if is_t5:
        inputs["decoder_start_token_id"] = [row.start_id for row in rows]
    return inputs
