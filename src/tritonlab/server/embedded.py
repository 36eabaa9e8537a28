"""A real Triton of your own: on loopback, and gone when its owner is."""

import compileall
import contextlib
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import psutil
import requests

from tritonlab import LabError
from tritonlab.server import network
from tritonlab.server.process import Process
from tritonlab.settings import positive_number
from tritonlab_tools import repository
from tritonlab_tools.client.addresses import bypass_proxy
from tritonlab_tools.client.endpoint import Endpoint
from tritonlab_tools.errors import LoadError
from tritonlab_tools.explain import log

UNLOAD_SECONDS = 20
# What Triton says of a metric whose kind has changed, or else as it crashes over that.
_METRIC_CLASH = "Family name already exists|boost::interprocess::lock_exception"


class _Hung(LoadError):
    pass


class EmbeddedServer:
    """Starts Triton on `repositories` and returns once it serves `models`.

    `config_name` is Triton's --model-config-name. Ports are free ones unless `http_port` is
    given; gRPC and metrics take the next two. `timeout` bounds the start and each load, in
    seconds. Models see the machine's GPUs only if `gpu` is true. `options` are further
    arguments for tritonserver.
    """

    def __init__(
        self,
        *repositories: str | Path,
        models: Sequence[str] = (),
        config_name: str | None = None,
        http_port: int | None = None,
        timeout: float | None = None,
        gpu: bool = False,
        options: Sequence[str] = (),
    ) -> None:
        self._repositories = [Path(path).resolve() for path in repositories]
        self._config_name = config_name
        usual = 600 if config_name == "compiled" else 120  # a first compilation takes minutes
        self._timeout = (
            positive_number("TRITONLAB_LOAD_TIMEOUT", usual) if timeout is None else timeout
        )
        self._gpu = gpu
        self._options = list(options)
        # Each model that we loaded, with the parameters that were overridden.
        self._loaded: dict[str, dict[str, str]] = {}

        folders = repository.find_models(self._repositories).values()
        if config_name is not None:
            repository.require_config_name(folders, config_name)
        bypass_proxy(network.LOOPBACK)
        self._start(models, http_port)

    @property
    def http(self) -> str:
        return f"{network.LOOPBACK}:{self._port}"

    @property
    def grpc(self) -> str:
        return f"{network.LOOPBACK}:{self._port + 1}"

    @property
    def metrics(self) -> str:
        return f"{network.LOOPBACK}:{self._port + 2}"

    @property
    def command(self) -> list[str]:
        return list(self._process.command)

    @property
    def running(self) -> bool:
        return self._process.running

    @property
    def pid(self) -> int:
        """The process that Triton and its models descend from."""
        return self._process.pid

    def log(self) -> str:
        """Everything that Triton and its models have printed since the last start."""
        return self._process.log()

    def with_real_paths(self, text: str) -> str:
        """`text` with the repositories' own paths, in place of the links that Triton was given."""
        return self._process.with_real_paths(text)

    def stubs(self, model: str) -> list[psutil.Process]:
        """The live processes that run this Python model: one for each instance."""
        return self._process.stubs(model)

    def follow_log(self) -> Iterator[str]:
        """The log so far, then each new piece as it comes, until the server stops."""
        shown, running = 0, True
        while running:
            running, size = self.running, self._process.log_size
            yield self._process.log(shown, size)
            shown = size
            time.sleep(0.2)

    def take_traces(self) -> list[dict[str, Any]]:
        """The trace records that Triton has written since the last call."""
        records = []
        time.sleep(0.3)  # a trace is written just after its response is sent
        for file in self._process.trace_files():
            with contextlib.suppress(ValueError):  # half written: the next call gets it
                records += json.loads(file.read_bytes())
                file.unlink()
        return records

    def is_loaded(self, model: str) -> bool:
        return model in self._loaded

    def endpoint(self, model: str) -> Endpoint:
        return Endpoint(model, self.http, self.grpc)

    def load(self, model: str, *, parameters: Mapping[str, str] | None = None) -> Endpoint:
        """Load or reload `model` from its files as they are now.

        `parameters` replaces those entries of its config until the next load.
        """
        folder = repository.model_folder(self._repositories, model)
        config = repository.read_config(folder, self._config_name)
        refreshed = _mark_as_changed(folder)
        # Triton remembers an overriding config until the model is unloaded.
        if model in self._loaded and (self._loaded[model] or not refreshed):
            self.unload(model)
        body = _override(config, parameters) if parameters else {}
        try:
            self._control("load", model, body)
        except LoadError as error:
            if not re.search(_METRIC_CLASH, str(error)):
                raise
            self._loaded.pop(model, None)
            self.restart()  # a metric's kind is fixed for as long as its server runs
            self._control("load", model, body)
        self._loaded[model] = dict(parameters or {})
        return self.endpoint(model)

    def unload(self, model: str) -> None:
        repository.model_folder(self._repositories, model)
        # Triton answers at once and finalizes afterwards, so wait for that too.
        self._control("unload", model, {}, until=lambda: not self._is_unloading(model))
        self._loaded.pop(model, None)

    def restart(self) -> None:
        """Start afresh on the same ports, with those of the same models that still load."""
        previous, self._loaded = self._loaded, {}
        self._process.stop()
        self._start([], self._port)
        for model, parameters in previous.items():
            with contextlib.suppress(LabError):
                self.load(model, parameters=parameters)

    def stop(self) -> None:
        self._process.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _start(self, models: Sequence[str], http_port: int | None) -> None:
        options = [f"--model-config-name={self._config_name}"] if self._config_name else []
        options += self._options
        for model in models:
            folder = repository.model_folder(self._repositories, model)
            repository.read_config(folder, self._config_name)  # its errors are clearer
            _mark_as_changed(folder)
            options.append(f"--load-model={model}")

        for attempts_left in (2, 1, 0):
            self._port = network.free_http_port() if http_port is None else http_port
            network.require_free(self._port)
            self._process = Process(self._repositories, self._port, options, gpu=self._gpu)
            try:
                # Listing sockets takes milliseconds, from cores that the models need to load.
                self._wait(self._is_listening, "Triton did not start", 0, self._timeout, pause=0.1)
                break
            except BaseException as error:
                self._process.stop()
                if isinstance(error, LoadError):
                    error.log = self.log()
                # Someone else can take a port between our check and Triton's bind.
                lost_port = isinstance(error, LoadError) and "already in use" in str(error)
                if not (lost_port and attempts_left):
                    raise
        self._loaded = {model: {} for model in models}

    def _allows(self, service: str) -> bool:
        return not re.search(rf"--allow-{service}[= ](?i:false|off|0)", " ".join(self._options))

    def _is_listening(self) -> bool:
        ports = enumerate(["http", "grpc", "metrics"], start=self._port)
        wanted = {port for port, service in ports if self._allows(service)}
        return wanted <= self._process.listening_ports()

    def _is_unloading(self, model: str) -> bool:
        index = requests.post(f"http://{self.http}/v2/repository/index", timeout=10).json()
        return any(entry["name"] == model and entry.get("state") == "UNLOADING" for entry in index)

    def _control(
        self,
        action: str,
        model: str,
        body: dict[str, Any],
        until: Callable[[], bool] = lambda: True,
    ) -> None:
        if not self.running:
            raise LabError("This Triton has stopped. Restart it, or start a new one.")
        if not self._allows("http"):
            raise LabError(f"Cannot {action} with HTTP switched off. Use models= at the start.")
        url = f"http://{self.http}/v2/repository/models/{model}/{action}"
        failure = f"Triton could not {action} {model!r}"
        since = self._process.log_size
        # In a thread, so that this one can watch the log: some failures are never answered.
        thread = ThreadPoolExecutor(1)
        call = thread.submit(requests.post, url, json=body, timeout=self._timeout + 10)
        thread.shutdown(wait=False)
        try:
            limit = min(self._timeout, UNLOAD_SECONDS) if action == "unload" else self._timeout
            self._wait(
                lambda: call.done() and not call.exception() and until(), failure, since, limit
            )
        except _Hung as error:
            # The stuck load would block every later load of this model.
            self._loaded.pop(model, None)
            self.restart()
            if action == "unload":  # a request that never ended held it; now it is gone
                print(
                    f"{model} did not unload, so Triton was restarted without it.", file=sys.stderr
                )
                return
            raise LoadError(f"{error}\nTriton was restarted without this model.") from None
        if not call.result().ok:
            answer = self.with_real_paths(call.result().json()["error"])
            cause = log.root_cause(self._process.log(since)) or answer
            raise LoadError(f"{failure}:\n{cause}\nCorrect that, then load the model again.")

    def _wait(
        self, done: Callable[[], bool], failure: str, since: int, limit: float, pause: float = 0.02
    ) -> None:
        deadline = time.monotonic() + limit
        while not done():
            running = self.running  # before the log is read, so that its last words are there
            news = self._process.log(since)
            if not running:
                cause = log.root_cause(news) or f"It exited. Its log ends:\n{log.tail(news)}"
                raise LoadError(f"{failure}:\n{cause}")
            if re.search(log.STUB_FAILED, news):
                raise _Hung(f"{failure}:\n{log.root_cause(news)}")
            if time.monotonic() > deadline:
                raise _Hung(
                    f"{failure} within {limit:g} s. Its log ends:\n{log.tail(news)}\n"
                    "Look for something that blocks in initialize() or in the model's imports. "
                    "If the model is only slow, raise TRITONLAB_LOAD_TIMEOUT."
                )
            time.sleep(pause)


def _mark_as_changed(folder: Path) -> bool:
    """Make the next load run the code as it is now. False if the folder is read-only.

    Triton skips a model whose files look unchanged, even if it has crashed or a module that it
    imports was edited. Python reuses bytecode after a same-size edit within one second.
    """
    try:
        for bytecode in [*folder.glob("__pycache__"), *folder.glob("[0-9]*/**/__pycache__")]:
            shutil.rmtree(bytecode)
        # The version folders, not model.py, which may be open in an editor.
        for version in folder.glob("[0-9]*/"):
            # Or the import would write bytecode, and an ensemble's load take that for an edit.
            compileall.compile_dir(version, maxlevels=0, quiet=2)
            os.utime(version)
    except OSError:
        return False
    return True


def _override(config: dict[str, Any], parameters: Mapping[str, str]) -> dict[str, Any]:
    # Triton does not merge: what we send replaces the whole config.
    replaced = {key: {"string_value": value} for key, value in parameters.items()}
    whole = {**config, "parameters": {**config.get("parameters", {}), **replaced}}
    return {"parameters": {"config": json.dumps(whole)}}
