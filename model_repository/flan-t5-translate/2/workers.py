"""In-flight batching: sentences leave the batch, and others join it, between any two steps."""

from __future__ import annotations

from queue import Empty, Queue
from threading import Thread
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slots import Sentence, Slots

TOKENS_BETWEEN_CHECKS = 16  # to ask if a caller has left takes a trip to Triton's own process


class Workers:
    """A thread for each set of slots. ONNX Runtime lets go of Python's lock while it computes."""

    def __init__(self, all_slots: list[Slots]) -> None:
        # Short, so that a backlog stays in Triton's queue, with its limits and its metrics.
        self.waiting: Queue[Sentence | None] = Queue(all_slots[0].count)
        self.threads = [Thread(target=self.work, args=[each], daemon=True) for each in all_slots]
        for thread in self.threads:
            thread.start()

    def submit(self, sentence: Sentence) -> None:
        """Waits only while the line is full. A worker will call the sentence's `on_end`."""
        self.waiting.put(sentence)

    def close(self) -> None:
        """Finish all that was submitted."""
        for _ in self.threads:
            self.waiting.put(None)
        for thread in self.threads:
            thread.join()

    def work(self, slots: Slots) -> None:
        is_open = True
        while is_open or slots.sentences:
            try:
                is_open = is_open and self.fill(slots)
                if slots.sentences:
                    advance(slots)
            except Exception as problem:  # if the thread ended, its callers would wait for ever
                for sentence in list(slots.sentences):
                    slots.remove(sentence)
                    sentence.on_end(problem)

    def fill(self, slots: Slots) -> bool:
        """Give the free slots to those who wait. Returns False when no more will come."""
        while len(slots.sentences) < slots.count:
            try:
                sentence = self.waiting.get(block=not slots.sentences)  # wait only if idle
            except Empty:
                break
            if sentence is None:
                return False
            if sentence.wanted():
                slots.add(sentence)
        return True


def advance(slots: Slots) -> None:
    slots.step()
    for sentence in list(slots.sentences):
        if slots.is_finished(sentence):
            slots.remove(sentence)
            sentence.on_end(None)  # at once: it waits for no other sentence
        elif len(sentence.answer) % TOKENS_BETWEEN_CHECKS == 0 and not sentence.wanted():
            slots.remove(sentence)
