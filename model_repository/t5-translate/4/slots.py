"""The sentences that one worker is translating, each in a slot with its keys and values."""

from __future__ import annotations

import contextlib
import json
import math
import mmap
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports its use to Microsoft
import onnxruntime as ort


class Sentence:
    def __init__(
        self,
        source: list[int],
        on_end: Callable[[Exception | None], None],
        wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        self.source, self.on_end, self.wanted = source, on_end, wanted
        self.answer: list[int] = []
        self.scales = np.empty(0)  # of its keys and values, once it is encoded


class T5:
    """What graph.py wrote. All workers share it, so there is one copy of the weights."""

    def __init__(self, folder: Path) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1  # each worker has one core
        options.enable_mem_pattern = False  # it would keep a plan for every shape that it meets
        self.encoder, self.decoder = (
            ort.InferenceSession(folder / name, options, providers=["CPUExecutionProvider"])
            for name in ("encoder.onnx", "decoder.onnx")
        )
        self.embeddings = np.asarray(np.load(folder / "embeddings.npy", mmap_mode="r"))
        self.config = json.loads((folder / "config.json").read_bytes())
        self.kind = "int8" if "int8" in self.encoder.get_outputs()[0].type else "float32"


class Cache:
    """Keys and values, as [2 * layers, slots, heads, tokens, a head's size].

    Every slot has room for the longest sentence, but only what is written to takes memory.
    """

    USUAL_TOKENS = 64  # a slot keeps this much for its next sentence: new memory is slow

    def __init__(self, t5: T5, slots: int, tokens: int, kind: str = "float32") -> None:
        layers, heads, size = (t5.config[k] for k in ("num_decoder_layers", "num_heads", "d_kv"))
        tokens += -tokens % (mmap.PAGESIZE // math.gcd(mmap.PAGESIZE, heads * size))  # whole pages
        shape = (2 * layers, slots, heads, tokens, size)
        self.memory = mmap.mmap(-1, math.prod(shape) * np.dtype(kind).itemsize, mmap.MAP_PRIVATE)
        with contextlib.suppress(OSError):  # Linux may have no huge pages to turn off
            self.memory.madvise(mmap.MADV_NOHUGEPAGE)  # one write would take 2 MB
        self.numbers = np.frombuffer(self.memory, kind).reshape(shape)

    def copy(self, slot: int, other: int, tokens: int) -> None:
        for part in self.numbers:
            part[other, :, :tokens] = part[slot, :, :tokens]

    def free(self, slot: int, tokens: int) -> None:
        """Give a long sentence's memory back. Or in time, every slot would have held one."""
        if tokens > self.USUAL_TOKENS:
            part_bytes, slot_bytes = self.numbers.strides[:2]
            for start in range(slot * slot_bytes, len(self.memory), part_bytes):
                self.memory.madvise(mmap.MADV_DONTNEED, start, slot_bytes)


class Slots:
    def __init__(self, t5: T5, count: int, max_input_tokens: int, max_output_tokens: int) -> None:
        self.t5, self.count, self.max_output_tokens = t5, count, max_output_tokens
        self.sentences: list[Sentence] = []  # by slot, with no gaps: a step costs only their rows
        self.source = Cache(t5, count, max_input_tokens, t5.kind)
        self.answer = Cache(t5, count, max_output_tokens)
        self.scores = np.empty((count, 1, t5.config["vocab_size"]), np.float32)
        self.binding, self.bound_rows = t5.decoder.io_binding(), 0

    def add(self, sentence: Sentence) -> None:
        """Encode it by itself: padding would change the last digits of its numbers."""
        slot = len(self.sentences)
        self.sentences.append(sentence)
        embeddings = self.t5.embeddings[np.newaxis, sentence.source]
        source, sentence.scales = self.t5.encoder.run(None, {"embeddings": embeddings})
        self.source.numbers[:, slot, :, : len(source)] = source.transpose(1, 2, 0, 3)

    def step(self) -> None:
        """Write one more token of every sentence."""
        rows, start = len(self.sentences), self.t5.config["decoder_start_token_id"]
        last_tokens = [[each.answer[-1] if each.answer else start] for each in self.sentences]
        inputs = {
            "embeddings": self.t5.embeddings[last_tokens],
            "source_scales": np.concatenate([each.scales for each in self.sentences]),
            "source_end": np.array([len(each.source) - 1 for each in self.sentences], np.int32),
            "answer_end": np.array([len(each.answer) for each in self.sentences], np.int32),
        }
        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        if rows != self.bound_rows:
            self.bind(rows)
        self.t5.decoder.run_with_iobinding(self.binding)
        best_tokens = self.scores[:rows, 0].argmax(axis=1).tolist()
        for sentence, token in zip(self.sentences, best_tokens, strict=True):
            sentence.answer.append(token)

    def is_finished(self, sentence: Sentence) -> bool:
        ended = sentence.answer[-1:] == [self.t5.config["eos_token_id"]]
        return ended or len(sentence.answer) >= self.max_output_tokens

    def remove(self, sentence: Sentence) -> None:
        """The last sentence moves into the gap."""
        slot, last = self.sentences.index(sentence), len(self.sentences) - 1
        moved = self.sentences[slot] = self.sentences[last]
        del self.sentences[last]
        for cache, tokens, moved_tokens in (
            (self.source, len(sentence.source), len(moved.source)),
            (self.answer, len(sentence.answer), len(moved.answer)),
        ):
            cache.free(slot, tokens)
            if slot != last:
                cache.copy(last, slot, moved_tokens)
                cache.free(last, moved_tokens)

    def bind(self, rows: int) -> None:
        """A cache is both an input and an output, so the graph adds to it and copies nothing."""
        for name, cache in (("source", self.source), ("answer", self.answer)):
            for number, part in enumerate(cache.numbers):
                tensor = ort.OrtValue.ortvalue_from_numpy(part[:rows])
                self.binding.bind_ortvalue_input(f"{name}{number}", tensor)
                self.binding.bind_ortvalue_output(f"{name}{number}_after", tensor)
        scores = ort.OrtValue.ortvalue_from_numpy(self.scores[:rows])
        self.binding.bind_ortvalue_output("scores", scores)
        self.bound_rows = rows
