"""What is printed. Text is never read as markup, and is plain when piped."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import typer

from conjugant.cli.options import TableFormat
from conjugant.core.errors import InputError
from conjugant.reports.text import printable

if TYPE_CHECKING:
    from conjugant.reports.tables import Table

_COLOURS = {"agree": "green", "pass": "green", "disagree": "red", "fail": "red"}
_COLOURS |= {"inconclusive": "yellow", "failed": "yellow"}
_QUIET_SECONDS = 1.0


def say(text: str = "", status: str | None = None) -> None:
    line = printable(text)
    typer.echo(typer.style(line, fg=_COLOURS.get(status), bold=True) if status else line)


def warn(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


def say_columns(
    rows: Sequence[Sequence[str]], text_columns: int, status: int | None = None
) -> None:
    """Aligned, with numbers to the right and nothing cut short. Column `status` is coloured."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def aligned(index: int, cell: str) -> str:
        gap = " " * (widths[index] - cell_len(cell))
        shown = typer.style(cell, fg=_COLOURS.get(cell)) if index == status else cell
        return shown + gap if index < text_columns else gap + shown

    lines = ("  ".join(aligned(*cell) for cell in enumerate(row)).rstrip() for row in cells)
    typer.echo("\n".join(f"  {line}" for line in lines))


def say_table(table: Table) -> None:
    say_columns([table.columns, *table.rounded()], table.text_columns)


def print_export(table: Table, kind: TableFormat) -> None:
    sys.stdout.write(getattr(table, f"to_{kind}")())


def print_json(document: Any) -> None:
    from conjugant.storage.document import strict_json

    sys.stdout.write(strict_json(document))


def check_one_format(as_json: bool, export: TableFormat | None) -> None:
    if as_json and export:
        raise InputError("--json and --table each take the whole output: give one of them.")


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """Show progress on standard error, where anything that the work prints goes too."""
    with redirect_stdout(sys.stderr):
        if not sys.stderr.isatty():
            yield _log()
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("starting") as spinner:
            yield lambda message: spinner.update(Text(printable(message)))


def _log() -> Callable[[str], None]:
    """A line a second at most, so that a long run does not flood a log."""
    last = -math.inf

    def write(message: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _QUIET_SECONDS:
            last = time.monotonic()
            warn(message)

    return write
