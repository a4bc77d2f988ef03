"""Figures of the draws themselves, by ArviZ, with exact curves laid over them."""

import math
from collections.abc import Sequence
from typing import Any

import arviz_plots as azp
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from conjugant.arrays import Array
from conjugant.exhibits import Entry, Marginal, Pair
from conjugant.reports.figures.panels import (
    CHAINS,
    CLAIM,
    DRAWS,
    DRAWS_DARK,
    EXACT,
    MOST_PANELS,
    SMALL,
    SQUARE,
    Key,
    Panel,
    Plate,
    Window,
    finish,
    new_axes,
    span,
)
from conjugant.reports.text import counted, percent
from conjugant.reports.wording import expected
from conjugant.result import Result

_MOST_PAIRS = _MOST_TRACES = 3
_BINS, _POINTS, _STEPS = 40, 400, 200
_SAMPLE = ["chain", "draw"]
_BARE = {"title": False, "xlabel": False}


def marginals(result: Result) -> Plate | None:
    drawable = _drawable(result)
    if not drawable:
        return None
    exact = {marginal.entry: marginal for marginal in result.exhibits.marginals}
    entries = _furthest_off(result, drawable)
    values = [values_of(result, entry) for entry in entries]
    curves = [exact.get(entry) for entry in entries]
    windows = [_window(v, curve) for v, curve in zip(values, curves, strict=True)]
    edges = np.array([np.linspace(*window, _BINS + 1) for window in windows])
    tree, grid, axes = _collection(values)
    hidden = ("dist", "credible_interval", "point_estimate", "point_estimate_text", "title")
    bins = xr.DataArray(edges, dims=("panel", "edges_dim_x"))
    histograms = tree["posterior"]["x"].azstats.histogram(dim=_SAMPLE, bins=bins, density=True)
    azp.plot_dist(
        tree,
        kind="hist",
        sample_dims=_SAMPLE,
        plot_collection=grid,
        stats={"dist": histograms.assign_attrs(kind="hist").to_dataset(name="x")},
        visuals=dict.fromkeys((*hidden, "remove_axis"), False)
        | {"face": {"color": DRAWS, "alpha": 0.75, "linewidth": 0}},
    )
    heights = histograms.sel(plot_axis="histogram").max("hist_dim_x").values
    parts = zip(axes, entries, values, curves, windows, heights, strict=True)
    caption = f"Each quantity's draws, under its {expected(result)} density."
    if len(drawable) > len(entries):
        caption += f" These are {len(entries)} of {len(drawable)}, chosen by their largest |z|."
    if None in curves:
        caption += " A panel without a curve has no marginal in closed form."
    keys = [("area", DRAWS, "draws"), *[("line", EXACT, expected(result))] * any(curves)]
    return Plate("Marginals", caption, [_marginal(*part) for part in parts], keys)


def pairs(result: Result) -> Plate | None:
    drawable = _drawable(result)
    chosen = [p for p in result.exhibits.pairs if p.x in drawable and p.y in drawable][:_MOST_PAIRS]
    if not chosen:
        return None
    levels = ", ".join(map(percent, sorted(set(chosen[0].probabilities))))
    caption = f"Up to {_POINTS} draws, under contours that hold {levels} of the exact posterior."
    keys = [("dot", DRAWS_DARK, "draws"), ("line", EXACT, "exact")]
    return Plate("Pairs", caption, [_pair(result, pair) for pair in chosen], keys)


def traces(result: Result) -> Plate | None:
    entries = _worst_mixed(result)
    if not entries:
        return None
    length = values_of(result, entries[0]).shape[1]
    step = math.ceil(length / _STEPS)
    values = [values_of(result, entry)[: len(CHAINS), ::step] for entry in entries]
    tree, grid, axes = _collection(values, by_chain=True, step=step)
    style = {"trace": {"width": 0.6, "alpha": 0.8}, "ticklabels": False}
    azp.plot_trace(tree, sample_dims=_SAMPLE, plot_collection=grid, visuals=_BARE | style)
    panels = [
        finish(ax, e.label, f"Trace of {e.label}", (0, length), span(v), x_label="draw")
        for ax, e, v in zip(axes, entries, values, strict=True)
    ]
    caption = f"The quantities that mixed least well{_thinned(step)}. Healthy chains overlap."
    return Plate("Trace", caption, panels, _chain_keys(len(values[0])))


