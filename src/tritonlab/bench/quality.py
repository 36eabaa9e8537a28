"""Collect a model's answers with our own client, and score them."""

from collections.abc import Sequence

from tritonlab import LabError
from tritonlab.server import Endpoint, live, remote
from tritonlab.sharing import loads
from tritonlab_tools.client.calls import call_together
from tritonlab_tools.samples.workload import Workload


class RequestsFailed(LabError):
    def __init__(self, message: str, count: int) -> None:
        super().__init__(message)
        self.count = count


def answers(model: Endpoint, workload: Workload, *, concurrency: int = 1) -> list[str]:
    """The model's first output for each text. If any request fails, says how many did."""
    config = live.config(model)
    batched = config["max_batch_size"] > 0
    requests = [
        {name: [[value]] if batched else [value] for name, value in row.items()}
        for row in workload.for_model(config).rows()
    ]
    if remote.shared_endpoint(model.name, model.grpc):
        with loads.turn(model, min(concurrency, len(requests))) as target:
            replies = call_together(target, requests, concurrency, 600, loads.turn_seconds())
    else:
        replies = call_together(model, requests, concurrency, 600)
    failed = [pair for pair in zip(workload.texts, replies, strict=True) if pair[1].status != "OK"]
    if failed:
        text, reply = failed[0]
        advice = "Correct the texts or the other inputs."
        if reply.status in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
            advice = "Check that the server is running and not overloaded, or send fewer texts."
        raise RequestsFailed(
            f"{len(failed)} of {len(replies)} requests to {model.name} failed. The first, "
            f"{text[:60]!r}, got: {reply.message.strip()}\n{advice}",
            len(failed),
        )
    outputs = [reply.outputs[config["output"][0]["name"]][0] for reply in replies]
    return [output[0] if batched else output for output in outputs]


def bleu(translations: Sequence[str], references: Sequence[str]) -> float:
    import sacrebleu  # slow, and only needed here

    return float(sacrebleu.corpus_bleu(list(translations), [list(references)]).score)
