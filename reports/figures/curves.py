"""Figures of curves that the checks have already worked out."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from conjugant.exhibits import Band, Curve, Ecdf, Predictive, Slice
from conjugant.reports.figures.panels import (
    CHAINS,
    CLAIM,
    DATA,
    DRAWS_DARK,
    EXACT,
    FAINT,
    WIDE,
    Panel,
    Plate,
    finish,
    new_axes,
    span,
)
from conjugant.reports.text import percent
from conjugant.result import Result

_MOST_ECDFS, _MOST_PREDICTIVES, _MOST_SLICES = 6, 4, 12
_FEW = 12
_NOISY, _LATENT = "#e3e6ea", "#b4bcc6"


def errors(result: Result) -> Plate | None:
    """Every quantity at a glance, where there are too many for a panel each."""
    rows = [row for row in result.rows if row.check == "posterior" and row.z is not None]
    places = {name: j for j, name in enumerate(dict.fromkeys(r.quantity for r in rows), 1)}
    if len(places) <= _FEW:
        return None
    x, z = np.array([(places[row.quantity], row.z) for row in rows]).T
    spread = np.array([row.statistic == "sd" for row in rows])
    axes = new_axes((WIDE[0], 2.3))
    axes.axhspan(-1.96, 1.96, color=_NOISY, linewidth=0)
    for points, colour in ((~spread, DRAWS_DARK), (spread, CHAINS[1])):
        axes.plot(x[points], z[points], "o", color=colour, markersize=3.5, mew=0)
    alt = f"The z of each of {len(places)} quantities"
    panel = finish(axes, "", alt, span(x), span(z, -3, 3), x_label="quantity", y_label="z")
    caption = f"All {len(places)} in design order: draws minus exact, in Monte Carlo errors."
    keys = [("dot", DRAWS_DARK, "mean or quantile"), ("dot", CHAINS[1], "sd")]
    keys.append(("area", _NOISY, "where 95% should lie"))
    return Plate("Every quantity", caption, [panel], keys, wide=True)


def ecdfs(result: Result) -> Plate | None:
    every = result.exhibits.ecdfs
    if not every:
        return None
    worst = sorted(every, key=_reach)[-_MOST_ECDFS:]
    caption = (
        "The draws' CDF minus the exact one. A correct run stays inside every band at once "
        f"{percent(every[0].coverage)} of the time, autocorrelation allowed for."
    )
    if len(every) > len(worst):
        caption += f" These are the {len(worst)} of {len(every)} that reach furthest."
    keys = [("line", DRAWS_DARK, "draws minus exact"), ("area", FAINT, "what chance allows")]
    return Plate("ECDF difference", caption, [_ecdf(e) for e in every if e in worst], keys)


def predictives(result: Result) -> Plate | None:
    shown = result.exhibits.predictives[:_MOST_PREDICTIVES]
    if not shown:
        return None
    caption = f"Medians and central {percent(shown[0].probability)} intervals"
    caption += "." if shown[0].continuous else " at separate rows, each less its exact median."
    if any(shown[0].outside):
        caption += " Hollow markers lie outside the data."
    keys = [
        ("area", _NOISY, "exact, with noise"),
        ("area", _LATENT, "exact, latent"),
        ("line", EXACT, "exact median"),
        ("bar", DRAWS_DARK, "draws (thin with noise, thick latent)"),
        *[("dot", CLAIM, "data")] * bool(shown[0].observed_x),
    ]
    return Plate("Predictive", caption, [_predictive(one) for one in shown], keys, wide=True)


def slices(result: Result) -> Plate | None:
    shown = result.exhibits.slices[:_MOST_SLICES]
    if not shown:
        return None
    caption = "Both densities along one quantity, with the others held fixed."
    keys = [("area", FAINT, "the model's own density"), ("line", CLAIM, "the claim")]
    return Plate("The claim over the truth", caption, [_slice(one) for one in shown], keys)


def identity(result: Result) -> Plate | None:
    residuals = result.exhibits.residuals
    if not residuals:
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.log10(np.abs(residuals.residual) / residuals.tolerance)
    floor = min(-3.0, np.floor(share[np.isfinite(share)].min(initial=0)))
    share = np.nan_to_num(share, nan=floor, neginf=floor, posinf=16)
    depth = np.log10(1 + np.array(residuals.depth))
    x, y = span(depth, 0), span(share, floor, 1)
    axes = new_axes((WIDE[0], 2.3))
    axes.fill_between(x, y[0], 0, color=_NOISY, linewidth=0)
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
    return Plate("Identity", caption, [panel], keys, wide=True)


def _power(exponent: int) -> str:
    return f"{10.0**exponent:g}" if abs(exponent) < 4 else f"1e{exponent}".replace("-", "−")


def _reach(ecdf: Ecdf) -> float:
    return max(
        (abs(d) / b for d, b in zip(ecdf.difference, ecdf.band, strict=True) if b), default=0
    )


def _ecdf(ecdf: Ecdf) -> Panel:
    axes, band = new_axes(), np.array(ecdf.band)
    axes.fill_between(ecdf.levels, -band, band, color=FAINT, linewidth=0)
    axes.plot(ecdf.levels, ecdf.difference, color=DRAWS_DARK)
    alt = f"ECDF difference of {ecdf.label}, {'leaving' if _reach(ecdf) > 1 else 'inside'} its band"
    y = span(band, -band, ecdf.difference)
    return finish(axes, ecdf.label, alt, (0, 1), y, x_label="exact probability")


def _predictive(shown: Predictive) -> Panel:
    axes, shown = new_axes(WIDE), shown if shown.continuous else _centred(shown)
    noisy, sampled = shown.exact_noisy, shown.sampled_noisy
    for band, colour in ((noisy, _NOISY), (shown.exact_latent, _LATENT)):
        axes.fill_between(*_outline(band, shown.continuous)[:3], color=colour, linewidth=0)
    axes.plot(*_outline(noisy, shown.continuous)[::3], color=EXACT, linewidth=1.1)
    size = 3.5 if len(shown.observed_x) < 100 else 2
    axes.plot(shown.observed_x, shown.observed_y, "o", color=CLAIM, ms=size, mew=0, alpha=0.8)
    _whiskers(axes, shown)
    rows = (
        None if shown.continuous else {x: f"{x:g}" for x in sampled.x[:: len(sampled.x) // 13 + 1]}
    )
    return finish(
        axes,
        shown.target,
        f"Exact predictive intervals of {shown.target}, with those of the draws over them",
        span(_outline(noisy, shown.continuous)[0], sampled.x, shown.observed_x, pad=0.02),
        span(noisy.lower, noisy.upper, sampled.lower, sampled.upper, shown.observed_y),
        x_label=shown.x_label,
        y_label=shown.target + " − exact median" * (not shown.continuous),
        x_ticks=rows,
    )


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


def _slice(shown: Slice) -> Panel:
    axes = new_axes()
    if shown.discrete:
        axes.vlines(
            shown.grid, 0, shown.truth, color=FAINT, linewidth=min(14, 150 / len(shown.grid))
        )
        axes.plot(shown.grid, shown.claim, "o", color=CLAIM, markersize=4)
    else:
        axes.fill_between(shown.grid, shown.truth, facecolor=FAINT, edgecolor=DATA, linewidth=0.7)
        axes.plot(shown.grid, shown.claim, color=CLAIM, linewidth=1.6)
    alt = f"The claimed density of {shown.label} over the model's own"
    x = span(shown.grid, pad=0.1 if shown.discrete else 0)
    return finish(axes, shown.label, alt, x, (0, span(shown.truth, shown.claim, 0)[1]), y_ticks={})
