"""Faults that leave every answer right, and the server slow."""

import ast
from collections.abc import Iterator

from tritonclient.grpc.model_config_pb2 import ModelInstanceGroup

from tritonlab_tools.doctor.models import Model
from tritonlab_tools.doctor.source import Source, called_name
from tritonlab_tools.findings import Finding, warning

_MODEL_CALLS = ("generate", "predict", "forward", "model", "pipe", "pipeline", "translate_batch")
_ONE_FOR_EACH_ROW = ("request_output_len",)  # though FasterTransformer declares it with -1
_THREAD_LIMITS = {"set_num_threads", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "threadpool_limits"}


def check_slow_config(model: Model) -> Iterator[Finding]:
    config, message = model.config, model.message
    if not message.HasField("dynamic_batching") or not config.knows("max_batch_size"):
        return
    batcher, place = message.dynamic_batching, ("dynamic_batching",)
    policies = [batcher.default_queue_policy, *batcher.priority_queue_policy.values()]
    only_queues = batcher.priority_levels or any(policy.ListFields() for policy in policies)
    completed = model.may_complete_itself and not message.input
    if message.max_batch_size in (0, 1) and not only_queues and not completed:
        yield config.warning(
            place,
            f"With max_batch_size {message.max_batch_size}, the batcher never batches.",
            "Raise max_batch_size. From 0, that adds an axis for the rows to every tensor.",
        ).named("idle-batcher")
    varying = [
        (number, tensor.name)
        for number, tensor in enumerate(message.input)
        if -1 in tensor.dims and not tensor.allow_ragged_batch and not tensor.optional
        if tensor.name not in _ONE_FOR_EACH_ROW
    ]
    if varying and message.max_batch_size > 1:
        fix = "Have clients pad to one size, or to a few."
        if model.backend not in ("onnxruntime", "pytorch", "tensorrt"):  # whose models seldom can
            fix = "Add allow_ragged_batch: true and pad in the model, or pad in the clients."
        yield config.warning(
            ("input", varying[0][0]),
            "Requests share a batch only if they have the same shape for "
            f"{', '.join(repr(name) for _, name in varying)}.",
            fix,
        ).named("ragged-input")
    bounded = batcher.priority_levels > 1 or any(policy.max_queue_size for policy in policies)
    if bounded and sum(max(g.count, 1) * max(len(g.gpus), 1) for g in message.instance_group) <= 1:
        yield config.warning(
            place,
            "With a queue limit or priorities, Triton 2.51 can leave a model's only instance idle "
            "for 0.5 s at a time, on a machine with few cores.",
            "Measure it under overload. If it stalls, give it two instances.",
        ).named("queue-stall")
    delay = batcher.max_queue_delay_microseconds
    if delay >= 1_000_000:
        yield config.warning(
            (*place, "max_queue_delay_microseconds"),
            f"A request that comes alone waits {delay / 1e6:g} s for other requests to batch with.",
            "Start from a small part of one execution's time.",
        ).named("queue-time")
    for timeout in (policy.default_timeout_microseconds for policy in policies):
        if 0 < timeout <= max(delay, 1000):
            yield config.warning(
                (*place, "default_queue_policy", "default_timeout_microseconds"),
                f"Requests time out after {timeout / 1000:g} ms in the queue, so nearly any wait, "
                "the queue delay included, fails them.",
                "The unit is microseconds: one second is 1000000.",
            ).named("queue-time")


def check_slow_code(model: Model, source: Source) -> Iterator[Finding]:
    message, execute = model.message, source.methods.get("execute")
    batches = message.HasField("dynamic_batching") and message.max_batch_size > 1
    if execute and batches and (call := _model_call_in_loop(source, execute)):
        yield warning(
            source.path,
            call.lineno,
            f"{model.config.path.name} turns the batcher on, but this seems to run the model once "
            "for each request. Then batching gains nothing.",
            "Join the rows of all requests, run the model once, and split by each one's rows.",
        ).named("call-per-request")
    groups = message.instance_group
    instances = sum(max(group.count, 1) for group in groups) or 1
    on_cpu = sum(group.count for group in groups if group.kind == ModelInstanceGroup.KIND_CPU)
    if on_cpu > 1 and "torch" in source.imports and not source.words & _THREAD_LIMITS:
        yield model.config.warning(
            ("instance_group", 0, "count"),
            f"Each of these {on_cpu} instances starts a PyTorch thread for every core, and they "
            "slow each other down.",
            "Call torch.set_num_threads in initialize, so that instances × threads fit the cores.",
        ).named("competing-threads")
    relays = source.calls("InferenceRequest") and source.calls("exec", "async_exec")
    if relays and instances == 1 and not batches and not message.model_transaction_policy.decoupled:
        yield model.config.warning(
            ("instance_group",),
            "This model calls others, but serves one request at a time. So they never get a batch.",
            "Give it several instances, or make it decoupled and async.",
        ).named("one-bls-instance")


def _model_call_in_loop(source: Source, execute: ast.AST) -> ast.Call | None:
    inside: list[ast.AST] = []
    for node in ast.walk(execute):
        loops = [node] if isinstance(node, ast.For) else getattr(node, "generators", [])
        if any("requests" in ast.unparse(loop.iter) for loop in loops):
            inside += node.body if isinstance(node, ast.For) else [node]
    for part in inside:  # grows by the methods that it calls
        for call in (node for node in ast.walk(part) if isinstance(node, ast.Call)):
            if not ast.unparse(call.func).startswith("self."):
                continue
            if (method := source.methods.get(called_name(call))) and method not in inside:
                inside.append(method)
            elif not method and called_name(call) in _MODEL_CALLS:
                return call
    return None
