"""Run each job in a process of its own, within limits on time and memory.

The caller starts one supervisor, a fresh interpreter that loads the libraries once and forks for
each job. So a job starts in milliseconds, and inherits neither a notebook's threads and memory
nor the right answers.
"""

import ast
import importlib
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import cloudpickle
import psutil

from conjugant.core.cores import usable_cores
from conjugant.marking.attempt import ANSWERS, Job, attempt

INSIDE = "CONJUGANT_MARKING"
"""Set in the environment of a submission."""
_START = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as p; p.supervise(sys.argv[1])"
_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
# Importing these takes far longer than marking, and is no fault of the student's.
_LIBRARIES = frozenset({"numpy", "scipy", "pandas", "matplotlib", "sklearn", "seaborn"})
# Processor time is what is limited, so that a busy machine fails nobody. The clock gets this
# many times as long, and catches a function that sleeps or waits.
_PATIENCE = 5
# Memory fills at a few gigabytes a second, so a process overshoots by about 100 MB.
_WATCH_SECONDS = 0.025


@dataclass(frozen=True)
class Limits:
    seconds: float
    megabytes: float


def run(
    jobs: Sequence[Job], limits: Limits
) -> Generator[tuple[int, list[dict[str, Any]], str], None, None]:
    """As each job ends: its index, the records it wrote, and why it would have stopped short."""
    environment = os.environ | dict.fromkeys(_ONE_THREAD, "1")
    environment |= {"MPLBACKEND": "Agg", INSIDE: "1"}
    with tempfile.TemporaryDirectory(prefix="conjugant-", ignore_cleanup_errors=True) as scratch:
        Path(scratch, "jobs").write_bytes(cloudpickle.dumps((jobs, limits)))
        command = [sys.executable, "-B", "-c", _START, scratch, *map(os.path.abspath, sys.path)]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=environment, text=True
        ) as supervisor:
            assert supervisor.stdout is not None
            try:
                for _ in jobs:
                    if not (line := supervisor.stdout.readline()):
                        raise RuntimeError("The process that runs the submissions ended early.")
                    index, ending = json.loads(line)
                    yield index, _records(Path(scratch, str(index), ANSWERS)), ending
                    shutil.rmtree(Path(scratch, str(index)), ignore_errors=True)
            finally:
                supervisor.terminate()


def _records(path: Path) -> list[dict[str, Any]]:
    records = []
    with suppress(OSError, ValueError), path.open() as file:  # A kill can cut the last line.
        for line in file:
            records.append(json.loads(line))
    return records


def supervise(scratch: str) -> None:
    """Run the jobs saved in `scratch`, one for each core at a time, and print how each ended."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit())
    jobs, limits = pickle.loads(Path(scratch, "jobs").read_bytes())
    # Windows cannot fork, and macOS cannot once its system libraries are loaded.
    forks = sys.platform == "linux"
    context: Any = multiprocessing.get_context("fork" if forks else "spawn")
    files = {job.source for job in jobs if forks and isinstance(job.source, Path)}
    for module in sorted({name for file in files for name in _imports(file)}):
        if module.partition(".")[0] in _LIBRARIES and "__main__" not in module:
            with suppress(Exception), redirect_stdout(None), catch_warnings(action="ignore"):
                importlib.import_module(module)
    room = int(psutil.virtual_memory().available / 1e6 / limits.megabytes)
    slots = max(1, min(usable_cores(), room))
    waiting, running = deque(enumerate(jobs)), dict[int, Any]()
    held, started = psutil.Process().memory_info().rss, {}
    try:
        while waiting or running:
            while waiting and len(running) < slots:
                index, job = waiting.popleft()
                (folder := Path(scratch, str(index))).mkdir()
                deadline = 2 * _PATIENCE * limits.seconds
                process = context.Process(target=attempt, args=(job, folder, deadline))
                process.start()
                running[index], started[index] = process, time.monotonic()
            ended = wait([process.sentinel for process in running.values()], _WATCH_SECONDS)
            for index, process in list(running.items()):
                if done := process.sentinel in ended or not process.is_alive():
                    ending = "It ends the Python process, by a crash or an exit."
                elif not (ending := _excess(process.pid, started[index], held, limits)):
                    continue
                _end(running.pop(index), stopped=not done)
                print(json.dumps([index, ending]), flush=True)
    finally:
        for process in running.values():
            _end(process, stopped=True)


def _imports(file: Path) -> Iterator[str]:
    """The modules that a file may import. One that does not parse is reported when it is run."""
    with suppress(Exception):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _excess(pid: int, started: float, held: int, limits: Limits) -> str:
    """The limit that a process and its children have passed, beyond the memory `held` at first."""
    seconds, memory, waited = 0.0, 0, time.monotonic() - started
    if waited < _WATCH_SECONDS:
        return ""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in (process, *process.children(recursive=True)):
            seconds += sum(member.cpu_times()[:4])
            memory += member.memory_info().rss
    if memory - held > limits.megabytes * 1e6:
        return f"It was stopped at the memory limit of {limits.megabytes:,g} MB."
    if seconds > limits.seconds or waited > _PATIENCE * limits.seconds:
        return (
            f"It was stopped at the time limit of {limits.seconds:g} s: is there an endless loop?"
        )
    return ""


def _end(process: Any, *, stopped: bool) -> None:
    """End a process with all that it started: its descendants, and the orphans of its group."""
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True) if stopped else ():
            with suppress(psutil.Error):
                child.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.join()
    process.close()
