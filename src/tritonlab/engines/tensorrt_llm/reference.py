"""The CPU reference runtime: TensorRT-LLM's tensors and scheduling, on the Python backend.

It is real inference, by PyTorch. It says nothing of TensorRT-LLM's speed.

The scheduler is our own, because transformers' continuous batching has one seed for all requests
and no stop words. The backend's two gRPC clients work with it unchanged, as do its preprocessing,
postprocessing and tensorrt_llm_bls models. inflight_batcher_llm_client.py needs --streaming.
"""

from __future__ import annotations

import json
import queue
import threading
import time

import triton_python_backend_utils as pb_utils

from tritonlab import LabError
from tritonlab.engines.tensorrt_llm.forward import PagedModel
from tritonlab.engines.tensorrt_llm.gauges import Gauges
from tritonlab.engines.tensorrt_llm.jobs import Job, read_jobs, refuse_settings
from tritonlab.engines.tensorrt_llm.parameters import read_parameters
from tritonlab.engines.tensorrt_llm.sampling import choose
from tritonlab.engines.tensorrt_llm.scheduler import Scheduler
from tritonlab.engines.tensorrt_llm.streams import FINAL, Stream, refusal
from tritonlab.engines.tensorrt_llm.text import Text, find_weights

MAX_WAITING = 512
CANCELLATION_CHECK_SECONDS = 0.1


class ReferenceModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        try:
            self.settings = settings = read_parameters(config)
            folder = find_weights(settings.weights)
            cache = settings.blocks, settings.tokens_per_block
            self.model = PagedModel(folder, *cache)
        except LabError as error:
            raise pb_utils.TritonModelException(str(error)) from None
        self.model.next_logits([Job([0], 1, blocks=[0])])  # the warm-up
        self.text = Text(folder)
        self.scheduler = Scheduler(*cache, config["max_batch_size"], settings.in_flight)
        self.gauges = Gauges(args["model_name"], args["model_version"])
        self.gauges.set("runtime_memory", cpu=self.model.pool.nbytes)
        self.steps, self.checked_at = 0, 0.0
        self.gauges.update(self.scheduler, self.steps)

        # All that the two threads share. A string is the id of a request to stop; None ends all.
        self.inbox: queue.Queue[Stream | str | None] = queue.Queue()
        self.streams: dict[Job, Stream] = {}
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def execute(self, requests: list[pb_utils.InferenceRequest]) -> None:
        """Hand the requests to the other thread, and return, so that Triton can bring more."""
        for request in requests:
            try:
                self.accept(request)
            except ValueError as problem:
                request.get_response_sender().send(refusal(problem), flags=FINAL)

    def finalize(self) -> None:
        self.inbox.put(None)
        self.thread.join()

    def run(self) -> None:
        while self.read_inbox():
            self.drop_cancelled()
            batch = self.scheduler.next_batch()
            self.gauges.update(self.scheduler, self.steps)
            if batch:
                self.step(batch)
            if not self.streams:
                self.gauges.update(self.scheduler, self.steps)
        for stream in set(self.streams.values()):
            self.end(stream, "The model was unloaded", pb_utils.TritonError.UNAVAILABLE)

    def step(self, batch: list[Job]) -> None:
        """Write one token for every job in the batch."""
        try:
            for job, logits in zip(batch, self.model.next_logits(batch).numpy(), strict=True):
                job.add(choose(job, logits))
        except Exception as error:  # or this thread would die, and every caller wait for ever
            for stream in {self.streams[job] for job in batch}:
                self.end(stream, f"The forward pass failed: {error}", pb_utils.TritonError.INTERNAL)
            return
        self.steps += 1
        for job in batch:
            self.report(job)

    def accept(self, request: pb_utils.InferenceRequest) -> None:
        tensors = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        sender = request.get_response_sender()
        if "stop" in tensors and tensors["stop"].any():
            if not request.request_id():
                raise ValueError("stop needs the id of the request to stop as its own id")
            self.inbox.put(request.request_id())
            sender.send(pb_utils.InferenceResponse(), flags=FINAL)
            return
        parameters = json.loads(request.parameters())
        refuse_settings(parameters)
        jobs = read_jobs(tensors, self.model.config.vocab_size, self.settings.exclude_input)
        for job in jobs:
            self.require_fit(job)
        if len(self.scheduler.waiting) + self.inbox.qsize() >= MAX_WAITING:
            message = f"{MAX_WAITING} requests are waiting; try again later"
            busy = pb_utils.TritonError(message, pb_utils.TritonError.UNAVAILABLE)
            sender.send(pb_utils.InferenceResponse(error=busy), flags=FINAL)
            return
        if parameters.get("acknowledge"):  # tensorrt_llm_bls says why
            sender.send(pb_utils.InferenceResponse())
        self.inbox.put(Stream(request, jobs, self.text))

    def require_fit(self, job: Job) -> None:
        limits = {
            "the whole KV cache holds": self.settings.blocks * self.settings.tokens_per_block,
            "the model reads at most": self.model.config.max_position_embeddings,
        }
        for what, limit in limits.items():
            if job.full_length > limit:
                raise ValueError(
                    f"request_output_len (max_tokens) is {job.max_new_tokens:,} and the prompt has "
                    f"{len(job.prompt):,} tokens, but {what} {limit:,}; ask for fewer"
                )

    def read_inbox(self) -> bool:
        """Take all that has arrived, and wait if there is nothing to do. False means: end."""
        while not (self.streams and self.inbox.empty()):
            message = self.inbox.get()
            if message is None:
                return False
            if isinstance(message, Stream):
                self.streams |= dict.fromkeys(message.open, message)
                self.scheduler.waiting += message.open
                over = [job for job in message.open if not job.prompt]
            else:
                over = [job for job, each in self.streams.items() if each.request_id == message]
            for job in over:
                job.finished = True
                self.report(job)
            self.gauges.update(self.scheduler, self.steps)
        return True

    def drop_cancelled(self) -> None:
        if time.monotonic() - self.checked_at >= CANCELLATION_CHECK_SECONDS:
            for stream in set(self.streams.values()):
                if stream.sender.is_cancelled():
                    self.end(stream, "The caller has left", pb_utils.TritonError.CANCELLED)
            self.checked_at = time.monotonic()

    def report(self, job: Job) -> None:
        self.streams[job].report(job)
        if job.finished:
            self.forget(job)

    def end(self, stream: Stream, message: str, code: pb_utils._ErrorCode) -> None:
        for job in stream.open:
            self.forget(job)
        stream.fail(pb_utils.TritonError(message, code))

    def forget(self, job: Job) -> None:
        self.scheduler.remove(job)
        del self.streams[job]
