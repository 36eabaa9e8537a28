"""llama.cpp inside Triton. `execute` only queues a request; one thread runs the engine."""

from __future__ import annotations

import json
import os
import queue
import threading
import time
from pathlib import Path

import psutil
import triton_python_backend_utils as pb_utils
from engine import Engine
from jobs import Job
from streams import Stream, fail

MAX_WAITING = 512
CANCELLATION_CHECK_SECONDS = 0.1


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = json.loads(args["model_config"])["parameters"]
        try:
            self.engine = start_engine({k: v["string_value"] for k, v in parameters.items()})
        except ValueError as problem:
            raise pb_utils.TritonModelException(str(problem)) from None
        features = self.engine.llama.llama_print_system_info().decode()
        pb_utils.Logger.log_info(f"llama.cpp was built for {features}")
        self.family = pb_utils.MetricFamily(
            name="llama_cpp_requests",
            description="Requests that hold a slot, or wait for one",
            kind=pb_utils.MetricFamily.GAUGE,
        )
        labels = {"model": args["model_name"], "version": args["model_version"]}
        self.running = self.family.Metric(labels=labels | {"state": "running"})
        self.waiting = self.family.Metric(labels=labels | {"state": "waiting"})
        self.step_family = pb_utils.MetricFamily(
            name="llama_cpp_steps_total",
            description="Forward passes",
            kind=pb_utils.MetricFamily.COUNTER,
        )
        self.steps = self.step_family.Metric(labels=labels)
        self.checked_at, self.new_steps = 0.0, 0

        self.inbox: queue.Queue[Stream | None] = queue.Queue()  # None ends the thread
        self.streams: dict[Job, Stream] = {}
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def execute(self, requests: list[pb_utils.InferenceRequest]) -> None:
        for request in requests:
            sender = request.get_response_sender()
            if len(self.engine.waiting) + self.inbox.qsize() >= MAX_WAITING:
                message = f"{MAX_WAITING} requests are waiting; try again later"
                fail(sender, message, pb_utils.TritonError.UNAVAILABLE)
                continue
            try:
                self.inbox.put(Stream(request, self.engine.tokenize))
            except ValueError as problem:
                fail(sender, f"Refused: {problem}", pb_utils.TritonError.INVALID_ARG)

    def finalize(self) -> None:
        self.inbox.put(None)
        self.thread.join()

    def run(self) -> None:
        while self.read_inbox():
            self.step()
            self.new_steps += 1
            if not self.streams or time.monotonic() - self.checked_at > CANCELLATION_CHECK_SECONDS:
                self.drop_cancelled()
                self.update_metrics()
        self.end(list(self.streams), "The model was unloaded", pb_utils.TritonError.UNAVAILABLE)

    def read_inbox(self) -> bool:
        """Take all that has arrived, and wait if there is nothing to do. False means: end."""
        while not (self.streams and self.inbox.empty()):
            if (stream := self.inbox.get()) is None:
                return False
            self.streams[stream.job] = stream
            self.engine.waiting.append(stream.job)
        return True

    def step(self) -> None:
        try:
            jobs = self.engine.step()
        except RuntimeError as error:
            jobs = [slot.job for slot in self.engine.slots if slot]
            self.end(jobs, f"The forward pass failed: {error}", pb_utils.TritonError.INTERNAL)
            return
        for job in jobs:
            self.streams[job].report()
            if job.finish_reason:
                self.engine.remove(job)
                del self.streams[job]

    def drop_cancelled(self) -> None:
        left = [job for job, stream in self.streams.items() if stream.sender.is_cancelled()]
        self.end(left, "The caller has left", pb_utils.TritonError.CANCELLED)
        self.checked_at = time.monotonic()

    def update_metrics(self) -> None:
        self.steps.increment(self.new_steps)
        self.new_steps = 0
        self.running.set(len(self.streams) - len(self.engine.waiting))
        self.waiting.set(len(self.engine.waiting))

    def end(self, jobs: list[Job], message: str, code: pb_utils._ErrorCode) -> None:
        for job in jobs:
            self.engine.remove(job)
            fail(self.streams.pop(job).sender, message, code)


def start_engine(parameters: dict[str, str]) -> Engine:
    def whole_number(name: str, default: object, least: int, most: int) -> int:
        text = parameters.pop(name, str(default)).strip()
        if not (text.isdecimal() and least <= int(text) <= most):
            raise ValueError(f"The parameter {name} is {text!r}. Give {least} to {most:,}.")
        return int(text)

    weights = Path(os.path.expandvars(parameters.pop("weights", "")))
    cores = min(psutil.cpu_count(logical=False) or 1, len(os.sched_getaffinity(0)))
    slots = whole_number("slots", 16, 1, 256)
    tokens_per_slot = whole_number("tokens_per_slot", 1024, 16, 131_072)
    threads = whole_number("threads", os.environ.get("OMP_NUM_THREADS") or cores, 1, 512)
    if parameters:
        known = "weights, slots, tokens_per_slot and threads"
        raise ValueError(f"The parameter {min(parameters)} is unknown. There are {known}.")
    file = weights / "model.gguf" if weights.is_dir() else weights
    return Engine(file, slots, tokens_per_slot, threads)
