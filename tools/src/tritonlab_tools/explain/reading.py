"""Follow one program's messages, and keep those that say why it failed."""

import re
from dataclasses import dataclass, field

from tritonlab_tools.explain import log
from tritonlab_tools.explain.advice import When, advice_for
from tritonlab_tools.explain.messages import Message

MAX_FAILURES = 200

_LOADING = re.compile(r"(?:re-)?loading: (.*):\d+$")
_LOADED = re.compile(r"successfully loaded '(.*?)'")
_SERVING = re.compile(r"Start(?:ed|ing) (?:HTTP|GRPC\w*|\w+ HTTP)Service")
_MODEL_FAILED = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"Poll failed for model directory '(?P<model>[^']*)': (?P<why>.*)",
        r"load failed for model '(?P<model>[^']*)': (?P<why>.*)",
        r"failed to load (?:model )?'(?P<model>[^']*)'(?: version \d+)?: (?P<why>.*)",
        r"(?P<why>version \d+ is specified for model '(?P<model>[^']*)', but.*)",
        # A request's error has the name in quotes after "in ensemble".
        r"(?P<why>in ensemble (?P<model>[^\s',]+), .*)",
        r"(?P<why>ensemble '?(?P<model>[^\s',]+)'? (?:depends on|contains models).*)",
    )
]
_IN_PATH = re.compile(r"([^/']{1,255})/\d+/[^/']*'")
_AT_LOAD = re.compile(
    r"error: creating server|Failed to create instance|initialize Python stub|failed to load"
    r"|^UNAVAILABLE: |\): (?:initialize|<module>|auto_complete_config)|unable to load model"
)
_AT_REQUEST = re.compile(r"InferenceServerException|StatusCode\.|\[request id|\): execute")
# They follow from a failure, and say nothing of its cause.
_ECHO = re.compile(
    r"failed to load all models|^failed to load '[^']*'$|No server context available"
    r"|exited with code (?!137|139)|Main process exited, code=exited|Failed with result '(?!oom)"
    r"|^Failed to (?:maintain requested inference load|retrieve results from inference)"
    r"|Failed to start engine: NoneType: None"
    r"|^Aborted|Engine deserialization failed|failed to start \w+ service: (?!.*already in use)"
)
# The banner says why there is no GPU, and so may a warning of Triton's.
_NO_GPU = re.compile(
    "built for NVIDIA Driver Release|NVIDIA Driver was not detected|No supported GPU"
    "|CUDA failed to initialize|not yet supported in this version of the container"
    "|forward compatibility was attempted|unsupported display driver"
)
_NEEDS_GPU = re.compile(
    "no GPUs are available|number of CUDA devices|supports only GPU|CUDA driver version"
    "|no CUDA-capable device|no NVIDIA driver|No CUDA GPUs|unsupported gpu id"
)
_LEAD = re.compile(
    r"^.*?(?:Failed to create instance|Python stub(?: for auto-complete)?|start engine): "
    r"|^[^\[]*\[E:onnxruntime[^\]]*\] "
)
# A model's failure that leaves out its cause, and the earlier messages that have it.
_CLUES = [
    (re.compile(failure), re.compile(clue))
    for failure, clue in {
        "text proto": "^Error parsing text-format",
        "at least one version": "^ignore version directory",
        "unable to (create TensorRT|load plan)|deserialize cuda engine": (
            r"Error Code \d|engine plan file|[Pp]lugin|Serialization"
        ),
        "Engine (core initialization|process) failed": r"Error: |EngineCore failed",
        "Stub process .* not healthy": r"shared libraries|terminate called|Fatal Python|not found",
    }.items()
]


@dataclass
class Fault:
    model: str | None
    line: int
    text: str
    when: When
    clues: str = ""  # the start of `text`, if earlier messages gave the reason


