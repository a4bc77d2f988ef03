"""The command that marks students' code."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from conjugant.cli import options, terminal
from conjugant.cli.running import given
from conjugant.core.errors import InputError
from conjugant.marking.exercises import EXERCISES

_EXERCISE_HELP = (
    f"One of {', '.join(EXERCISES)}; all; or FILE.py for your own. Repeatable. "
    "By default, those that the submissions define."
)


def mark(
    files: Annotated[
        list[Path] | None,
        Argument(metavar="FILE.py...", help="Submissions, or folders of them. They are run."),
    ] = None,
    exercise: Annotated[list[str] | None, Option(metavar="NAME", help=_EXERCISE_HELP)] = None,
    starter: Annotated[bool, Option("--starter", help="Print the file to fill in.")] = False,
    out: options.Out = None,
    seed: Annotated[int | None, Option(metavar="N", help="Of the problems; by default 0.")] = None,
    seconds: Annotated[
        float | None, Option(metavar="S", help="Processor time for one function; by default 3.")
    ] = None,
    megabytes: Annotated[
        float | None, Option(metavar="MB", help="Memory for one function; by default 1000.")
    ] = None,
) -> int:
    """Mark students' NumPy functions against the closed forms.

    \b
    Examples:
      conjugant mark --exercise posterior --starter > posterior.py
      conjugant mark posterior.py --exercise posterior
      conjugant mark submissions --exercise ridge --exercise posterior --out marks

    Exit status: 0 if all is right, 1 if not. Submissions are run as code, with your rights.
    """
    from conjugant.marking import submissions
    from conjugant.marking.exercise import starter_file
    from conjugant.reports.marks import FILES, page_names

    if starter:
        if files or out or not exercise:
            raise InputError("--starter prints a file: give it --exercise, and no file or --out.")
        print(starter_file(submissions.choose(exercise)), end="")
        return 0
    if out:
        from conjugant.io.folders import check_folder

        students, _ = submissions.find(files or (), exercise or ())
        check_folder(out, [*FILES, *page_names(students).values()])
    settings = given(seed=seed, seconds=seconds, megabytes=megabytes)
    with terminal.working() as progress:
        marks = submissions.mark(files or (), exercise or (), progress=progress, **settings)
    for line in repr(marks).splitlines():
        terminal.say(line)
    if out:
        terminal.say(f"Report: {marks.save(out)}")
    elif len(marks.students) > 1:
        terminal.warn("--out DIR writes marks.csv and a page for each student.")
    return 0 if marks.right else 1
