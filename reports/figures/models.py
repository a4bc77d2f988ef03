"""Ranked models side by side. Each is known by its number in the ranking."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import bdtrik

from conjugant.core.arrays import Array
from conjugant.reports.dates import date_axis
from conjugant.reports.figures.panels import (
    CHAINS,
    CLAIM,
    DATA,
    DRAWS_DARK,
    EXACT,
    FAINT,
    MOST_PANELS,
    SMALL,
    SQUARE,
    Key,
    Panel,
    PanelGroup,
    finish,
    new_axes,
    span,
)
from conjugant.reports.text import counted, percent
from conjugant.results.ranking import (
    NOISE_SD,
    PROBABILITY,
    Curves,
    Estimate,
    ModelSummary,
    Pit,
    Prediction,
    Ranking,
    Residuals,
    SweepPoint,
)

MOST_MODELS = 6
"""Two rows of panels. The figures show the best so many models, and the tables show them all."""
_MOST_SWEPT = 7
"""Coefficients, which with the two scores fill three rows of panels."""
_COVERAGE = 0.99
_METHODS = {"ML": CLAIM, "MAP": "#009e73", "Bayes": DRAWS_DARK, "prior": "#cc79a7"}
_DASHES = {"ML": (0, (4, 2)), "MAP": (0, (1, 1.5))}
_CENTRAL = f"central {percent(PROBABILITY)} intervals"

type Numbered = Sequence[tuple[int, ModelSummary]]


def leave_one_out(ranking: Ranking) -> PanelGroup | None:
    rows = [
        (number, -s.loo_behind - s.loo_behind_se, -s.loo_behind, -s.loo_behind + s.loo_behind_se)
        for number, s in enumerate(ranking.scores[:MOST_PANELS], 1)
        if s.loo_behind is not None and s.loo_behind_se is not None
    ]
    if len(rows) < 2:
        return None
    caption = "Each model's score less the best one's, with one standard error either side."
    alt = "Each model's leave-one-out score less the best one's"
    panel = _intervals("", alt, rows, [row[0] for row in rows], width=4.8)
    return PanelGroup("Leave-one-out", caption, [panel], wide=True)


def forest(models: Numbered) -> PanelGroup | None:
    found = [(number, {e.name: e for e in model.estimates}) for number, model in models]
    names, cut = _first_names((model.estimates for _, model in models), MOST_PANELS)
    panels = [
        _intervals(
            name,
            f"Each model's interval for {name}",
            [(k, e.lower, e.median, e.upper) for k, own in found if (e := own.get(name))],
            [number for number, _ in models],
        )
        for name in names
    ]
    caption = (
        f"Posterior medians and {_CENTRAL}, each on its own scale. A model that lacks a "
        f"coefficient has no line, and a noise that is taken as known is a dot.{cut}"
    )
    return PanelGroup("Forest plot", caption, panels) if panels else None


def predictives(models: Numbered, *, prior: bool) -> PanelGroup | None:
    methods = ["prior"] if prior else ["ML", "MAP", "Bayes"]
    drawn = [
        (_title(number, model), model.curves, shown)
        for number, model in models
        if model.curves and (shown := [p for p in model.curves.predictions if p.method in methods])
    ]
    if not drawn:
        return None
    caption = f"Medians and {_CENTRAL} of {drawn[0][2][0].target}, noise included"
    if prior:
        caption += (
            ", before the data. A band far wider than the data is a weak prior. Where the prior "
            "leaves one weight flat, such as the intercept, it is given one row to fix the level."
        )
    else:
        caption += (
            ". ML and MAP plug in one value of the weights, and Bayes averages over the posterior. "
            "Where the prior is flat, the three medians coincide."
        )
    if any(curves.axis is None for _, curves, _ in drawn):
        caption += " Separate rows are in the order of their targets."
    keys: list[Key] = [("line", _METHODS[method], method) for method in methods]
    heading = "What the prior predicts" if prior else "ML, MAP and fully Bayesian predictions"
    panels = [_predictive(*each) for each in drawn]
    return PanelGroup(heading, caption, panels, [*keys, ("dot", EXACT, "data")])


def sweep(setting: str, points: Sequence[SweepPoint], models: Numbered) -> PanelGroup | None:
    lines = [
        (_title(number, model), colour, own)
        for (number, model), colour in zip(models, cycle(CHAINS))
        if (own := [p for p in points if p.model == model.name])
    ]
    if not lines:
        return None
    names, cut = _first_names((own[0].estimates for *_, own in lines), _MOST_SWEPT)
    values = np.array([p.value for p in lines[0][2]])
    logarithmic = values[0] > 0 and values[-1] >= 10 * values[0]
    x = np.log10(values) if logarithmic else values
    step = -(-len(x) // 4)
    ticks = {at: f"{v:.3g}" for at, v in zip(x[::step], values[::step], strict=True)}

    def ends(point: SweepPoint, name: str | int) -> tuple[float | None, ...]:
        if isinstance(name, int):
            return None, (point.loo, point.log_evidence)[name], None
        found = next((e for e in point.estimates if e.name == name), None)
        return (found.lower, found.median, found.upper) if found else (None,) * 3

    panels = []
    titles: dict[str | int, str] = {0: "leave-one-out score", 1: "log evidence"}
    for name, title in (titles | {name: name for name in names}).items():
        curves = np.array([[ends(p, name) for p in own] for *_, own in lines], dtype=float)
        if np.isnan(curves).all():
            continue
        axes = new_axes((SMALL[0], 2.1))
        for (_, colour, _), curve in zip(lines, curves, strict=True):
            axes.fill_between(x, curve[:, 0], curve[:, 2], color=colour, alpha=0.13, linewidth=0)
            axes.plot(x, curve[:, 1], "o-", color=colour, markersize=3)
        panels.append(
            finish(
                axes,
                title,
                f"{title} against {setting}",
                span(x),
                span(curves, pad=0.08),
                x_label=setting + " (log scale)" * bool(logarithmic),
                x_ticks=ticks if logarithmic else None,
            )
        )
    caption = (
        f"The scores, and posterior medians with {_CENTRAL}. Evidences can be compared along a "
        f"line, but between lines only as the ranking allows.{cut}"
    )
    keys = [("line", colour, title) for title, colour, _ in lines]
    return PanelGroup(f"As {setting} is swept", caption, panels, keys)


def pit(models: Numbered) -> PanelGroup | None:
    panels = [_pit(_title(number, model), model.pit) for number, model in models if model.pit]
    caption = (
        "Each target's CDF given every other row is uniform under a model that fits. This is "
        "their ECDF minus the uniform one: a hump is bias, and an S is the wrong width. Independent"
        f" uniform values stay inside the band at least {percent(_COVERAGE)} of the time."
    )
    keys = [("line", DRAWS_DARK, "rows"), ("area", FAINT, "what chance allows")]
    return PanelGroup("Leave-one-out PIT", caption, panels, keys) if panels else None


def residuals(models: Numbered) -> PanelGroup | None:
    drawn = [(_title(k, model), model.residuals) for k, model in models if model.residuals]
    if not drawn:
        return None
    window = span(0, *(shown.residual for _, shown in drawn), pad=0.08)
    caption = (
        "Each target less its fitted value, the posterior mean. A curve is a missing term, and a "
        "funnel is noise that varies."
    )
    if (shown := len(drawn[0][1].fitted)) < (rows := models[0][1].subject.rows):
        caption += f" These are about {shown} of the {rows:,} rows, the furthest among them."
    return PanelGroup("Residuals", caption, [_residuals(*each, window) for each in drawn])


def _title(number: int, model: ModelSummary) -> str:
    return f"{number}. {model.name}"


def _floats(values: Any) -> Array:
    return np.array(values, dtype=float)


def _first_names(every: Iterable[Iterable[Estimate]], most: int) -> tuple[list[str], str]:
    """The names that get a panel, the noise's last; and a sentence if some do not."""
    names = list(dict.fromkeys(estimate.name for estimates in every for estimate in estimates))
    weights, noise = [n for n in names if n != NOISE_SD], [NOISE_SD] * (NOISE_SD in names)
    kept = weights[: most - len(noise)]
    cut = f" These are the first {len(kept)} of {counted(len(weights), 'coefficient')}."
    return kept + noise, cut * (len(kept) < len(weights))


