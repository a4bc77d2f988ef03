"""Exact predictive intervals, with those of the draws over them."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from conjugant.core.plot_data import Band, Curve, Predictive
from conjugant.reports.dates import date_axis
from conjugant.reports.figures.panels import (
    CLAIM,
    DRAWS_DARK,
    EXACT,
    WASH,
    WIDE,
    Panel,
    PanelGroup,
    finish,
    new_axes,
    span,
)
from conjugant.reports.figures.samples import largest_z
from conjugant.reports.text import percent
from conjugant.results.result import Result

_MOST_PREDICTIVES = 4
_LATENT = "#b4bcc6"


def predictives(result: Result) -> PanelGroup | None:
    every = result.exhibits.predictives
    if not every:
        return None
    sizes = largest_z(result)

    def size(one: Predictive) -> float:
        return max((z for label, z in sizes.items() if f" {one.target} at " in label), default=0)

    worst = sorted(every, key=size, reverse=True)[:_MOST_PREDICTIVES]
    shown = [one for one in every if one in worst]
    caption = f"Medians and central {percent(shown[0].probability)} intervals"
    caption += "." if shown[0].continuous else " at separate rows, each less its exact median."
    if any(shown[0].outside):
        caption += " Hollow markers lie outside the data."
    if len(every) > len(shown):
        caption += f" These are the {len(shown)} of {len(every)} targets with the largest |z|."
    if result.subject and 0 < len(shown[0].observed_x) < result.subject.rows:
        caption += f" The data are {len(shown[0].observed_x)} of the {result.subject.rows:,} rows."
    keys = [
        ("area", WASH, "exact, with noise"),
        ("area", _LATENT, "exact, latent"),
        ("line", EXACT, "exact median"),
        ("bar", DRAWS_DARK, "draws (thin with noise, thick latent)"),
        *[("dot", CLAIM, "data")] * bool(shown[0].observed_x),
    ]
    return PanelGroup("Predictive", caption, [_predictive(one) for one in shown], keys, wide=True)


def _predictive(shown: Predictive) -> Panel:
    axes, shown = new_axes(WIDE), shown if shown.continuous else _centred(shown)
    noisy, sampled = shown.exact_noisy, shown.sampled_noisy
    for band, colour in ((noisy, WASH), (shown.exact_latent, _LATENT)):
        x, lower, upper, _ = _outline(band, shown.continuous)
        axes.fill_between(x, lower, upper, color=colour, linewidth=0)
    axes.plot(*_outline(noisy, shown.continuous)[::3], color=EXACT, linewidth=1.1)
    size = 3.5 if len(shown.observed_x) < 100 else 2
    # At separate rows the data stand on the draws' whiskers, which would hide them.
    observed = shown.observed_x, shown.observed_y
    axes.plot(
        *observed, "o", color=CLAIM, ms=size, mew=0, alpha=0.8, zorder=2 if shown.continuous else 5
    )
    _whiskers(axes, shown)
    window = span(_outline(noisy, shown.continuous)[0], sampled.x, shown.observed_x, pad=0.02)
    x_label, x_ticks = shown.x_label, None
    if shown.dates:
        x_label, x_ticks = date_axis(x_label, window, most=4)
    elif not shown.continuous:
        x_ticks = {x: f"{x:g}" for x in sampled.x[:: len(sampled.x) // 13 + 1]}
    panel = finish(
        axes,
        shown.target,
        f"Exact predictive intervals of {shown.target}, with those of the draws over them",
        window,
        span(noisy.lower, noisy.upper, sampled.lower, sampled.upper, shown.observed_y),
        x_label=x_label,
        y_label=shown.target if shown.continuous else "less the exact median",
        x_ticks=x_ticks,
    )
    return panel if shown.continuous else replace(panel, title=shown.target)


def _centred(shown: Predictive) -> Predictive:
    """Separate rows may lie so far apart that their intervals would shrink to dots."""
    exact = shown.exact_noisy
    if not exact.x:
        return shown

    def less(x: Curve, y: Curve) -> Curve:
        return list(y - np.interp(x, exact.x, exact.median))

    def band(old: Band) -> Band:
        return Band(old.x, *(less(old.x, y) for y in (old.lower, old.median, old.upper)))

    return replace(
        shown,
        exact_latent=band(shown.exact_latent),
        exact_noisy=band(exact),
        sampled_latent=band(shown.sampled_latent),
        sampled_noisy=band(shown.sampled_noisy),
        observed_y=less(shown.observed_x, shown.observed_y),
    )


def _outline(band: Band, continuous: bool) -> list[np.ndarray]:
    """x, lower, upper and median. Separate rows become boxes, with gaps between them."""
    curves = [np.array(curve) for curve in (band.x, band.lower, band.upper, band.median)]
    if continuous:
        return curves
    x = (curves[0][:, None] + [-0.35, 0.35, np.nan]).ravel()
    return [x, *(np.repeat(curve, 3) for curve in curves[1:])]


def _whiskers(axes: Axes, shown: Predictive) -> None:
    for band, width in ((shown.sampled_noisy, 0.9), (shown.sampled_latent, 2.6)):
        axes.vlines(band.x, band.lower, band.upper, color=DRAWS_DARK, linewidth=width, zorder=3)
    x, median = np.array(shown.sampled_latent.x), np.array(shown.sampled_latent.median)
    outside = np.array(shown.outside, dtype=bool)
    for points, face in ((~outside, DRAWS_DARK), (outside, "white")):
        axes.plot(x[points], median[points], "o", ms=4.5, color=DRAWS_DARK, mfc=face, zorder=4)
