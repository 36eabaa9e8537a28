"""Decide which jobs run in the next step, and give them blocks of the KV cache."""

import math
from collections import deque

from tritonlab.engines.tensorrt_llm.jobs import Job


class Scheduler:
    """First come, first served, and never evicts: TensorRT-LLM's `guaranteed_no_evict`."""

    def __init__(self, blocks: int, tokens_per_block: int, max_batch: int, in_flight: bool) -> None:
        self.blocks, self.tokens_per_block = blocks, tokens_per_block
        self.max_batch, self.in_flight = max_batch, in_flight
        self.free = list(range(blocks))
        self.waiting: deque[Job] = deque()
        self.running: list[Job] = []

    def next_batch(self) -> list[Job]:
        # This line is all the difference: a static batch lets nobody in until it is empty.
        if self.in_flight or not self.running:
            while self.waiting and self.has_room_for(self.waiting[0]):
                self.running.append(self.waiting.popleft())
        for job in self.running:
            while len(job.blocks) < self.blocks_for(job.length):
                job.blocks.append(self.free.pop())
        return list(self.running)

    def has_room_for(self, job: Job) -> bool:
        """Even if every job, this one too, writes as many tokens as it may."""
        promised = sum(self.blocks_for(each.full_length) for each in [*self.running, job])
        return promised <= self.blocks and len(self.running) < self.max_batch

    def blocks_for(self, tokens: int) -> int:
        return math.ceil(tokens / self.tokens_per_block)

    def remove(self, job: Job) -> None:
        (self.running if job in self.running else self.waiting).remove(job)
        self.free += job.blocks
        job.blocks = []
