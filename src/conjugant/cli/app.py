"""The commands, gathered. Heavy libraries load only inside the command that needs them."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from conjugant import __version__
from conjugant.cli import checking, derivations, deriving, fitting, marking, publishing, ranking
from conjugant.cli.flags import OneValueEach
from conjugant.cli.status import reported

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Plain help starts in half the time.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"conjugant {__version__}")
        raise typer.Exit


@app.callback()
def conjugant(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Check Bayesian derivations: closed forms against PyMC, with a verdict and a report.

    \b
    Examples:
      conjugant suite
      conjugant fit data.csv "y ~ x"
      conjugant rank data.csv "y ~ x" "y ~ x + z" --out out
      conjugant compare data.csv "y ~ x" --variant normal-gamma --out out
      conjugant verify my_derivation.py
      conjugant derive my_model.py

    Exit status: 0 agree, 1 disagree, 2 bad input, 3 inconclusive, 70 crash, 130 interrupted.
    """


def _register(command: Callable[..., int]) -> None:
    @wraps(command)
    def run(**options: Any) -> None:
        # Caught here, because Typer would give some errors the status of "disagree".
        with reported():
            try:
                status = command(**options)
            except SystemExit as error:
                raise RuntimeError("The code that was run called exit().") from error
            sys.stdout.flush()
        raise typer.Exit(status)

    summary = (inspect.getdoc(command) or "").partition("\n")[0]
    app.command(cls=OneValueEach, short_help=summary)(run)


for _command in (
    checking.suite,
    fitting.fit,
    ranking.rank,
    checking.compare,
    derivations.verify,
    deriving.derive,
    derivations.calibrate,
    publishing.lessons,
    marking.mark,
    publishing.report,
):
    _register(_command)
