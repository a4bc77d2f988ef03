"""Lesson 8 on a teacher's own data, scored by cross-validation."""

from dataclasses import fields, replace
from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from conjugant.analytic import tools
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.io.reading.options import ReadOptions
from conjugant.reports.dates import date_axis
from conjugant.reports.lessons import drawing, three_ways
from conjugant.reports.lessons.cross_validation import (
    Whitening,
    cross_validate,
    predictives,
    shuffled,
    sizes,
)
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider
from conjugant.reports.lessons.scoring import LEVEL
from conjugant.reports.text import counted, shorten

STRENGTHS = (0.001, 0.1, 1.0, 10.0)
_MOST_POINTS, _MOST_BARS, _LONGEST_NAME = 150, 60, 26


def plot_own_scores(data: Data, strength: float = 0.1) -> Figure:
    """Cross-validated log score and coverage against n, under a prior worth `strength` rows."""
    scores, skipped = cross_validate(data, strength)
    figure, cells = drawing.panels(2)
    scores.draw(cells)
    readings = list(dict.fromkeys((scores.reading(0), scores.reading(-1))))
    if skipped:
        readings.append(f"Left out: {counted(skipped, 'training set')} that ML fits exactly.")
    return drawing.described(figure, " ".join(readings))


def plot_own_three_ways(data: Data, rows: int | None = None, strength: float = 0.1) -> Figure:
    """The three predictives from `rows` random rows, against rows that were held out."""
    used = shuffled(data)
    rows = sizes(used)[len(sizes(used)) // 2] if rows is None else rows
    if not 0 < rows < used.rows:
        raise InputError(f"rows must be from 1 to {used.rows - 1}, not {rows}.")
    curve = _curve(used)
    training = used.take(slice(rows))
    held = used.take(slice(max(rows, used.rows - (_MOST_POINTS if curve else _MOST_BARS)), None))
    figure, cells = _panels(used, along_predictor=curve is not None)
    asked = np.vstack([held.design, curve[1]]) if curve else held.design
    try:
        three = predictives(training, strength, asked, Whitening.of(used.design))
    except tools.ExactFitError:
        for axes in cells:
            axes.text(0.5, 0.5, "no noise to estimate", ha="center", transform=axes.transAxes)
        return drawing.described(figure, f"These {rows:,} rows are fitted exactly: take more.")
    inside, count = [], held.rows
    for axes, method, predictive in zip(cells, drawing.METHODS, three, strict=True):
        (low, high), mean = predictive.interval(LEVEL), predictive.mean()
        hits = (low[:count] <= held.targets) & (held.targets <= high[:count])
        inside.append(f"{method.label} {hits.sum()}")
        if curve:
            drawing.band(axes, curve[0], low[count:], high[count:], method.colour)
            axes.plot(curve[0], mean[count:], color=method.colour, lw=2.2)
            _draw_points(axes, training.take(slice(_MOST_POINTS)), held)
        else:
            for rows_drawn, colour in ((hits, method.colour), (~hits, drawing.INK)):
                bars = held.targets[rows_drawn], low[rows_drawn], high[rows_drawn]
                axes.vlines(*bars, color=colour, alpha=0.5, lw=1.2)
            axes.plot(held.targets, mean, method.marker, color=method.colour, ms=4)
            drawing.truth(axes, _ends(used.targets), _ends(used.targets))
    return drawing.described(
        figure, f"Of {counted(count, 'held-out row')}, the 90% intervals hold: {', '.join(inside)}."
    )


def _ends(values: Array, margin: float = 0.0) -> Array:
    ends: Array = np.array([values.min(), values.max()]) + np.ptp(values) * np.r_[-margin, margin]
    return ends


def _panels(data: Data, along_predictor: bool) -> tuple[Figure, list[Axes]]:
    target = data.target_names[0]
    if along_predictor and data.predictor:
        (x, inputs), y = data.predictor, target
    else:
        x, inputs, y = f"observed {target}", data.targets, "prediction"
    limits = {"xlim": _ends(inputs, 0.04), "ylim": _ends(data.targets, 0.3)}
    x, ticks = shorten(x, _LONGEST_NAME), None
    if along_predictor and data.coding and data.coding.along_dates:
        x, ticks = date_axis(x, limits["xlim"].tolist(), most=3)
    figure, cells = drawing.panels(3)
    for axes, title in zip(cells, three_ways.TITLES, strict=True):
        drawing.label(axes, title, x, shorten(y, _LONGEST_NAME), **limits)
        # Long tick labels would run into the axis's name.
        axes.ticklabel_format(scilimits=(-2, 4))
        axes.tick_params(labelsize=9)
        if ticks:
            axes.set_xticks(list(ticks), list(ticks.values()))
        for axis in (axes.xaxis, axes.yaxis):
            axis.get_offset_text().set_fontsize(8)
    return figure, cells


def _curve(data: Data) -> tuple[Array, Array] | None:
    """Values across the only predictor's range, and their design rows."""
    if data.predictor is None or data.coding is None:
        return None
    x = np.linspace(data.predictor[1].min(), data.predictor[1].max(), 101)
    try:
        return x, data.coding.along(x)
    except InputError:  # The formula is undefined somewhere between the observed values.
        return None


def _draw_points(axes: Axes, training: Data, held: Data) -> None:
    assert training.predictor and held.predictor
    axes.plot(held.predictor[1], held.targets, "o", color=drawing.GREY, mfc="none", ms=4, mew=0.7)
    drawing.observations(axes, training.predictor[1], training.targets)


def _snippet(data: Data) -> str | None:
    """Code that reads the file as these data were read, if they came from one."""
    if not (data.origin.path and data.origin.formula):
        return None
    options = getattr(data.coding, "options", ReadOptions())
    options = replace(
        options,
        drop_missing=options.drop_missing or bool(data.origin.dropped_rows),
        missing=options.codes or None,
    )
    # The page is for handing out, so it names the file and not the folder.
    arguments = [repr(PurePath(data.origin.path).name), repr(data.origin.formula)]
    arguments += [
        f"{field.name}={value!r}"
        for field in fields(options)
        if (value := getattr(options, field.name)) != field.default
    ]
    return f"""\
import conjugant as cj

data = cj.read({", ".join(arguments)})
cj.lessons.plot_own_three_ways(data).savefig("three-ways.png")
print(cj.lessons.plot_own_scores(data, strength=0.1).get_label())
"""


def lesson(data: Data) -> Lesson:
    """Lesson 8 with these data in place of the sine."""
    used, strength = shuffled(data), Slider("strength", "Prior's worth, in rows", STRENGTHS)
    side_by_side = Exhibit(
        plot_own_three_ways,
        "One split, not an average. Each method is trained on n random rows and asked for 90% "
        "intervals. Filled points are training rows, and open ones were held out."
        if _curve(used)
        else "One split, not an average. Each method is trained on n random rows. Held-out rows "
        "are shown with their prediction and 90% interval. A dark bar misses the diagonal, and so "
        "its target.",
        (Slider("rows", "Training rows n", sizes(used), "{:,}"), strength),
        (data,),
    )
    scores = Exhibit(
        plot_own_scores,
        "Averages over many splits of the rows. Bars are about two standard errors; an "
        "open arrowhead is a score below the panel.",
        (strength,),
        (data,),
    )
    snippet = _snippet(data)
    return replace(
        three_ways.LESSON,
        exhibits=(side_by_side, scores, *three_ways.LESSON.exhibits[2:]),
        snippet=snippet or three_ways.LESSON.snippet,
        output=(lambda: str(plot_own_scores(data).get_label())) if snippet else None,
        facts=lambda: {"data": data, "used": used.rows, **three_ways.prior_facts()},
    )