def ranks(result: Result) -> Plate | None:
    entries = _worst_mixed(result)
    values = [values_of(result, entry)[: len(CHAINS)] for entry in entries]
    if not entries or len(values[0]) < 2 or values[0].shape[1] < 20:
        return None
    step = math.ceil(values[0].shape[1] / _STEPS)
    tree, grid, axes = _collection([v[:, ::step] for v in values], by_chain=True)
    style = {"remove_axis": False, "ecdf_lines": {"width": 0.9}}
    azp.plot_rank(tree, sample_dims=_SAMPLE, plot_collection=grid, visuals=_BARE | style)
    # ArviZ marks a test of its own, which lies outside the verdict's budget of false alarms.
    for mark in [mark for ax in axes for mark in (*ax.texts, *ax.collections)]:
        mark.remove()
    panels = [
        finish(ax, e.label, f"Ranks of {e.label}", (0, 1), span(ax.get_ylim()), x_label="rank")
        for ax, e in zip(axes, entries, strict=True)
    ]
    caption = (
        f"Each chain's ranks among all, as an ECDF minus the uniform one{_thinned(step)}. "
        "Healthy chains stay near zero."
    )
    return Plate("Rank", caption, panels, _chain_keys(len(values[0])))


def calibration(result: Result) -> Plate | None:
    """One panel for each scalar of `draws["prior_sbc"]`, the least uniform first."""
    if result.draws is None or "prior_sbc" not in result.draws.children:
        return None
    series = dict(_scalars(result.draws["prior_sbc"].to_dataset()))
    series = {label: v[np.isfinite(v)] for label, v in series.items() if np.isfinite(v).sum() > 1}
    if not series:
        return None
    labels = sorted(series, key=lambda label: -_unevenness(series[label]))[:MOST_PANELS]
    panels = []
    for label in (label for label in series if label in labels):
        tree, grid, (axes,) = _collection([series[label][None]])
        style = {
            "ecdf_lines": {"color": DRAWS_DARK, "width": 1.1},
            "suspicious_points": {"color": CLAIM, "size": 6, "marker": "o", "width": 0},
            "p_value_text": False,
        }
        azp.plot_ecdf_pit(
            tree,
            group="posterior",
            sample_dims=_SAMPLE,
            envelope_prob=1 - 0.01 / len(series),
            plot_collection=grid,
            visuals=_BARE | style,
        )
        _thin(axes)
        alt = f"ECDF difference of the ranks of {label}"
        panels.append(finish(axes, label, alt, (0, 1), span(axes.get_ylim()), x_label="rank"))
    caption = (
        "The rank of each simulation's true value in its posterior, as an ECDF minus the uniform "
        "one. A calibrated posterior stays near zero; a hump is bias, and an S is the wrong width."
    )
    if len(series) > len(labels):
        caption += f" These are the {len(labels)} least uniform of {counted(len(series), 'test')}."
    keys = [("line", DRAWS_DARK, "ranks"), ("dot", CLAIM, "ranks that ArviZ finds suspicious")]
    return Plate("Calibration", caption, panels, keys)


def values_of(result: Result, entry: Entry) -> Array:
    """(chain, draw)."""
    values = result.draws["posterior"][entry.variable].values
    return np.asarray(values[:, :, *entry.index], dtype=np.float64)


def bulk(values: Array) -> Array:
    """The ends of nearly all the draws, short of the far reaches of a heavy tail."""
    least, low, high, most = np.quantile(values, [0.001, 0.1, 0.9, 0.999])
    reach = 1.2 * (high - low) or np.inf
    return np.array([max(least, low - reach), min(most, high + reach)])


def visible(curve: Marginal) -> Array:
    """The part of the grid where the density is high enough to see."""
    density = np.array(curve.density)
    return np.array(curve.grid)[density >= 0.01 * density.max()]


def _drawable(result: Result) -> list[Entry]:
    if result.draws is None or "posterior" not in result.draws.children:
        return []
    return [e for e in result.exhibits.entries if np.isfinite(values_of(result, e)).all()]


def _furthest_off(result: Result, entries: list[Entry]) -> list[Entry]:
    """As many as get a panel, in their own order. Scalars, such as the noise, come first."""
    worst: dict[str, float] = {}
    for row in result.rows:
        worst[row.quantity] = max(worst.get(row.quantity, 0), abs(row.z or 0))
    chosen = sorted(entries, key=lambda e: (bool(e.index), -worst.get(e.label, 0)))[:MOST_PANELS]
    return [entry for entry in entries if entry in chosen]


def _worst_mixed(result: Result) -> list[Entry]:
    """Entries worth a trace. Particles and independent draws have no order to show."""
    if not result.sampling or result.sampling.kind != "chains":
        return []
    effective = {mixing.quantity: mixing.ess_bulk or 0.0 for mixing in result.sampling.mixing}
    entries = _drawable(result)
    worst = sorted(entries, key=lambda entry: effective.get(entry.label, np.inf))[:_MOST_TRACES]
    return [entry for entry in entries if entry in worst]