def _intervals(
    title: str, alt: str, rows: Any, numbers: Sequence[int], width: float = SMALL[0]
) -> Panel:
    """`rows` hold a model's number, then the lower end, the centre and the upper end."""
    places, lower, centre, upper = _floats(rows).T
    axes = new_axes((width, 0.45 + 0.22 * len(numbers)))
    axes.axvline(0, color=FAINT, linewidth=1)
    axes.hlines(places, lower, upper, color=DRAWS_DARK, linewidth=1.8)
    axes.plot(centre, places, "o", color=EXACT, markersize=4)
    window, labels = span(lower, centre, upper, pad=0.08), {float(k): f"model {k}" for k in numbers}
    return finish(axes, title, alt, window, (numbers[-1] + 0.6, numbers[0] - 0.6), y_ticks=labels)


def _predictive(title: str, curves: Curves, shown: Sequence[Prediction]) -> Panel:
    axes = new_axes(SQUARE)
    bands = {p.method: _floats([p.lower, p.median, p.upper]) for p in shown}
    x, observed = _floats(curves.x), _floats(curves.observed_x)
    ticks: dict[float, str] | None = None
    if curves.axis is None:
        ticks = {float(k): f"{row:.0f}" for k, row in enumerate(x)}
        ticks = dict(list(ticks.items())[:: 1 + len(f"{x.max():.0f}") // 3])
        x = observed = np.arange(len(x), dtype=float)
        window, label = (-0.6, len(x) - 0.4), "row"
        for k, (method, (lower, median, upper)) in enumerate(bands.items()):
            places = x + 0.22 * (k - (len(bands) - 1) / 2)
            axes.vlines(places, lower, upper, color=_METHODS[method])
            axes.plot(places, median, "_", color=_METHODS[method], markersize=4)
    else:
        window, label = span(x, pad=0), curves.axis
        if curves.dates:
            label, ticks = date_axis(label, window, most=3)
        _bands(axes, x, bands)
    size = 3.5 if len(observed) < 100 else 2
    axes.plot(observed, curves.observed_y, "o", color=EXACT, ms=size, mew=0, alpha=0.8)
    y = span(curves.observed_y, *bands.values())
    alt = f"Predictive intervals of {title}"
    return finish(axes, title, alt, window, y, x_label=label, x_ticks=ticks)


def _bands(axes: Axes, x: Array, bands: dict[Any, Array]) -> None:
    for method, band in reversed(bands.items()):
        colour = _METHODS[method]
        if method in _DASHES:
            axes.plot(x, band.T, color=colour, linestyle=_DASHES[method], linewidth=1.1)
        else:
            axes.fill_between(x, band[0], band[2], color=colour, alpha=0.17, linewidth=0)
            axes.plot(x, band[1], color=colour)


def _pit(title: str, shown: Pit) -> Panel:
    """The count below each level is binomial. The band is Bonferroni's over the levels."""
    levels = np.linspace(0, 1, len(shown.ecdf))
    inner, axes = levels[1:-1], new_axes()
    tail = (1 - _COVERAGE) / (2 * len(inner))
    counts = np.ceil(bdtrik(tail, shown.rows, inner))
    low = np.pad(np.where((1 - inner) ** shown.rows < tail, counts, 0) / shown.rows - inner, 1)
    high, difference = -low[::-1], np.subtract(shown.ecdf, levels)
    axes.fill_between(levels, low, high, color=FAINT, linewidth=0)
    axes.plot(levels, difference, color=DRAWS_DARK)
    alt = f"ECDF difference of the leave-one-out PIT of {title}"
    return finish(axes, title, alt, (0, 1), span(low, high, difference), x_label="PIT")


def _residuals(title: str, shown: Residuals, y: tuple[float, float]) -> Panel:
    axes = new_axes((SMALL[0], 2.1))
    axes.axhline(0, color=DATA, linewidth=0.8)
    size = 3.5 if len(shown.fitted) < 100 else 2
    axes.plot(shown.fitted, shown.residual, "o", color=DRAWS_DARK, ms=size, mew=0, alpha=0.8)
    alt = f"Residuals against fitted values of {title}"
    panel = finish(axes, title, alt, span(shown.fitted), y, x_label="fitted", y_label="residual")
    return replace(panel, title=title)
