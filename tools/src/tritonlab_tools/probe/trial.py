"""One run of the probe: what each sample gets alone, and the verdicts so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tritonlab_tools.client.calls import Reply
from tritonlab_tools.probe.comparison import Ruler
from tritonlab_tools.probe.report import Check, Status, brief
from tritonlab_tools.probe.reproduction import script
from tritonlab_tools.probe.target import Target
from tritonlab_tools.samples.tensors import Sample

ANSWERS, MATCHES, REPEATS = "the samples are answered", "outputs match the config", "answers repeat"
BATCHED, MIXED = "batched equals single", "mixed row counts"
PRIVATE, BAD = "no answer from another caller", "a bad neighbour fails alone"
ODD, EMPTY, FORMS = "odd input is answered", "empty input is answered", "batches form"
ORDER = [ANSWERS, MATCHES, REPEATS, BATCHED, MIXED, PRIVATE, BAD, ODD, EMPTY, FORMS]
CACHED = "The response cache answered, and not the model. Probe with the cache off."
_SEVERITY = {"skipped": 0, "passed": 1, "warning": 2, "FAILED": 3}


@dataclass
class Trial:
    target: Target
    samples: list[Sample]
    ruler: Ruler
    alone: list[Reply] = field(default_factory=list)  # one for each sample
    verdicts: dict[str, Check] = field(default_factory=dict)
    cached: bool = False  # whether a response cache answered a sample
    seen_batching: list[str] = field(default_factory=list)  # the models that batched samples
    stopped: str = ""  # why nothing more can be tested

    def note(self, name: str, status: Status, detail: str = "", *steps: Sequence[Sample]) -> None:
        """A check keeps the first of its worst verdicts. `steps` are the requests that show it."""
        earlier = self.verdicts.get(name)
        if earlier is None or _SEVERITY[status] > _SEVERITY[earlier.status]:
            shown = script(self.target.endpoint, *steps) if steps else ""
            self.verdicts[name] = Check(name, status, detail, shown)

    def conclude(self, name: str, untested: str, detail: str = "") -> None:
        """Unless a fault was noted: skipped if there is a reason in `untested`, or else passed."""
        self.note(name, "skipped" if untested else "passed", untested or detail)

    def failed(self, name: str) -> bool:
        return name in self.verdicts and self.verdicts[name].status == "FAILED"

    def differs(self, one: Reply, other: Reply) -> bool:
        return self.ruler.differs(one, other)

    @property
    def can_show_batches(self) -> bool:
        """If not, larger crowds would be sent in vain."""
        return bool(self.target.batchers) and not self.cached and not self.target.no_statistics

    def why_not_compared(self) -> str:
        if self.ruler.allows_anything:
            return "A tolerance of 1 or more lets any answer pass."
        return "Its answers vary anyway." if self.failed(REPEATS) else ""

    def why_no_batch(self) -> str:
        if not self.target.batchers:
            return "No dynamic batcher is on, so no two requests shared a batch."
        if self.target.no_statistics:
            return f"Only the statistics can show that a batch ran. {self.target.no_statistics}"
        if self.cached:
            return CACHED
        return f"The statistics show no such batch. See '{FORMS}', or add a queue delay of 10 ms."

    def note_variation(self, number: int, one: Reply, other: Reply) -> None:
        """That sample got both of these answers, with no other request in flight."""
        sample, why = self.samples[number], "It remembers earlier requests."
        if not self.failed(PRIVATE):
            why = (
                "They hold no other request's data, so the model is not deterministic. Fix "
                "its seed, or give a tolerance: these differ by "
                f"{self.ruler.distance(one, other):.2g}."
            )
        seen = f"Sent {brief(sample)}, by itself.\nOnce: {brief(one)}\nThen: {brief(other)}"
        self.note(REPEATS, "FAILED", f"{seen}\n{why}", [sample], [sample])
