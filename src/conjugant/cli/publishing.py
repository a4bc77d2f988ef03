"""The commands that only write pages."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from conjugant.cli import flags as derived
from conjugant.cli import options, terminal
from conjugant.core.cores import usable_cores


@derived.with_flags(settings=False)
def lessons(
    file: options.OptionalFile = None,
    formula: options.OptionalFormula = None,
    out: Annotated[Path, Option(metavar="DIR", help="Write the site here.")] = Path("lessons"),
    only: Annotated[
        list[int] | None, Option(metavar="N", help="Build only this lesson; repeatable.")
    ] = None,
    as_json: options.Json = False,
    **flags: Any,
) -> int:
    """Write the teaching pages; with a file, ML against MAP against Bayes on it.

    \b
    Examples:
      conjugant lessons --out lessons
      conjugant lessons data.csv "y ~ x" --only 8 --out my-lesson
    """
    data = derived.read_if_named(file, formula, flags)
    with terminal.working() as progress:
        from conjugant.reports.lessons import build

        page = build(out, data, progress, only=only or None, processes=usable_cores())
    terminal.print_json({"lessons": str(page)}) if as_json else terminal.say(f"Lessons: {page}")
    return 0


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that holds results.json.")],
    as_json: options.Json = False,
    export: options.Export = None,
) -> int:
    """Draw a saved result's pages again, without sampling.

    \b
    Examples:
      conjugant report out
      conjugant report out --table latex > table.tex
    """
    from conjugant import storage
    from conjugant.cli import outcome, ranking
    from conjugant.results.ranking import Ranking

    terminal.check_one_format(as_json, export)
    with terminal.working() as progress:
        whole, page = (storage.load(folder), None) if export else storage.redraw(folder, progress)
    if isinstance(whole, Ranking):
        return ranking.present(whole, page, as_json, export)
    return outcome.present(whole, page, as_json, export)
