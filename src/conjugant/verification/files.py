"""A Python file that defines `model` and `claim`."""

import runpy
import sys
import traceback
from contextlib import redirect_stdout
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from conjugant.errors import InputError
from conjugant.result import Result
from conjugant.verification.verdict import verify

_CLAIMS = ("claim", "log_evidence", "predictive", "mode")


def verify_file(path: str | PathLike[str], **options: Any) -> Result:
    """Run the file, as Python would, and verify what it defines. `options` are those of `verify`.

    The file defines `model` and any of `claim`, `log_evidence`, `predictive` and `mode`. What it
    prints goes to standard error.
    """
    file = Path(path)
    if not file.is_file():
        raise InputError(f"There is no file {str(file)!r}.")
    folder = str(file.resolve().parent)
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):
            defined = _run(file)
            claims = {name: defined[name] for name in _CLAIMS if name in defined}
            if "model" not in defined or not claims:
                missing = "claim" if "model" in defined else "model"
                raise InputError(f"{file.name} does not define `{missing}`.")
            result = verify(defined["model"], **claims, **options)
    finally:
        sys.path.remove(folder)
    return replace(result, variant=defined["model"].name or file.stem)


def _run(file: Path) -> dict[str, Any]:
    try:
        return runpy.run_path(str(file), run_name="__conjugant__")
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(file)]
        place = f" at line {lines[-1]}" if lines else ""
        cause = " ".join(str(error).split())
        raise InputError(f"{file.name} raised {type(error).__name__}{place}: {cause}") from error
