"""The command line."""

import gc
import io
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
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with reported():
            from conjugant.cli.app import app

            app(args=words, prog_name="conjugant", obj=words)
    finally:
        if whole_process:
            gc.freeze()
    raise SystemExit(0)
