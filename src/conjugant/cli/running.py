"""The course of every command that ends in a verdict: check, work, save, print."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context

from conjugant.cli import options, terminal
from conjugant.core.errors import InputError

if TYPE_CHECKING:
    from conjugant.core.draws import Progress
    from conjugant.results.result import Result, ResultSet


def run(
    context: Context,
    work: Callable[[Progress], Result | ResultSet],
    out: Path | None,
    as_json: bool,
    export: options.TableFormat | None,
    labels: Iterable[str] = (),
) -> int:
    from conjugant import storage
    from conjugant.cli import outcome

    terminal.check_one_format(as_json, export)
    if out:
        storage.check_destination(out, labels)
    whole = None
    try:
        with terminal.working() as progress:
            whole = outcome.with_replay(work(progress), context.obj)
            page = storage.save(whole, out, progress) if out else None
    except (InputError, OSError):
        if whole is not None:  # The verdict outlives a full disk.
            outcome.present(whole, None, as_json, export)
        raise
    return outcome.present(whole, page, as_json, export)


def given(**options: Any) -> dict[str, Any]:
    """The options that were given, so that the library's defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def executor_at(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    from conjugant.integrations.executors import dask_executor

    return dask_executor(address)


def source_of_draws(
    sampling: dict[str, Any], against: list[Path] | None, names: list[str] | None, kind: str | None
) -> dict[str, Any]:
    """The keywords that say where draws come from: `sampling`'s flags, or files."""
    if not against:
        if names or kind:
            raise InputError("--names and --kind describe the draws of --against: give that too.")
        return given(**sampling)
    if unused := list(given(**sampling)):
        raise InputError(f"--against brings its own draws, so --{unused[0]} does not apply.")
    return given(against=against if len(against) > 1 else against[0], names=names, kind=kind)
