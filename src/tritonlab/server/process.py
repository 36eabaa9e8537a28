"""One run of the tritonserver program, under its supervisor."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO

import psutil

from tritonlab.server import binaries, supervisor
from tritonlab.server.network import LOOPBACK
from tritonlab.settings import cache_folder


def fixed_flags(run: Path) -> list[str]:
    """These go last on the command line, where nothing overrides them."""
    return [
        # Never another address: this release has published flaws that let a caller run code.
        f"--http-address={LOOPBACK}",
        f"--grpc-address={LOOPBACK}",
        f"--metrics-address={LOOPBACK}",
        "--allow-sagemaker=false",  # these two have no flag for an address
        "--allow-vertex-ai=false",
        f"--backend-directory={run}/backends",
        f"--cache-directory={run}/caches",
        f"--backend-config=python,shm-region-prefix-name={run.name}_",
    ]


def supervised(
    run: Path, command: list[str], *, gpu: bool, output: IO[bytes] | None
) -> subprocess.Popen[bytes]:
    """Start Triton. Write to the returned process to stop it."""
    environment = {
        **os.environ,
        **binaries.search_paths(run),
        "TRITONLAB_CACHE": str(cache_folder()),
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    }
    if not gpu:
        # Or Triton would assign a laptop's GPU to models whose PyTorch cannot use it.
        environment["CUDA_VISIBLE_DEVICES"] = ""
    return subprocess.Popen(
        [sys.executable, "-I", supervisor.__file__, str(os.getpid()), str(run), *command],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        env=environment,
        start_new_session=True,  # out of reach of Ctrl-C and Jupyter's Interrupt
    )


class Process:
    def __init__(
        self, repositories: list[Path], http_port: int, options: list[str], *, gpu: bool
    ) -> None:
        self._run = run = binaries.make_run_folder(repositories)
        self._links = dict(
            zip(binaries.repository_links(run, repositories), repositories, strict=True)
        )
        self.command = [
            f"{run}/tritonserver",
            *(f"--model-repository={link}" for link in self._links),
            "--model-control-mode=explicit",
            "--cache-config=local,size=8388608",  # used only by models whose config asks for it
            f"--trace-config=triton,file={run}/trace",  # written only once tracing is switched on
            "--exit-timeout-secs=3",
            *options,  # the last of two values counts
            f"--http-port={http_port}",
            f"--grpc-port={http_port + 1}",
            f"--metrics-port={http_port + 2}",
            *fixed_flags(run),
        ]
        # A nameless file: it stays readable after the server ends, and is never left behind.
        self._log = tempfile.TemporaryFile("ab+")  # noqa: SIM115
        self._supervisor = supervised(run, self.command, gpu=gpu, output=self._log)

    @property
    def running(self) -> bool:
        return self._supervisor.poll() is None

    @property
    def pid(self) -> int:
        return self._supervisor.pid

    def listening_ports(self) -> set[int]:
        """Triton's own. A health check could be answered by another server."""
        with contextlib.suppress(psutil.Error):
            for triton in psutil.Process(self.pid).children():
                sockets = triton.net_connections("tcp")
                return {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
        return set()

    def stubs(self, model: str) -> list[psutil.Process]:
        found = []
        for process in psutil.Process(self.pid).children(recursive=True) if self.running else []:
            with contextlib.suppress(psutil.Error, ValueError):  # one that has ended has no command
                program, code, *_ = process.cmdline()
                if program.endswith("_stub") and Path(code).parent.parent.name == model:
                    found.append(process)
        return found

    @property
    def log_size(self) -> int:
        return os.fstat(self._log.fileno()).st_size

    def log(self, start: int = 0, end: int | None = None) -> str:
        """The log between two values of `log_size`, with the repositories' own paths restored."""
        length = (self.log_size if end is None else end) - start
        return self.with_real_paths(
            os.pread(self._log.fileno(), length, start).decode("utf-8", errors="replace")
        )

    def trace_files(self) -> list[Path]:
        return list(self._run.glob("trace.*"))

    def with_real_paths(self, text: str) -> str:
        for link, repository in self._links.items():
            here = Path.cwd()
            short = repository.relative_to(here) if repository.is_relative_to(here) else repository
            text = text.replace(f"{link}/", f"{short}/")
        return text

    def stop(self) -> None:
        assert self._supervisor.stdin
        if self.running:
            self._supervisor.stdin.write(b"stop")  # closing alone is unseen if we have forked
        with contextlib.suppress(BrokenPipeError):
            self._supervisor.stdin.close()
        self._supervisor.wait()
        supervisor.remove_files(self._run)  # in case the supervisor itself was killed
