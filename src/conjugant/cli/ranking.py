"""The command that sets models side by side. Nothing here loads PyMC."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Context, Option

from conjugant.cli import flags as derived
from conjugant.cli import options, terminal
from conjugant.cli.options import DEFAULT_HELP, VARIANT_HELP, TableFormat
from conjugant.cli.terminal import say
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.io.streams import rereadable
from conjugant.results.ranking import PROBABILITY, Ranking


class By(StrEnum):
    LOO = "loo"
    EVIDENCE = "evidence"


@derived.with_flags(settings=True)
def rank(
    context: Context,
    file: options.File,
    formulas: Annotated[
        list[str],
        Argument(metavar="FORMULA...", help="With one target. They are run as your code."),
    ],
    variant: Annotated[
        list[str] | None, Option(metavar="V", help=f"{VARIANT_HELP} Repeatable. {DEFAULT_HELP}")
    ] = None,
    by: Annotated[By, Option(help="What decides the order.")] = By.LOO,
    sweep: Annotated[
        list[str] | None,
        Option(metavar="SETTING=1,10,100", help="Fit again at each of these values. Repeatable."),
    ] = None,
    predict: Annotated[
        str | None, Option(metavar="FILE", help="Predict these rows; --table then prints them.")
    ] = None,
    out: options.Out = None,
    as_json: options.Json = False,
    export: options.Export = None,
    **flags: Any,
) -> int:
    """Rank every formula under every variant, by leave-one-out and by evidence.

    \b
    Examples:
      conjugant rank data.csv "y ~ x" "y ~ x + z" --variant g-prior --out out
      conjugant rank data.csv "y ~ x" --variant reference --variant normal-gamma --predict new.csv
      conjugant rank data.csv "y ~ x" --variant g-prior --sweep g=1,10,100 --out out
    """
    from conjugant import storage
    from conjugant.api.rank import rank_models

    terminal.check_one_format(as_json, export)
    if file == predict == "-":
        raise InputError("Standard input can be read once: give --predict a file.")
    if out:
        storage.check_destination(out)
    values = _sweeps(sweep or [])
    with terminal.working():
        source = rereadable(file)
        formulas = list(dict.fromkeys(formulas))
        sets = _on_shared_rows([derived.read(source(), formula, flags) for formula in formulas])
        wanted = [variant or [derived.default_variant(data)] for data in sets]
        names = list(dict.fromkeys(name for each in wanted for name in each))
        variants = dict(zip(names, derived.variants(names, flags), strict=True))
        models = {
            f"{formula}, {variants[name].name}" if len(names) > 1 else formula: (
                variants[name],
                data,
            )
            for formula, data, each in zip(formulas, sets, wanted, strict=True)
            for name in each
        }
        if len(models) < 2 and not values:
            raise InputError("There is one model: add a formula, a second --variant or a --sweep.")
        criterion: Any = by.value
        ranking = rank_models(models, by=criterion, sweep=values or None, predict=predict)
        ranking = replace(ranking, command=shlex.join(["conjugant", *context.obj]))
        page = ranking.save(out) if out else None
    return present(ranking, page, as_json, export)


def present(ranking: Ranking, page: Path | None, as_json: bool, export: TableFormat | None) -> int:
    """Print a ranking in the form that was asked for."""
    from conjugant.reports import ranking_words, wording
    from conjugant.reports.tables import Table, table
    from conjugant.storage.ranking import to_document

    if as_json:
        terminal.print_json(to_document(ranking) | {"report": page and str(page)})
        return 0
    scores, predictions = table(ranking), table(ranking, part="predictions")
    subject = ranking.details.models[0].subject
    about = wording.subject_sentence(subject)
    if export:
        terminal.warn(*[about] * bool(subject.dropped_rows), *ranking.notes)
        terminal.print_export(predictions if predictions.rows else scores, export)
        return 0
    say(ranking_words.headline(ranking))
    say(ranking_words.data_sentence(ranking))
    points = [
        (p.model, p.setting, p.value, p.loo, p.loo_se, p.log_evidence)
        for p in ranking.details.sweep
    ]
    swept = Table(("model", "setting", "value", "loo", "loo_se", "log_evidence"), points, 2)
    # The scores hold evidences only if all of them can be compared.
    groups = () if any(s.probability for s in ranking) else ranking.details.evidence
    evidences = {
        f"By evidence, among models that compare with “{group[0].name}”": Table(
            ("name", "log_evidence", "probability"),
            [(s.name, s.log_evidence, s.probability) for s in group],
            1,
        )
        for group in groups
    }
    for heading, shown in {
        f"Ranked by {ranking_words.CRITERIA[ranking.by]}": scores,
        **evidences,
        "Sweep": swept,
        f"Predictions, noise included, with central {PROBABILITY:.0%} intervals": predictions,
    }.items():
        if shown.rows:
            say()
            say(f"{heading}:")
            terminal.say_table(shown)
    for line in ["", *ranking.notes] * bool(ranking.notes) + ["", f"Report: {page}"] * bool(page):
        say(line)
    return 0


def _sweeps(given: Sequence[str]) -> dict[str, list[float]]:
    sweeps: dict[str, list[float]] = {}
    for text in given:
        key, _, listed = text.rpartition("=")
        setting, bracket, name = key.strip().partition("[")
        try:
            values = [float(value) for value in listed.strip(" []").split(",")]
        except ValueError:
            values = []
        if not (setting and values):
            raise InputError(
                f"--sweep takes a setting and numbers, as in g=1,10,100, not {text!r}."
            )
        sweeps.setdefault(setting.replace("-", "_") + bracket + name, []).extend(values)
    return sweeps


def _on_shared_rows(sets: list[Data]) -> list[Data]:
    """A row that one formula drops for a missing value is dropped from them all."""
    if not any(data.origin.dropped_rows for data in sets):
        return sets
    shared = reduce(np.intersect1d, (np.asarray(data.row_numbers) for data in sets))
    return [data.dropping(~np.isin(data.row_numbers, shared)) for data in sets]
