"""The command that derives a model's formulas."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from conjugant.cli import options, terminal


def derive(
    file: Annotated[
        Path, Argument(metavar="FILE.py", help="Defines `model`. It is run as your code.")
    ],
    out: options.Out = None,
    latex: Annotated[bool, Option("--latex", help="Print LaTeX and nothing else.")] = False,
    seed: options.Seed = None,
) -> int:
    """Derive a PyMC model's conditionals, posterior and evidence.

    \b
    Examples:
      conjugant derive my_model.py
      conjugant derive my_model.py --out out
      conjugant derive my_model.py --latex > appendix.tex
    """
    from conjugant.api.derive import derive_file
    from conjugant.io.folders import check_folder
    from conjugant.reports.derivation import FILES

    if out:
        check_folder(out, FILES)
    with terminal.working() as progress:
        derivation = derive_file(file, seed=seed, progress=progress)
        text = derivation.latex() if latex else repr(derivation)
    for line in text.splitlines():
        terminal.say(line)
    if out:
        terminal.warn(f"Report: {derivation.save(out)}")
    return 0
