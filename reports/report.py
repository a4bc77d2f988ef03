"""The page on one result: a comparison, a verification or a calibration."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from conjugant import catalogue
from conjugant.analytic import notation
from conjugant.core.records import Mixing, Row, Status
from conjugant.reports import text, wording
from conjugant.reports.figures import calibration, curves, draws, pairs, predictive
from conjugant.reports.figures.panels import PanelGroup, house_style
from conjugant.reports.pages import render
from conjugant.reports.tables import comparison_table
from conjugant.results.result import Result

_OPEN_ROWS, _MOST_ROWS = 12, 400
_OPEN_LINES = 30
_FAR = 4

type _Line = tuple[list[str], bool]
"""A row's cells, and whether to mark it as one of those that failed its check."""


@dataclass(frozen=True)
class _Block:
    """One check's part of the table: the rows in view, and those behind a fold."""

    check: str
    total: int
    trusted: bool
    shown: list[_Line]
    folded: list[_Line]


def report_page(result: Result, front_page: str | None = None) -> str:
    """Self-contained HTML. `front_page` is the address of the set that the result belongs to."""
    answer = (curves.errors, draws.marginals, pairs.pairs, curves.ecdfs, predictive.predictives)
    settings = _flattened(result.settings)
    failed_fits = settings.pop("failed_fits", [])
    formulas = () if result.subject is None else catalogue.formulas(result.variant)
    return render(
        "report.html",
        result=result,
        front_page=front_page,
        text=text,
        wording=wording,
        formulas=formulas,
        notation=notation.NOTATION,
        symbols=notation.SYMBOLS if formulas else {},
        settings={name: value for name, value in settings.items() if value is not None},
        failed_fits=failed_fits,
        core_source=_core(result.model_source),
        blocks=[_block(name, result) for name in dict.fromkeys(r.check for r in _compared(result))],
        coefficients=_coefficients(result),
        leading_figures=_figures(result, pairs.pair_slices, curves.slices, calibration.calibration),
        figures=_figures(result, *answer),
        diagnostic_figures=_figures(result, draws.traces, draws.ranks, curves.identity),
        mixing=_mixing(result),
    )


def _figures(result: Result, *makers: Callable[[Result], PanelGroup | None]) -> list[PanelGroup]:
    with house_style():
        return [figure for make in makers if (figure := make(result))]


def _flattened(settings: dict[str, Any]) -> dict[str, Any]:
    """A kernel's own settings get a line each."""
    lines = {}
    for name, value in settings.items():
        inner = dict(value) if isinstance(value, dict) and "name" in value else {"name": value}
        lines[name] = inner.pop("name")
        lines |= {f"{name} {key}": item for key, item in _flattened(inner).items()}
    return lines


def _core(source: str) -> str:
    """Of a long module, the model itself, and then the likelihood that is defined ahead of it."""
    _, *parts = source.split("\n\n\n")
    if len(parts) < 2 or source.count("\n") <= _OPEN_LINES:
        return source
    last = next((k for k, part in enumerate(parts) if part.startswith("def model(")), 0)
    return "\n\n\n".join(parts[last::-1])


def _compared(result: Result) -> list[Row]:
    return [row for row in result.rows if None not in (row.exact, row.mcmc)]


def _coefficients(result: Result) -> dict[str, dict[str, str]]:
    """By quantity and heading, the numbers that only one side has, as a lasso's weights."""
    cells: dict[str, dict[str, str]] = {}
    for row in result.rows:
        if (row.exact is None) != (row.mcmc is None):
            value = text.measured(row.exact if row.mcmc is None else row.mcmc, row.mcse)
            heading = f"Exact {row.statistic}" if row.mcmc is None else f"{row.statistic} of draws"
            cells.setdefault(row.quantity, {})[heading.capitalize()] = value
    return dict(list(cells.items())[:_MOST_ROWS])


def _block(check: str, result: Result) -> _Block:
    rows = [row for row in _compared(result) if row.check == check]
    status = next((c.status for c in result.checks if c.name == check), None)
    worst = sorted(range(len(rows)), key=lambda i: -abs(rows[i].z or 0))
    most_shown = _OPEN_ROWS if check == "posterior" else _OPEN_ROWS // 2

    def lines(indices: list[int]) -> list[_Line]:
        chosen = [rows[i] for i in sorted(indices)]
        return [
            (cells[1:], status == Status.FAIL and abs(row.z or 0) > _FAR)
            for row, cells in zip(chosen, comparison_table(chosen).rounded(), strict=True)
        ]

    shown, folded = lines(worst[:most_shown]), lines(worst[most_shown:_MOST_ROWS])
    return _Block(check, len(rows), status != Status.INCONCLUSIVE, shown, folded)


def _mixing(result: Result) -> list[Mixing]:
    """The quantities with the fewest effective draws, in their own order."""
    every = result.sampling.mixing if result.sampling else ()
    worst = sorted(every, key=lambda mixing: mixing.ess_bulk or 0)[:_OPEN_ROWS]
    return [mixing for mixing in every if mixing in worst]
