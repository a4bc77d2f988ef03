"""What runs in a student's process: load one function, and record its answer to each problem.

Answers leave as lines of JSON, so nothing of the student's runs where they are judged, and the
lines written so far say where a process was stopped.
"""

import faulthandler
import json
import os
import pickle
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ANSWERS = "answers.jsonl"
MOST_ENTRIES = 10_000
"""In one result. Problems are small, so a larger answer is wrong, and is not worth sending."""
_MOST_CHARACTERS = 300
# Bytes. A loop that writes must not fill the disk on which the others' answers go.
_LARGEST_FILE = 100_000_000


@dataclass(frozen=True)
class Job:
    """`source` is a file, or a pickled function. `results` names what it must return."""

    source: Path | bytes
    function: str
    results: Sequence[str]
    problems: Sequence[Sequence[Any]]


class UnusableError(Exception):
    """What was returned is not the numbers asked for. The message completes "It returns"."""


def as_arrays(value: Any, names: Sequence[str]) -> list[Any]:
    """One array of floats for each name, whatever they were packed in."""
    if value is None:
        raise UnusableError("None: is a return statement missing?")
    if isinstance(value, Mapping) and set(value) == set(names):
        parts = [value[name] for name in names]
    elif len(names) == 1:
        parts = [value]
    else:
        numbers = isinstance(value, np.ndarray) and value.ndim == 1
        parts = list(value) if numbers or isinstance(value, tuple | list) else [value]
    if len(parts) != len(names):
        found = "one result" if len(parts) == 1 else f"{len(parts)} results"
        raise UnusableError(f"{found}, where {len(names)} are wanted: {', '.join(names)}.")
    return [_as_array(part, name) for part, name in zip(parts, names, strict=True)]


def _as_array(part: Any, name: str) -> Any:
    try:
        array = np.real_if_close(np.asarray(part))
        if array.size > MOST_ENTRIES:
            raise UnusableError(f"{array.size:,} numbers for {name}, which is far too many.")
        if part is not None and array.dtype.kind in "biufO":
            return array.astype(float)
    except (TypeError, ValueError):
        pass
    raise UnusableError(f"a {type(part).__name__} for {name}, not an array of real numbers.")


def attempt(job: Job, folder: Path, deadline: float) -> None:
    """Answer the problems, into `folder`. After `deadline` seconds it ends even unsupervised."""
    if sys.platform != "win32":
        import resource

        os.setsid()  # So that whatever it starts can be ended with it.
        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    faulthandler.dump_traceback_later(deadline, exit=True, file=nowhere)
    (folder / "work").mkdir()
    os.chdir(folder / "work")
    with (folder / ANSWERS).open("w", buffering=1) as file:
        _answer(job, lambda **record: print(json.dumps(record), file=file))
    os._exit(0)  # Without waiting for the student's threads.


def _answer(job: Job, write: Callable[..., None]) -> None:
    filename = str(job.source) if isinstance(job.source, Path) else ""
    try:
        if isinstance(job.source, Path):
            sys.argv = [filename]
            sys.path.append(str(job.source.parent))  # Last, so that no classmate hides a library.
            function = runpy.run_path(filename, run_name="__submission__").get(job.function)
        else:
            function = pickle.loads(job.source)
            filename = getattr(getattr(function, "__code__", None), "co_filename", "")
    except BaseException as error:
        return write(status="error", text=f"Loading it raises {_described(error, filename)}")
    if not callable(function):
        return write(status="missing", text=f"The file defines no function {job.function}.")
    write(status="loaded")
    for arguments in job.problems:
        try:
            arrays = as_arrays(function(*deepcopy(arguments)), job.results)
            write(status="answered", values=[array.tolist() for array in arrays])
        except UnusableError as error:
            write(status="wrong", text=f"It returns {error}")
        except NotImplementedError:
            write(status="missing", text="It is not written yet: it raises NotImplementedError.")
        except BaseException as error:
            write(status="error", text=f"It raises {_described(error, filename)}")
    return None


def _described(error: BaseException, filename: str) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == filename]
    cause = str(error)
    if isinstance(error, SyntaxError) and error.lineno and not lines:
        lines, cause = [error.lineno], error.msg
    cause = " ".join(cause[:_MOST_CHARACTERS].split()).rstrip(".")
    place = f" at line {lines[-1]}" if lines else ""
    return f"{type(error).__name__}{place}{': ' * bool(cause)}{cause}."
