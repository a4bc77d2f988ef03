"""Several samplers' intervals for the same quantity, against the exact one."""

from collections.abc import Sequence

import numpy as np
from scipy.integrate import cumulative_trapezoid

from conjugant.core.plot_data import Marginal
from conjugant.reports.figures.panels import (
    DRAWS_DARK,
    EXACT,
    FAINT,
    SMALL,
    Panel,
    PanelGroup,
    finish,
    new_axes,
    span,
)
from conjugant.reports.figures.samples import largest_z, values_of
from conjugant.reports.text import shorten
from conjugant.results.result import Result

_MOST_PANELS = 6
_LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def intervals(results: Sequence[Result]) -> PanelGroup | None:
    """`results` are of one variant on the same data."""
    drawn = [result for result in results if result.draws is not None and result.sampling]
    exact = [
        marginal
        for marginal in (drawn[0].exhibits.marginals if drawn else ())
        if not marginal.discrete and all(marginal.entry in r.exhibits.entries for r in drawn)
    ]
    if not exact:
        return None
    caption = (
        "Medians with central 50% and 90% intervals. A sampler whose line is shorter than the "
        "shaded band is too sure of itself."
    )
    sizes = largest_z(*drawn)
    worst = sorted(exact, key=lambda marginal: -sizes.get(marginal.entry.label, 0))[:_MOST_PANELS]
    if len(exact) > len(worst):
        caption += f" These are the {len(worst)} of {len(exact):,} quantities with the largest |z|."
    keys = [("line", DRAWS_DARK, "draws"), ("area", FAINT, "exact 90% interval")]
    return PanelGroup("Intervals", caption, [_panel(drawn, m) for m in exact if m in worst], keys)


def _panel(results: Sequence[Result], exact: Marginal) -> Panel:
    area = cumulative_trapezoid(exact.density, exact.grid, initial=0)
    # What lies beyond the grid is shared between the two tails.
    truth = np.interp(_LEVELS, area + (1 - area[-1]) / 2, exact.grid)
    ends = np.array([truth, *(np.quantile(values_of(r, exact.entry), _LEVELS) for r in results)])
    names = ["exact", *(shorten(r.sampling.sampler, 14) for r in results if r.sampling)]
    places, colours = -np.arange(len(names)), [EXACT] + [DRAWS_DARK] * len(results)
    axes = new_axes((SMALL[0], 0.5 + 0.24 * len(names)))
    axes.axvspan(truth[0], truth[4], color=FAINT, linewidth=0)
    axes.hlines(places, ends[:, 0], ends[:, 4], colors=colours, linewidth=1.2)
    axes.hlines(places, ends[:, 1], ends[:, 3], colors=colours, linewidth=4)
    axes.plot(ends[:, 2], places, "|", color="white", markersize=4)
    label = exact.entry.label
    return finish(
        axes,
        label,
        f"Each sampler's intervals for {label}, against the exact ones",
        span(ends, pad=0.08),
        (places[-1] - 0.6, 0.6),
        y_ticks=dict(zip(places.tolist(), names, strict=True)),
    )
