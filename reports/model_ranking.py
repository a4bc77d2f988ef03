"""The page of a ranking of models."""

from collections.abc import Sequence

from conjugant.reports import ranking_words, text, wording
from conjugant.reports.figures import models as figures
from conjugant.reports.figures.panels import MOST_PANELS, house_style
from conjugant.reports.pages import render
from conjugant.results.ranking import PROBABILITY, ModelSummary, Prediction, Ranking

_MOST_COEFFICIENTS, _MOST_PREDICTED = 40, 10
"""The page does not grow past these. The exported tables have every row."""


def ranking_page(ranking: Ranking) -> str:
    details = ranking.details
    numbered = list(enumerate(details.models, 1))
    best = numbered[: figures.MOST_MODELS]
    with house_style():
        drawn = {
            "loo": figures.leave_one_out(ranking),
            "forest": figures.forest(numbered[:MOST_PANELS]),
            "predictive": figures.predictives(best, prior=False),
            "prior": figures.predictives(best, prior=True),
            "pit": figures.pit(best),
            "residuals": figures.residuals(best),
        }
        sweeps = []
        for setting in dict.fromkeys(point.setting for point in details.sweep):
            points = [point for point in details.sweep if point.setting == setting]
            takers = [(k, m) for k, m in numbered if any(p.model == m.name for p in points)]
            sweeps.append(figures.sweep(setting, points, takers[: figures.MOST_MODELS]))
    return render(
        "ranking.html",
        ranking=ranking,
        numbered=numbered,
        numbers={model.name: number for number, model in numbered},
        figures=drawn,
        sweeps=sweeps,
        predicted=_predicted(numbered),
        interval=_interval,
        central=text.percent(PROBABILITY),
        most={"models": len(best), "coefficients": _MOST_COEFFICIENTS, "rows": _MOST_PREDICTED},
        words=ranking_words,
        text=text,
        wording=wording,
    )


def _interval(lower: float | None, median: float | None, upper: float | None) -> str:
    """The median and the interval, to the third digit of its width."""
    if lower is None or upper is None or lower == upper:
        return text.figure(median)
    centre, low, high = (text.measured(v, (upper - lower) / 10) for v in (median, lower, upper))
    return f"{centre} [{low}, {high}]"


def _predicted(
    numbered: Sequence[tuple[int, ModelSummary]],
) -> list[tuple[str, int, ModelSummary, dict[str, str]]]:
    """For each new row and model: the row's label, the model, and each method's interval."""

    def cell(p: Prediction, row: int) -> str:
        return _interval(p.lower[row], p.median[row], p.upper[row])

    lines = []
    for row in range(_MOST_PREDICTED):
        for number, model in numbered:
            targets = model.subject.targets
            for target in targets:
                own = [p for p in model.predictions if p.target == target and row < len(p.mean)]
                label = f"{row + 1}" + f", {target}" * (len(targets) > 1)
                cells: dict[str, str] = {p.method: cell(p, row) for p in own}
                lines += [(label, number, model, cells)] * bool(own)
    return lines
