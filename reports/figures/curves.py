"""Figures of curves that the checks have already worked out."""

from typing import Any

import numpy as np

from conjugant.core.plot_data import Ecdf, Slice
from conjugant.reports.figures.panels import (
    CHAINS,
    CLAIM,
    DATA,
    DRAWS_DARK,
    FAINT,
    MOST_PANELS,
    SMALL,
    STRIP,
    WASH,
    Panel,
    PanelGroup,
    finish,
    new_axes,
    span,
)
from conjugant.reports.text import percent
from conjugant.reports.wording import expected
from conjugant.results.result import Result

_MOST_ECDFS = 6


def errors(result: Result) -> PanelGroup | None:
    """Every quantity at a glance, where there are too many for a panel each."""
    rows = [row for row in result.rows if row.check == "posterior" and row.z is not None]
    places = {name: j for j, name in enumerate(dict.fromkeys(r.quantity for r in rows), 1)}
    if len(places) <= MOST_PANELS:
        return None
    x, z = np.array([(places[row.quantity], row.z) for row in rows]).T
    spread = np.array([row.statistic == "sd" for row in rows])
    axes = new_axes(STRIP)
    axes.axhspan(-1.96, 1.96, color=WASH, linewidth=0)
    for points, colour in ((~spread, DRAWS_DARK), (spread, CHAINS[1])):
        axes.plot(x[points], z[points], "o", color=colour, markersize=3.5, mew=0)
    alt = f"The z of each of {len(places)} quantities"
    panel = finish(axes, "", alt, span(x), span(z, -3, 3), x_label="quantity", y_label="z")
    caption = f"All {len(places)} in order: draws minus {expected(result)}, in Monte Carlo errors."
    keys = [("dot", DRAWS_DARK, "mean or quantile"), ("dot", CHAINS[1], "sd")]
    keys.append(("area", WASH, "where 95% should lie"))
    return PanelGroup("Every quantity", caption, [panel], keys, wide=True)


def ecdfs(result: Result) -> PanelGroup | None:
    every = result.exhibits.ecdfs
    if not every:
        return None
    worst, word = sorted(every, key=_reach)[-_MOST_ECDFS:], expected(result)
    caption = (
        f"The draws' CDF minus the {word} one. A correct run stays inside every band at once "
        f"{percent(every[0].coverage)} of the time, autocorrelation allowed for."
    )
    if (among := every[0].among or len(every)) > len(worst):
        caption += f" These are the {len(worst)} of {among:,} that are furthest off."
    keys = [("line", DRAWS_DARK, f"draws minus {word}"), ("area", FAINT, "what chance allows")]
    return PanelGroup("ECDF difference", caption, [_ecdf(e) for e in every if e in worst], keys)


def slices(result: Result) -> PanelGroup | None:
    shown = result.exhibits.slices[:MOST_PANELS]
    if not shown:
        return None
    caption = "The claimed density along one quantity, over the one that the model itself implies."
    if any(one.given for one in shown):
        caption += (
            " Where others are given, both curves are conditional densities, not marginals: a"
            " wrong correlation alone makes their widths differ."
        )
    if any(one.label.endswith("]") for one in shown):
        agreed = result.verdict == "agree"
        caption += f" An array shows one entry{'' if agreed else ', one that is off if any is'}."
    marks = dict.fromkeys("dot" if one.discrete else "line" for one in shown)
    keys = [("area", FAINT, "the model's own density"), *((m, CLAIM, "the claim") for m in marks)]
    wide = len(shown) < 3
    panels = [_slice(one, STRIP if wide else SMALL) for one in shown]
    return PanelGroup("The claim over the truth", caption, panels, keys, wide)


def identity(result: Result) -> PanelGroup | None:
    residuals = result.exhibits.residuals
    if not residuals:
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.log10(np.abs(residuals.residual) / residuals.tolerance)
    floor = min(-3.0, np.floor(share[np.isfinite(share)].min(initial=0)))
    share = np.nan_to_num(share, nan=floor, neginf=floor, posinf=16)
    depth = np.log10(1 + np.array(residuals.depth))
    x, y = span(depth, 0), span(share, floor, 1)
    axes = new_axes(STRIP)
    axes.fill_between(x, y[0], 0, color=WASH, linewidth=0)
    for points, colour in ((share <= 0, DRAWS_DARK), (share > 0, CLAIM)):
        axes.plot(depth[points], share[points], "o", color=colour, markersize=3, mew=0)
    across, up = int(x[1] // 5) + 1, int((y[1] - y[0]) // 5) + 1
    panel = finish(
        axes,
        "",
        "The identity's residual at each test point, as a multiple of its rounding bound",
        x,
        y,
        x_label="fall in the log posterior from its highest point",
        y_label="residual / bound",
        x_ticks={0: "0"}
        | {np.log10(1 + 10.0**k): _power(k) for k in range(across, int(x[1]) + 1, across)},
        y_ticks={k: _power(k) for k in range(int(floor), int(y[1]) + 1) if k % up == 0},
    )
    caption = (
        "How far the log joint minus the log posterior strays from a constant at each test point, "
        "as a multiple of what rounding allows. Exact zeros sit on the floor."
    )
    keys = [("dot", DRAWS_DARK, "within rounding"), ("dot", CLAIM, "beyond it")]
    return PanelGroup("Identity", caption, [panel], keys, wide=True)


def _power(exponent: int) -> str:
    return f"{10.0**exponent:g}" if abs(exponent) < 4 else f"1e{exponent}".replace("-", "−")


def _reach(ecdf: Ecdf) -> float:
    return max(
        (abs(d) / b for d, b in zip(ecdf.difference, ecdf.band, strict=True) if b), default=0
    )


def _ecdf(ecdf: Ecdf) -> Panel:
    alt = f"ECDF difference of {ecdf.label}, {'leaving' if _reach(ecdf) > 1 else 'inside'} its band"
    band = np.negative(ecdf.band), ecdf.band
    return ecdf_panel(ecdf.label, alt, ecdf.levels, ecdf.difference, band, "probability")


def ecdf_panel(
    title: str, alt: str, levels: Any, difference: Any, band: tuple[Any, Any], x_label: str
) -> Panel:
    axes = new_axes()
    axes.fill_between(levels, *band, color=FAINT, linewidth=0)
    axes.plot(levels, difference, color=DRAWS_DARK)
    return finish(axes, title, alt, (0, 1), span(*band, difference), x_label=x_label)


def _slice(shown: Slice, size: tuple[float, float]) -> Panel:
    axes = new_axes(size)
    if shown.discrete:
        axes.vlines(
            shown.grid, 0, shown.truth, color=FAINT, linewidth=min(14, 150 / len(shown.grid))
        )
        axes.plot(shown.grid, shown.claim, "o", color=CLAIM, markersize=4, clip_on=False, zorder=3)
    else:
        axes.fill_between(shown.grid, shown.truth, facecolor=FAINT, edgecolor=DATA, linewidth=0.7)
        axes.plot(shown.grid, shown.claim, color=CLAIM, linewidth=1.6)
    alt = f"The claimed density of {shown.label} over the model's own"
    x = span(shown.grid, pad=0.1 if shown.discrete else 0)
    y = 0, span(shown.truth, shown.claim, 0)[1]
    title = f"{shown.label}, given {shown.given}" if shown.given else shown.label
    return finish(axes, title, alt, x, y, y_ticks={}, whole=shown.discrete)
