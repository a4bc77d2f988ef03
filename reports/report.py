"""The page on one result: a comparison, a verification or a calibration."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from conjugant.records import Row
from conjugant.reports import formulas, text, wording
from conjugant.reports.figures import curves, draws
from conjugant.reports.figures.panels import Plate, house_style
from conjugant.reports.pages import render
from conjugant.reports.tables import comparison_table
from conjugant.result import Result

_OPEN_ROWS, _MOST_ROWS = 12, 400


@dataclass(frozen=True)
class _Block:
    """One check's part of the table: the rows in view, and those behind a fold."""

    check: str
    total: int
    shown: list[list[str]]
    folded: list[list[str]]


def report_page(result: Result, front_page: str | None = None) -> str:
    """Self-contained HTML. `front_page` is the address of the set that the result belongs to."""
    answer = (curves.slices, draws.calibration, draws.marginals, draws.pairs, curves.ecdfs)
    settings = dict(result.settings)
    failed_fits = settings.pop("failed_fits", [])
    known = result.kind != "verification" and result.variant in formulas.FORMULAS
    return render(
        "report.html",
        result=result,
        front_page=front_page,
        text=text,
        wording=wording,
        formulas=formulas.FORMULAS[result.variant] if known else (),
        notation=formulas.NOTATION,
        symbols=formulas.SYMBOLS if known else {},
        settings={name: value for name, value in settings.items() if value is not None},
        failed_fits=failed_fits,
        blocks=[_block(name, result.rows) for name in dict.fromkeys(r.check for r in result.rows)],
        plates=_plates(result, *answer, curves.predictives),
        diagnostic_plates=_plates(result, draws.traces, draws.ranks, curves.identity),
        mixing=_mixing(result),
    )


def _plates(result: Result, *makers: Callable[[Result], Plate | None]) -> list[Plate]:
    with house_style():
        return [plate for make in makers if (plate := make(result))]


def _block(check: str, every: tuple[Row, ...]) -> _Block:
    rows = [row for row in every if row.check == check]
    worst = sorted(range(len(rows)), key=lambda i: -abs(rows[i].z or 0))
    most_shown = _OPEN_ROWS if check == "posterior" else _OPEN_ROWS // 2

    def cells(indices: list[int]) -> list[list[str]]:
        return [line[1:] for line in comparison_table([rows[i] for i in sorted(indices)]).rounded()]

    return _Block(check, len(rows), cells(worst[:most_shown]), cells(worst[most_shown:_MOST_ROWS]))


def _mixing(result: Result) -> list[Any]:
    """The quantities with the fewest effective draws, in their own order."""
    every = result.sampling.mixing if result.sampling else ()
    worst = sorted(every, key=lambda mixing: mixing.ess_bulk or 0)[:_OPEN_ROWS]
    return [mixing for mixing in every if mixing in worst]
