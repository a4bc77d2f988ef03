"""Run a user's Python file, for the names that it defines."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from os import PathLike
from pathlib import Path
from typing import Any

from conjugant.core.errors import InputError
from conjugant.io.namespaces import variables_of

_DEFINED: ContextVar[dict[str, Any] | None] = ContextVar("defined", default=None)


@contextmanager
def definitions(path: str | PathLike[str], needed: str) -> Iterator[dict[str, Any]]:
    """The names that the file defines, `needed` among them. It can import its neighbours."""
    file = Path(path)
    if not file.is_file():
        raise InputError(f"There is no file {str(file)!r}.")
    folder, loaded = file.resolve().parent, set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):
            defined = _run(file)
            if needed not in defined:
                raise InputError(f"{file.name} does not define `{needed}`.")
            with _running(defined):
                yield defined
    finally:
        sys.path.remove(str(folder))
        # A neighbour that stayed loaded would hide an edit to it, or another folder's namesake.
        for name in set(sys.modules) - loaded:
            if Path(getattr(sys.modules[name], "__file__", None) or "/").parent == folder:
                del sys.modules[name]


@contextmanager
def _running(defined: dict[str, Any]) -> Iterator[None]:
    token = _DEFINED.set(defined)
    try:
        yield
    finally:
        _DEFINED.reset(token)


def user_names() -> dict[str, Any]:
    """The variables of the file that is being run, or else of the code that called Conjugant."""
    if (defined := _DEFINED.get()) is not None:
        return defined
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    ours = [f for f in frames if f.f_globals.get("__name__", "").partition(".")[0] == "conjugant"]
    caller = ours[-1].f_back
    return variables_of(caller) if caller else {}


def _run(file: Path) -> dict[str, Any]:
    try:
        return runpy.run_path(str(file), run_name="__conjugant__")
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(file)]
        place = f" at line {lines[-1]}" if lines else ""
        cause = " ".join(str(error).split())
        raise InputError(f"{file.name} raised {type(error).__name__}{place}: {cause}") from error
