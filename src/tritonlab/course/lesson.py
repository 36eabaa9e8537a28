"""The `lab` object that every notebook starts with."""

import os
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import Any

from tritonlab import LabError, material, weights
from tritonlab.bench.results import Results
from tritonlab.bench.suites.scenarios import run_in_workspace
from tritonlab.bench.traces import Span, Trace, read_spans, read_traces
from tritonlab.bench.tuning import tune_model
from tritonlab.course import prometheus, verdicts
from tritonlab.course.exercises import (
    Exercise,
    FolderExercise,
    ModelExercise,
    NotAttempted,
    Wrong,
    load_exercises,
)
from tritonlab.course.progress import describe_progress, record_progress
from tritonlab.course.restoring import restore
from tritonlab.course.scratch import Scratch, copy_original
from tritonlab.course.servers import Servers
from tritonlab.course.start_page import write_start_page
from tritonlab.course.watching import watching
from tritonlab.course.workspace import files_at, is_untouched, open_workspace
from tritonlab.hardware import describe_hardware
from tritonlab.server import Endpoint, LoadError
from tritonlab.server.binaries import PYTHON_VERSION, put_tritonserver_on_path
from tritonlab.server.remote import RemoteServer
from tritonlab.weights.recipes import run_apart
from tritonlab.weights.tracks import load_track
from tritonlab_tools import repository
from tritonlab_tools.explain import log


