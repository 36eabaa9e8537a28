"""One run of the probe: what each sample gets alone, and the verdicts so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tritonlab_tools.client.calls import Reply
from tritonlab_tools.probe.comparison import distance
from tritonlab_tools.probe.report import Check, Status, brief, script
from tritonlab_tools.probe.target import Target
from tritonlab_tools.samples.tensors import Sample

ANSWERS, MATCHES, REPEATS = "the samples are answered", "outputs match the config", "answers repeat"
BATCHED, MIXED = "batched equals single", "mixed row counts"
PRIVATE, BAD = "no answer from another caller", "a bad neighbour fails alone"
EMPTY, FORMS = "empty input is answered", "batches form"
ORDER = [ANSWERS, MATCHES, REPEATS, BATCHED, MIXED, PRIVATE, BAD, EMPTY, FORMS]
_SEVERITY = {"passed": 0, "skipped": 1, "warning": 2, "FAILED": 3}


@dataclass
class Trial:
    target: Target
    samples: list[Sample]
    tolerance: float
    alone: list[Reply] = field(default_factory=list)  # one for each sample
    verdicts: dict[str, Check] = field(default_factory=dict)

    def note(self, name: str, status: Status, detail: str, *steps: Sequence[Sample]) -> None:
        """A check keeps the first of its worst verdicts. `steps` are the requests that show it."""
        earlier = self.verdicts.get(name)
        if earlier is None or _SEVERITY[status] > _SEVERITY[earlier.status]:
            shown = script(self.target, *steps) if steps else ""
            self.verdicts[name] = Check(name, status, detail, shown)

    def failed(self, name: str) -> bool:
        return name in self.verdicts and self.verdicts[name].status == "FAILED"

    def differs(self, one: Reply, other: Reply) -> bool:
        return distance(one, other) > self.tolerance

    def note_variation(self, number: int, one: Reply, other: Reply) -> None:
        """That sample got both of these answers, with no other request in flight."""
        sample, why = self.samples[number], "It remembers earlier requests."
        if not self.failed(PRIVATE):
            why = (
                "Nothing of another caller's is in them, so the model is not deterministic. Fix "
                f"its seed, or give a tolerance: these differ by {distance(one, other):.2g}."
            )
        seen = f"Sent {brief(sample)}, by itself.\nOnce: {brief(one)}\nThen: {brief(other)}"
        self.note(REPEATS, "FAILED", f"{seen}\n{why}", [sample], [sample])
