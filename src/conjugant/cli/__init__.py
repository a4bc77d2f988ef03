"""The command line."""

import gc
import sys
from collections.abc import Sequence
from typing import NoReturn

from conjugant.cli.status import reported


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit. `arguments` default to the process's own."""
    whole_process = arguments is None
    if whole_process:
        # Importing PyMC makes millions of objects that never die; sweeping them is wasted time.
        gc.set_threshold(200_000)
        # Buffered whatever PYTHONUNBUFFERED says: a raw write that is cut short raises nothing.
        sys.stdout = open(  # noqa: SIM115
            sys.stdout.fileno(),
            "w",
            encoding=sys.stdout.encoding,
            errors="backslashreplace",
            closefd=False,
        )
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with reported():
            from conjugant.cli.app import app

            app(args=words, prog_name="conjugant", obj=words)
    finally:
        if whole_process:
            gc.freeze()
    raise SystemExit(0)