@dataclass
class Reading:
    faults: dict[str, Fault] = field(default_factory=dict)  # by model, or else by message
    echoes: dict[str, Fault] = field(default_factory=dict)
    loading: dict[str, int] = field(default_factory=dict)  # the line at which each began
    recovered: set[str] = field(default_factory=set)
    no_gpu: Message | None = None
    fragment: Fault | None = None  # loosely known words, with no sign of an error round them
    ignored_version: str = ""
    has_served: bool = False
    left_out: int = 0

    def take(self, message: Message) -> None:
        text = message.text
        if _NO_GPU.search(text) and not _model_and_reason(text):
            self.no_gpu = self.no_gpu or message
        elif text.startswith("CUDA memory pool is created"):
            self.no_gpu = None  # the GPU works, whatever the banner said
        elif log.is_harmless(text):
            pass
        elif message.is_error or (not message.is_logged and advice_for(text, general=False)):
            self._error(message)
        elif message.is_logged:
            self._progress(message)
        elif not self.fragment and not self.has_served and advice_for(text):
            self.fragment = Fault(None, message.line, text, "request")

    def _progress(self, message: Message) -> None:
        if (started := _LOADING.match(message.text)) and len(self.loading) < MAX_FAILURES:
            self.loading[started[1]] = message.line
        elif loaded := _LOADED.match(message.text):
            self.has_served = True
            model, began = loaded[1], self.loading.pop(loaded[1], 0)
            # Only a later load fixes it: one version may load beside another that failed.
            if model in self.faults and self.faults[model].line < began:
                del self.faults[model]
                self.recovered.add(model)
                self.echoes.clear()
        elif _SERVING.match(message.text):
            self.has_served = True
        elif re.match(r"ignore version directory '[^.']*\d", message.text):
            self.ignored_version = message.text

    def _error(self, message: Message) -> None:
        text, line = message.text, message.line
        if message.model:
            if message.model not in self.faults:
                self._model_failed(message.model, line, text)
        elif failed := _model_and_reason(text):
            self._model_failed(failed["model"], line, failed["why"])
        elif "preinitialize Python stub" in text and (in_path := _IN_PATH.search(text)):
            self._model_failed(in_path[1], line, text)
        elif _ECHO.search(text.partition("\n")[0]):
            self.loading.pop(text.removeprefix("failed to load '").removesuffix("'"), None)
            if len(self.echoes) < MAX_FAILURES:
                self.echoes.setdefault(_key(text), Fault(None, line, text, "load"))
        elif (key := _key(text)) not in self.faults:
            at_load = _AT_LOAD.search(text) or (self.loading and not _AT_REQUEST.search(text))
            self._keep(key, Fault(None, line, text, "load" if at_load else "request"))

    def _model_failed(self, model: str, line: int, why: str) -> None:
        self.loading.pop(model, None)
        earlier = self.faults.get(model)
        clues = [self.faults.pop(key).text for key in self._about(why)]
        clues = [clue for clue in clues if _core(clue) not in _core(why)]
        if "at least one version" in why:
            missing = earlier.text if earlier and "is specified for" in earlier.text else ""
            clues, self.ignored_version = [missing or self.ignored_version], ""
        elif earlier and not clues and _core(why) in _core(earlier.text):
            return  # said again, and the first had the clues
        if self.no_gpu and _NEEDS_GPU.search(why):
            clues.insert(0, self.no_gpu.text)
        reason = "\n".join(filter(None, clues))
        self._keep(model, Fault(model, line, f"{reason}\n{why}".lstrip("\n"), "load", reason))

    def _about(self, why: str) -> list[str]:
        """The keys of the earlier errors that belong to this failure."""
        clues = [clue for failure, clue in _CLUES if failure.search(why)]
        core = _core(why)

        def belongs(text: str) -> bool:
            is_clue = any(clue.search(text) for clue in clues) and not _AT_REQUEST.search(text)
            return is_clue or _core(text) in core

        return [key for key, old in self.faults.items() if not old.model and belongs(old.text)]

    def _keep(self, key: str, fault: Fault) -> None:
        # A flood of failed requests must leave room for the models.
        if len(self.faults) < MAX_FAILURES * (2 if fault.model else 1) or key in self.faults:
            self.faults[key] = fault
        else:
            self.left_out += 1


def _model_and_reason(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(text) for pattern in _MODEL_FAILED)), None)


def _key(text: str) -> str:
    """The same for a request that fails a million times."""
    return re.sub(r"\[request id: [^\]]*\]|\b\d\w*", "", text[:500])


def _core(text: str) -> str:
    """An exception is logged up to three times, each behind other words, and wrapped elsewhere."""
    return "".join(_LEAD.sub("", log.without_noise(text)).split())
