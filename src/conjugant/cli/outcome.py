"""What becomes of a result: its replay line, its report, its printout and its exit status."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from conjugant.cli import status, terminal
from conjugant.cli.options import TableFormat
from conjugant.cli.terminal import say, say_columns
from conjugant.core.records import Provenance, Verdict
from conjugant.reports import ranking, tables, wording
from conjugant.results.result import Result, ResultSet
from conjugant.storage import document

_MOST_ROWS = 24


def with_replay(whole: Result | ResultSet, words: Sequence[str]) -> Result | ResultSet:
    """The result, recording the command line that gives it again."""
    seed = whole.provenance.seed
    command = shlex.join(["conjugant", *_replayed(words, seed)])

    def stamp(provenance: Provenance) -> Provenance:
        return replace(provenance, command=command)

    if isinstance(whole, ResultSet):
        results = tuple(replace(r, provenance=stamp(r.provenance)) for r in whole)
        whole = replace(whole, results=results)
    return replace(whole, provenance=stamp(whole.provenance))


def present(
    whole: Result | ResultSet, page: Path | None, as_json: bool, export: TableFormat | None
) -> int:
    """Print the result in the form that was asked for, and give the exit status."""
    if as_json:
        terminal.print_json(document.summary(whole) | {"report": page and str(page)})
    elif export:
        terminal.print_export(tables.table(whole), export)
    else:
        say(wording.verdict_sentence(whole), whole.verdict)
        _say_result(whole) if isinstance(whole, Result) else _say_set(whole)
        say()
        say(f"Replay: {whole.provenance.command}")
        if page:
            say(f"Report: {page}")
    return status.OF_VERDICT[whole.verdict]


def _replayed(words: Sequence[str], seed: int) -> list[str]:
    """With the seed, and without the scheduler: its address is private and changes nothing."""
    end = words.index("--") if "--" in words else len(words)
    kept, rest = [], iter(words[:end])
    for word in rest:
        if word in ("--seed", "--scheduler"):
            next(rest, None)
        elif not word.startswith(("--seed=", "--scheduler=")):
            kept.append(word)
    return [*kept, "--seed", str(seed), *words[end:]]


def _say_result(result: Result) -> None:
    about = (
        f"{result.variant}: {wording.subject_sentence(result.subject)}" if result.subject else ""
    )
    findings = [finding.text for finding in wording.further_findings(result)]
    caught = wording.sensitivity_sentence(result)
    for line in filter(None, (result.diagnosis, *findings, caught, about)):
        say(line)
    if result.kind == "comparison" and result.settings:
        say(wording.settings_sentence(result.settings))
    say()
    say_columns([(check.name, check.status, check.summary) for check in result.checks], 3, status=1)
    rows = [row for row in result.rows if row.check == "posterior"]
    expected = wording.expected(result)
    if rows:
        say()
        table = tables.comparison_table(rows[:_MOST_ROWS])
        heading = [expected if name == "exact" else name for name in table.columns]
        say_columns([line[1:] for line in (heading, *table.rounded())], 2)
    if len(rows) > _MOST_ROWS:
        say(f"  ... and {len(rows) - _MOST_ROWS} more; --table prints them all.")
    if any(row.z is not None for row in rows):
        say(f"  The checks judge the draws through the {expected} CDF, so their z can differ.")


def _say_set(results: ResultSet) -> None:
    if subject := wording.shared_subject(results):
        say(wording.subject_sentence(subject))
    names = wording.check_names(results)
    rows = [["variant", "verdict", *names]]
    for result in results:
        found = {c.name: c.status.replace("not applicable", "n/a") for c in result.checks}
        label = wording.label(result, results)
        rows.append([label, result.verdict, *(found.get(name, "n/a") for name in names)])
    say()
    say_columns(rows, len(rows[0]), status=1)
    notes = [
        (wording.label(r, results), r.diagnosis) for r in results if r.verdict != Verdict.AGREE
    ]
    for failure in results.failures:
        label = ", ".join(filter(None, (failure.variant, failure.sampler)))
        notes.append((label, f"failed to run. {failure.message}"))
    for label, note in notes:
        say()
        say(f"{label}: {note}")
    for variant, standings in ranking.rankings(results).items():
        say()
        against = f" against the draws of {name}" if (name := standings[0].reference) else ""
        say(f"Samplers on {variant}, the most accurate{against} first:")
        lines = [
            [str(rank), s.sampling.sampler, s.result.verdict, *s.figures]
            for rank, s in enumerate(standings, 1)
        ]
        say_columns([ranking.COLUMNS, *lines], 3, status=2)
