"""In-flight batching on llama.cpp: each step writes one token for every job that has a slot."""

import ctypes
import math
import os
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from jobs import Job, Sampling
from library import SamplerParams, load_library

STEP_TOKENS = 512  # long prompts are read in parts, so that the running streams keep moving


@dataclass
class Slot:
    """A job's place in the KV cache."""

    job: Job
    sampler: int
    unread: list[int]  # the tokens that the cache does not have yet
    position: int = 0


class Engine:
    def __init__(self, file: Path, slots: int, tokens_per_slot: int, threads: int) -> None:
        self.llama = llama = load_library()
        loading = llama.llama_model_default_params()
        loading.n_gpu_layers = 0
        model = llama.llama_model_load_from_file(os.fsencode(file), loading)
        if not model:
            raise ValueError(f"llama.cpp cannot read {file}. `weights` must name a GGUF file.")
        if tokens_per_slot > (most := llama.llama_model_n_ctx_train(model)):
            raise ValueError(f"tokens_per_slot is over the {most:,} that this model can read")
        running = llama.llama_context_default_params()
        running.n_seq_max, running.n_ctx = slots, slots * tokens_per_slot
        running.n_batch = running.n_ubatch = STEP_TOKENS
        running.n_threads = running.n_threads_batch = threads
        self.context = llama.llama_init_from_model(model, running)
        if not self.context:
            raise ValueError("The KV cache does not fit. Lower slots or tokens_per_slot.")
        self.vocabulary = llama.llama_model_get_vocab(model)
        tokens = range(llama.llama_vocab_n_tokens(self.vocabulary))
        self.end_tokens = {
            each for each in tokens if llama.llama_vocab_is_eog(self.vocabulary, each)
        }
        self.batch = llama.llama_batch_init(STEP_TOKENS, 0, 1)
        self.tokens_per_slot = tokens_per_slot
        self.slots: list[Slot | None] = [None] * slots
        self.waiting: deque[Job] = deque()

    def tokenize(self, text: bytes) -> list[int]:
        """Raises ValueError if they would leave no room for an answer."""
        most = self.tokens_per_slot - 1
        tokens = (ctypes.c_int32 * most)()
        count = self.llama.llama_tokenize(
            self.vocabulary, text, len(text), tokens, most, True, True
        )
        if count < 0:
            raise ValueError(
                f"the prompt has {-count:,} tokens, but the model reads at most {most:,}; send less"
            )
        return list(tokens[:count])

    def step(self) -> list[Job]:
        """One forward pass. Returns the jobs that got a token."""
        for number, slot in enumerate(self.slots):
            if slot is None and self.waiting:
                job = self.waiting.popleft()
                self.slots[number] = Slot(job, self.make_sampler(job.sampling), job.prompt)
        rows = self.fill_batch()
        if status := self.llama.llama_decode(self.context, self.batch):
            raise RuntimeError(f"llama_decode returned {status}")
        for row, slot in rows.items():
            self.write_token(slot, row)
        return [slot.job for slot in rows.values()]

    def remove(self, job: Job) -> None:
        if job in self.waiting:
            self.waiting.remove(job)
        for number, slot in enumerate(self.slots):
            if slot and slot.job is job:
                memory = self.llama.llama_get_memory(self.context)
                self.llama.llama_memory_seq_rm(memory, number, -1, -1)
                self.llama.llama_sampler_free(slot.sampler)
                self.slots[number] = None

    def fill_batch(self) -> dict[int, Slot]:
        """Returns the rows that will have scores for a next token, and whose they are."""
        taken = {number: slot for number, slot in enumerate(self.slots) if slot}
        batch, row, rows = self.batch, 0, {}
        spare = STEP_TOKENS - len(taken)  # after one token for each
        for number, slot in taken.items():
            tokens, slot.unread = slot.unread[: 1 + spare], slot.unread[1 + spare :]
            spare -= len(tokens) - 1
            for token in tokens:
                batch.token[row], batch.pos[row], batch.logits[row] = token, slot.position, False
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, number
                row, slot.position = row + 1, slot.position + 1
            if not slot.unread:
                batch.logits[row - 1] = True
                rows[row - 1] = slot
        batch.n_tokens = row
        return rows

    def write_token(self, slot: Slot, row: int) -> None:
        job = slot.job
        if not job.may_end:
            scores = self.llama.llama_get_logits_ith(self.context, row)
            for token in self.end_tokens:
                scores[token] = -math.inf
        token = self.llama.llama_sampler_sample(slot.sampler, self.context, row)
        slot.unread = [token]
        piece = ctypes.create_string_buffer(1024)
        size = self.llama.llama_token_to_piece(self.vocabulary, token, piece, len(piece), 0, False)
        room = self.tokens_per_slot - len(job.prompt)
        job.add(piece.raw[:size], is_end=token in self.end_tokens, room=room)

    def make_sampler(self, sampling: Sampling) -> int:
        """Each job has its own, with its own random numbers. The steps are in vLLM's order."""
        llama, penalties = self.llama, (sampling.frequency_penalty, sampling.presence_penalty)
        steps = [llama.llama_sampler_init_penalties(self.tokens_per_slot, 1, *penalties)]
        if sampling.temperature < 1e-5:  # as vLLM does: dividing by less would overflow
            steps.append(llama.llama_sampler_init_greedy())
        else:
            steps += [
                llama.llama_sampler_init_temp(sampling.temperature),
                llama.llama_sampler_init_top_k(sampling.top_k),
                llama.llama_sampler_init_top_p(sampling.top_p, 1),
                llama.llama_sampler_init_dist(sampling.seed % (2**32 - 1)),  # the last means "any"
            ]
        chain: int = llama.llama_sampler_chain_init(SamplerParams(no_perf=True))
        for step in steps:
            llama.llama_sampler_chain_add(chain, step)
        return chain
