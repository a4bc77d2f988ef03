"""A result's or a fit's table, as Markdown, LaTeX or CSV. Users' text stays text in each."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.records import Row
from conjugant.reports.text import MISSING, figure, measured, printable
from conjugant.results.ranking import PROBABILITY, Ranking
from conjugant.results.result import Result, ResultSet

if TYPE_CHECKING:
    from conjugant.analytic.fit import Distribution, Fit

type Cell = str | int | float | None

LATEX_ESCAPES = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {mark: "{" + mark + "}" for mark in "[]*"}  # After a row's end, these would be its options.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
# Each number is shown down to the second digit of the first of these that its row has.
_ERRORS = ("mcse", "sd")
_SUMMARY = ("mean", "sd", "lower", "upper")
_DIGITS = {"mcse": 2, "sd": 3, "probability": 3}
_TWO_DECIMALS = ("z", "loo", "loo_se", "loo_behind", "loo_behind_se", "log_evidence")


@dataclass(frozen=True)
class Table:
    """Columns of text, then columns of numbers. `None` is a number that does not exist."""

    columns: tuple[str, ...]
    rows: Sequence[tuple[Cell, ...]]
    text_columns: int

    def records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def rounded(self) -> list[list[str]]:
        """Each cell as it is read: numbers keep the digits that their error makes meaningful."""
        return [[_shown(name, row) for name in self.columns] for row in self.records()]

    def to_csv(self) -> str:
        """Numbers keep every digit. Text that a spreadsheet would run gets a leading quote."""
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerows(map(_inert, row) for row in (self.columns, *self.rows))
        return buffer.getvalue()

    def to_markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return f"| {' | '.join(cells)} |\n"

        split = self.text_columns
        rule = ["---"] * split + ["--:"] * (len(self.columns) - split)
        body = (line([*map(_markdown, row[:split]), *row[split:]]) for row in self.rounded())
        return line(self.columns) + line(rule) + "".join(body)

    def to_latex(self) -> str:
        """A `tabular` that needs no package."""

        def line(cells: Sequence[str], split: int) -> str:
            text = [cell.translate(LATEX_ESCAPES) for cell in cells[:split]]
            return " & ".join([*text, *map(_latex_number, cells[split:])]) + r" \\"

        width, split = len(self.columns), self.text_columns
        head = [rf"\begin{{tabular}}{{{'l' * split}{'r' * (width - split)}}}", r"\hline"]
        head += [line(self.columns, width), r"\hline"]
        body = [line(row, split) for row in self.rounded()]
        return "\n".join([*head, *body, r"\hline", r"\end{tabular}", ""])


def table(
    source: Result | ResultSet | Ranking | Fit, probability: float = 0.95, *, part: str = "scores"
) -> Table:
    """A result's exact against sampled values, or a fit's coefficients with central intervals.

    For a ranking, `part` is "scores", "coefficients", "predictions" or "sweep".
    """
    if isinstance(source, Ranking):
        if probability != PROBABILITY:
            raise InputError(f"A ranking holds only intervals of probability {PROBABILITY}.")
        return Table(*source.cells(part))
    if isinstance(source, Result):
        return comparison_table(source.rows)
    if isinstance(source, ResultSet):
        rows = [
            (result.variant, result.sampling.sampler if result.sampling else "", *row)
            for result in source
            for row in comparison_table(result.rows).rows
        ]
        return Table(("variant", "sampler", *comparison_table(()).columns), rows, 5)
    return _coefficients(source, probability)


def comparison_table(rows: Sequence[Row]) -> Table:
    columns = ("check", "quantity", "statistic", "exact", "mcmc", "mcse", "z")
    return Table(columns, [astuple(row) for row in rows], 3)


def prediction_table(fit: Fit, new_rows: Any, probability: float = 0.95) -> Table:
    """Each new row's predictive, noise included, with rows counted from 1."""
    summary = _summarise(fit.predict(new_rows), probability)
    return _labelled("row", range(1, len(summary["mean"]) + 1), fit.target_names, summary)


def precision_table(fit: Fit, probability: float = 0.95) -> Table:
    """The unknown precisions that have exact marginals: of the noise, and of the weights."""
    rows: list[tuple[Cell, ...]] = []
    for name in _variables(fit)[1:]:
        with suppress(NoClosedFormError):
            summary = _summarise(fit.posterior.marginal(name), probability)
            if np.size(summary["mean"]) == 1:
                rows += _labelled("name", [name], [""], summary).rows
    return Table(("name", *_SUMMARY), rows, 1)


def _coefficients(fit: Fit, probability: float) -> Table:
    variable = _variables(fit)[0]
    try:
        summary = _summarise(fit.posterior.marginal(variable), probability)
    except NoClosedFormError:
        mode = fit.mode[variable]
        unknown = np.full(mode.shape, np.nan)
        summary = {**dict.fromkeys(_SUMMARY, unknown), "mode": mode}
    if hasattr(fit, "inclusion"):
        summary["inclusion"] = fit.inclusion
    return _labelled("name", fit.names, fit.target_names, summary)


def _variables(fit: Fit) -> tuple[str, ...]:
    try:
        return tuple(fit.posterior.variables)
    except NoClosedFormError:
        return tuple(fit.mode)


def check_probability(probability: float) -> None:
    if not 0 < probability < 1:
        raise InputError(f"An interval's probability must lie between 0 and 1, not {probability}.")


def _summarise(distribution: Distribution, probability: float) -> dict[str, Any]:
    check_probability(probability)
    values = distribution.mean(), distribution.std(), *distribution.interval(probability)
    return dict(zip(_SUMMARY, values, strict=True))


def _labelled(
    heading: str, labels: Sequence[Cell], targets: Sequence[str], summary: dict[str, Any]
) -> Table:
    """`summary` holds (labels,) or (labels, targets) arrays."""
    headings = (heading, "target") if len(targets) > 1 else (heading,)
    numbers = np.column_stack([np.ravel(values) for values in summary.values()]).tolist()
    rows = [
        (*key[: len(headings)], *(None if math.isnan(value) else value for value in values))
        for key, values in zip(product(labels, targets), numbers, strict=True)
    ]
    return Table((*headings, *summary), rows, len(headings))


def _shown(column: str, row: dict[str, Any]) -> str:
    value = row[column]
    if isinstance(value, str | int):
        return printable(str(value))
    if column in _TWO_DECIMALS:
        return MISSING if value is None else f"{value:z.2f}"
    if column == "value":
        return f"{value:g}"
    if column in _DIGITS:
        return figure(value, _DIGITS[column])
    error = next((row[name] for name in _ERRORS if name in row), None)
    return measured(value, error if "mcse" in row else error and error / 10)


def _inert(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _markdown(text: str) -> str:
    # An underscore inside a word starts no emphasis, and is too common in names to escape.
    return re.sub(r"[\\`*\[\]<>|$&~!^@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", text)


def _latex_number(text: str) -> str:
    if text == MISSING:
        return "--"
    text = re.sub(r"e(-?\d+)", r" \\times 10^{\1}", text).replace("inf", r"\infty")
    return f"${text}$"