class Lesson:
    """Opens the workspace, makes it the current folder, and starts the learner's Triton."""

    def __init__(
        self,
        number: str,
        track: str | None = None,
        quick: bool = False,
        workspace: str | Path | None = None,
    ) -> None:
        self._number = material.lesson_number(str(number))
        self._track = load_track(track)
        self.quick = quick
        warnings.filterwarnings("ignore", "IProgress not found")  # plain progress bars will do
        self.workspace = open_workspace(workspace)
        os.chdir(self.workspace)
        write_start_page(self.workspace)
        put_tritonserver_on_path()
        self._exercises = load_exercises(self._number)
        self._hints_given: Counter[str] = Counter()
        self._servers = Servers(self.workspace, self._track)
        self._triton_version = RemoteServer(self._servers.own(None).http).version()

    def __repr__(self) -> str:
        libraries = ", ".join(
            f"{name} {metadata.version(name)}" for name in ("tritonclient", "torch", "transformers")
        )
        lines = [
            f"Lesson {self._number}, {self._track.name} track, {date.today()}",
            f"Machine: {describe_hardware()}",
            f"Python {PYTHON_VERSION}, {libraries}",
            f"Your own Triton {self._triton_version} is running",
        ]
        if self.quick:
            lines.append("Quick mode: samples are smaller than the text says, and results noisier")
        if shared := self._servers.shared:
            lines.append(f"The course's models are on the shared Triton at {shared.http}")
        return "\n".join(lines)

    def serve(self, model: str, config: str | None = None) -> Endpoint:
        """Where to call `model`, a name or a role such as "translator", under a config name.

        That is the shared server if TRITON_URL names one, and otherwise your own. For an
        engine's models it is TRITON_FT_URL, TRITON_TRTLLM_URL or TRITON_VLLM_URL, or else your
        reference runtime.
        """
        return self._servers.serve(self._servers.served_model(model), config)

    def openai(self, model: Endpoint) -> str:
        """Run `./lab openai` in front of one of the course's LLMs, and return its base URL."""
        return self._servers.gateway(model).url

    def folder(self, model: str) -> str:
        """The path, in the workspace, of the course's model that `serve` gives for this role."""
        name = self._servers.served_model(model)
        served = [self.workspace / each for each in material.REPOSITORIES if each != "practice"]
        return str(repository.model_folder(served, name).relative_to(self.workspace))

    def download(self, model_id: str) -> str:
        """The folder of a Hugging Face model, at the course's revision if the course uses it."""
        return weights.source_folder(model_id)

    def weights(self, model: str, config: str | None = None) -> Path:
        """The folder that the course makes for this model's `weights`, under a config name."""
        name = self._servers.own_model(model)
        folder = repository.model_folder([material.ROOT / n for n in material.REPOSITORIES], name)
        return weights.made_folder(folder, config)

    def convert(self, model_id: str, out: str | Path, tp: int = 1, dtype: str = "fp32") -> Path:
        """Run `./lab convert --force`, and return the checkpoint's folder."""
        self.download(model_id)  # here, where its progress can be seen
        options = [f"--tp={tp}", f"--dtype={dtype}", "--force", "--", model_id, str(out)]
        run_apart("Converting", "tritonlab", "convert", *options)
        return Path(out, f"{tp}-gpu")

    def load(
        self, model: str, config: str | None = None, *, parameters: dict[str, Any] | None = None
    ) -> Endpoint:
        """Load `model` on your own server, from its files as they are now.

        `parameters` replaces those entries of its config until the next load.
        """
        replaced = {key: str(value) for key, value in (parameters or {}).items()}
        return self._servers.load(self._servers.own_model(model), config, replaced)

    def unload(self, model: str, config: str | None = None) -> None:
        """Unload `model` from your own server, which frees its memory."""
        self._servers.unload(self._servers.own_model(model), config)

    def log(self, containing: str = "", last: int = 10, config: str | None = None) -> None:
        """Print the last messages of your own server's log that contain this text."""
        entries = log.entries(self._servers.own(config).log())
        print("\n".join([message for _, message in entries if containing in message][-last:]))

    def scratch(self, model: str, config: str | None = None, *, name: str | None = None) -> Scratch:
        """A throwaway copy of a model, made anew by each call, with `config` as its only config.

        A `name` keeps it apart from other copies of the same model.
        """
        return Scratch(self.workspace, self._servers.own_model(model), config, name)

    def restore(self, path: str | Path) -> None:
        """Bring back the course's copy of a file or a folder. Yours is kept."""
        print(restore(self.workspace, path))

    def progress(self) -> None:
        """Print which exercises you have passed, in every lesson."""
        print(describe_progress(self.workspace))

    def original(self, folder: str) -> Path:
        """A fresh copy of one of the course's folders, whatever you have done to yours."""
        return copy_original(self.workspace, folder)

    def solved(self, name: str) -> Endpoint:
        """Load the course's answer to an exercise, as a throwaway copy. Yours stays as it is."""
        exercise = self._exercise(name)
        if not isinstance(exercise, ModelExercise):
            raise LabError(f"The answer to {name} is not one model. See it with lab.answer.")
        copy = self.scratch(exercise.model or name)
        for edit in exercise.answer:
            edit.apply(copy.folder)
        return self.load(copy.name, exercise.config)

    def prometheus(self, model: Endpoint) -> AbstractContextManager[str | None]:
        """For `with`: the address of a Prometheus that scrapes this server, if one exists."""
        return prometheus.scraping(model.metrics, self.workspace / "configs/alerts.yml")

    def spans(self, model: Endpoint, config: str | None = None) -> list[Span]:
        """The slowest request to `model` that was traced since the last call, and its own calls."""
        return read_spans(self._servers.own(config).take_traces(), model.name)

    def traces(self, model: Endpoint, config: str | None = None) -> list[Trace]:
        """The requests to `model` that your own server has traced since the last call."""
        return read_traces(self._servers.own(config).take_traces(), model.name)

    def bench(self, scenario: str) -> Results:
        """Run a scenario from configs/bench/, as `./lab bench` does, or on the shared server."""
        track, find = self._servers.own_track, self._servers.find_shared
        return run_in_workspace(scenario, self.workspace, track, quick=self.quick, find_shared=find)

    def tune(self, folder: str | Path, input_data: str, budget_ms: float, minutes: float) -> None:
        """Run `./lab tune` on the model in `folder`, on servers of your own."""
        models, name = Path(folder).parent, Path(folder).name
        print(
            f"$ tritonlab tune {name} --repository {models} --input-data {input_data} "
            f"--budget-ms {budget_ms:g} --minutes {minutes:g}"
        )
        tune_model(name, models, Path(input_data), budget_ms, minutes, self._servers.own_track)

    def check(self, name: str, function: Callable[..., Any] | None = None) -> None:
        """Judge an exercise by what the live server does."""
        exercise = self._exercise(name)
        try:
            if isinstance(exercise, FolderExercise):
                self._require_attempt(exercise.folder)
                remark = exercise.check(Path(os.path.relpath(self.workspace / exercise.folder)))
            elif isinstance(exercise, ModelExercise):
                remark = self._check_model(exercise.model or name, exercise)
            elif callable(function):
                remark = exercise.check(function)
            else:
                raise LabError(f"Pass the function itself, uncalled: lab.check({name!r}, NAME).")
        except NotAttempted as reason:
            verdicts.display_verdict(name, verdicts.NOT_ATTEMPTED, str(reason))
        except Wrong as reason:
            self._servers.require_alive()  # a dead server is not the learner's mistake
            verdicts.display_verdict(name, verdicts.WRONG, f"{reason}\nStuck? lab.hint({name!r})")
            self._record(name, passed=False)
        else:
            detail = f"{remark or ''}\nCompare: lab.answer({name!r})".strip()
            verdicts.display_verdict(name, verdicts.PASSED, detail)
            self._record(name, passed=True)

    def hint(self, name: str) -> None:
        """Display one more of an exercise's hints than last time."""
        hints = self._exercise(name).hints
        self._hints_given[name] += 1
        for number, hint in enumerate(hints[: self._hints_given[name]], start=1):
            verdicts.display_note(f"Hint {number} of {len(hints)}", hint)
        more = self._hints_given[name] < len(hints)
        print("Run this again for the next hint." if more else f"Next: lab.answer({name!r})")

    def answer(self, name: str) -> None:
        """Display an answer. Your files stay as they are."""
        verdicts.display_answer(name, self._exercise(name))

    def close(self) -> None:
        """Stop your own servers now. They also stop when the kernel does."""
        self._servers.stop()

    def _exercise(self, name: str) -> Exercise:
        if name not in self._exercises:
            raise LabError(repository.not_found("exercise", name, self._exercises))
        return self._exercises[name]

    def _record(self, name: str, passed: bool) -> None:
        record_progress(self.workspace, f"{self._number}/{name}", passed)
        write_start_page(self.workspace)

    def _require_attempt(self, folder: str) -> None:
        if is_untouched(self.workspace, folder):
            raise NotAttempted(f"Edit {folder}/, save (Ctrl+S), and run this cell again.")

    def _check_model(self, name: str, exercise: ModelExercise) -> str | None:
        folder = f"practice/{name}"
        if (material.ROOT / folder).is_dir():
            self._require_attempt(folder)
            if not (self.workspace / folder).is_dir():
                raise Wrong(f"{folder} is gone. Get it back: lab.restore('{folder}')")
            advice = f"To start again from the course's files: lab.restore('{folder}')"
        else:
            self._require_new_model(folder)
            advice = f"To look for more faults, run this in a terminal: tritonlab doctor {folder}"
        with watching(self._servers.own(exercise.config), name):
            try:
                model = self.load(name, exercise.config)
            except LoadError as error:
                raise Wrong(f"{error}\n{advice}") from None
            return exercise.check(model)

    def _require_new_model(self, folder: str) -> None:
        written = files_at(self.workspace, folder)
        if not written:
            raise NotAttempted(f"Make the folder {folder}/, write the model, and run this again.")
        for needed in (f"{folder}/config.pbtxt", f"{folder}/1/model.py"):
            if f"{needed}.txt" in written and needed not in written:
                raise Wrong(f"There is no {needed}: its name ends in .txt. Rename it with F2.")
            if needed not in written:
                raise Wrong(f"There is no {needed}. Found: {', '.join(sorted(written))}.")
            if not written[needed].strip():
                raise Wrong(f"{needed} is empty. Write it, and save it with Ctrl+S.")