def _collection(
    values: Sequence[Array],
    size: tuple[float, float] = SMALL,
    *,
    by_chain: bool = False,
    step: int = 1,
) -> tuple[Any, Any, list[Axes]]:
    """(chain, draw) arrays as a tree, and an ArviZ collection that gives each its own figure."""
    stacked = np.stack(values, axis=-1)
    chains, draws, count = stacked.shape
    panel = {"panel": np.arange(count)}
    coords = {"chain": np.arange(chains), "draw": step * np.arange(draws), **panel}
    data = xr.Dataset({"x": ((*_SAMPLE, "panel"), stacked)}, coords)
    axes = [new_axes(size) for _ in values]
    targets = xr.DataTree(xr.Dataset({"plot": ("panel", np.array(axes, dtype=object))}, panel))
    colours = {"aes": {"color": ["chain"]}, "color": list(CHAINS)} if by_chain else {}
    grid = azp.PlotCollection(data, targets, backend="matplotlib", **colours)
    return xr.DataTree.from_dict({"posterior": data}), grid, axes


def _window(values: Array, exact: Marginal | None) -> Window:
    window = span(bulk(values), visible(exact) if exact else [])
    if (values % 1 == 0).all() and window[1] - window[0] < 2**40:
        # Whole numbers need bins of a whole width, or some bins hold more of them than others.
        width = math.ceil((window[1] - window[0] + 2) / _BINS)
        start = math.floor((sum(window) - width * _BINS) / 2) + 0.5
        return start, start + width * _BINS
    return window


def _marginal(
    axes: Axes, entry: Entry, values: Array, exact: Marginal | None, window: Window, top: float
) -> Panel:
    if exact:
        # The histogram has area 1 within the window, so the curve is scaled to match.
        density = np.array(exact.density) / np.mean((window[0] <= values) & (values <= window[1]))
        axes.plot(exact.grid, density, "o" if exact.discrete else "-", color=EXACT, markersize=3)
        top = max(top, min(density.max(), 4 * top))
    if (values % 1 == 0).all():
        low, high = span(bulk(values), visible(exact) if exact else [])
        window = low - 0.6, high + 0.6
    alt = f"Histogram of the draws of {entry.label}" + (" under its density" if exact else "")
    return finish(axes, entry.label, alt, window, (0, 1.06 * top), y_ticks={})


def _pair(result: Result, pair: Pair) -> Panel:
    x, y = (values_of(result, entry).ravel() for entry in (pair.x, pair.y))
    step = math.ceil(len(x) / _POINTS)
    tree, grid, (axes,) = _collection([x[None, ::step]], SQUARE)
    style = {"ylabel": False, "scatter": {"color": DRAWS_DARK, "size": 7, "alpha": 0.4}}
    focus = xr.DataArray(y[None, ::step], dims=_SAMPLE)
    visuals = {"xlabel": False} | style
    azp.plot_pair_focus(tree, focus, sample_dims=_SAMPLE, plot_collection=grid, visuals=visuals)
    for contour in zip(pair.contours_x, pair.contours_y, strict=True):
        axes.plot(*contour, color=EXACT, linewidth=1, zorder=3)
    title = f"{pair.y.label} against {pair.x.label}"
    return finish(
        axes,
        title,
        f"Draws of {title}, under exact contours",
        span(bulk(x), *pair.contours_x),
        span(bulk(y), *pair.contours_y),
        x_label=pair.x.label,
        y_label=pair.y.label,
    )


def _thin(axes: Axes) -> None:
    """ArviZ draws a point for each simulation, which would make the page grow with them."""

    def few(points: Any) -> Any:
        return points[np.unique(np.linspace(0, len(points) - 1, _STEPS).round().astype(int))]

    for line in axes.lines:
        line.set_data(few(line.get_xydata()).T)
    for dots in axes.collections:
        shown = np.ma.compress_rows(np.ma.masked_invalid(dots.get_offsets()))
        dots.set_offsets(few(shown) if len(shown) else shown)


def _thinned(step: int) -> str:
    return f", from one draw in {step}" if step > 1 else ""


def _chain_keys(chains: int) -> list[Key]:
    return [("line", colour, f"chain {i + 1}") for i, colour in enumerate(CHAINS[:chains])]


def _scalars(dataset: Any) -> list[tuple[str, Array]]:
    found = []
    for name, array in dataset.items():
        others = [dim for dim in array.dims if dim not in _SAMPLE]
        values = array.transpose(*others, ...).values
        for index in np.ndindex(values.shape[: len(others)]):
            parts = [str(array[dim].values[i]) for dim, i in zip(others, index, strict=True)]
            label = ", ".join(parts if parts and name == "rank" else [name, *parts])
            found.append((label, values[index].ravel().astype(np.float64)))
    return found


def _unevenness(fractions: Array) -> float:
    return float(np.abs(np.sort(fractions) - np.linspace(0, 1, len(fractions))).max())
