"""Figures of the draws themselves, by ArviZ, with exact curves laid over them."""

import math

import arviz_plots as azp
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from conjugant.core.arrays import Array
from conjugant.core.plot_data import Entry, Marginal
from conjugant.reports.figures.panels import (
    CHAINS,
    DRAWS,
    EXACT,
    MOST_PANELS,
    Key,
    Panel,
    PanelGroup,
    Window,
    finish,
    span,
)
from conjugant.reports.figures.samples import (
    BARE,
    SAMPLE,
    bulk,
    collection,
    drawable_entries,
    largest_z,
    values_of,
)
from conjugant.reports.wording import expected
from conjugant.results.result import Result

_MOST_TRACES, _BINS, _STEPS = 3, 40, 200


def marginals(result: Result) -> PanelGroup | None:
    drawable = drawable_entries(result)
    if not drawable:
        return None
    exact = {marginal.entry: marginal for marginal in result.exhibits.marginals}
    sizes = largest_z(result)
    # Scalars, such as the noise, come first, but leave half of the panels to the worst of all.
    ordered = sorted(drawable, key=lambda entry: -sizes.get(entry.label, 0))
    scalars = [entry for entry in ordered if not entry.index][: MOST_PANELS // 2]
    chosen = list(dict.fromkeys([*scalars, *ordered]))[:MOST_PANELS]
    entries = [entry for entry in drawable if entry in chosen]
    values = [values_of(result, entry) for entry in entries]
    curves = [exact.get(entry) for entry in entries]
    windows = [_window(v, curve) for v, curve in zip(values, curves, strict=True)]
    edges = np.array([np.linspace(*window, _BINS + 1) for window in windows])
    tree, grid, axes = collection(values)
    hidden = ("dist", "credible_interval", "point_estimate", "point_estimate_text", "title")
    bins = xr.DataArray(edges, dims=("panel", "edges_dim_x"))
    histograms = tree["posterior"]["x"].azstats.histogram(dim=SAMPLE, bins=bins, density=True)
    azp.plot_dist(
        tree,
        kind="hist",
        sample_dims=SAMPLE,
        plot_collection=grid,
        stats={"dist": histograms.assign_attrs(kind="hist").to_dataset(name="x")},
        visuals=dict.fromkeys((*hidden, "remove_axis"), False)
        | {"face": {"color": DRAWS, "alpha": 0.75, "linewidth": 0}},
    )
    heights = histograms.sel(plot_axis="histogram").max("hist_dim_x").values
    parts = zip(axes, entries, values, curves, windows, heights, strict=True)
    caption = f"Each quantity's draws, under its {expected(result)} density."
    if len(drawable) > len(entries):
        how = "those with the largest |z|" if sizes else "the first"
        how += ", beside the scalars" * (set(chosen) != set(ordered[:MOST_PANELS]))
        caption += f" These are {len(entries)} of {len(drawable):,}: {how}."
    if not any(curves):
        caption = caption.replace(f", under its {expected(result)} density", "")
    if None in curves:
        caption += " A panel without a curve has no marginal in closed form."
    keys = [("area", DRAWS, "draws"), *[("line", EXACT, expected(result))] * any(curves)]
    return PanelGroup("Marginals", caption, [_marginal(*part) for part in parts], keys)


def traces(result: Result) -> PanelGroup | None:
    entries = _worst_mixed(result)
    if not entries:
        return None
    length = values_of(result, entries[0]).shape[1]
    step = math.ceil(length / _STEPS)
    values = [values_of(result, entry)[: len(CHAINS), ::step] for entry in entries]
    tree, grid, axes = collection(values, by_chain=True, step=step)
    style = {"trace": {"width": 0.6, "alpha": 0.8}, "ticklabels": False}
    azp.plot_trace(tree, sample_dims=SAMPLE, plot_collection=grid, visuals=BARE | style)
    panels = [
        finish(ax, e.label, f"Trace of {e.label}", (0, length), span(v), x_label="draw")
        for ax, e, v in zip(axes, entries, values, strict=True)
    ]
    caption = f"{_least_mixed(result, entries, step)} Healthy chains overlap."
    return PanelGroup("Trace", caption, panels, _chain_keys(len(values[0])))


def ranks(result: Result) -> PanelGroup | None:
    entries = _worst_mixed(result)
    values = [values_of(result, entry)[: len(CHAINS)] for entry in entries]
    if not entries or len(values[0]) < 2 or values[0].shape[1] < 20:
        return None
    step = math.ceil(values[0].shape[1] / _STEPS)
    tree, grid, axes = collection([v[:, ::step] for v in values], by_chain=True)
    style = {"remove_axis": False, "ecdf_lines": {"width": 0.9}}
    azp.plot_rank(tree, sample_dims=SAMPLE, plot_collection=grid, visuals=BARE | style)
    # ArviZ marks a test of its own, which lies outside the verdict's budget of false alarms.
    for mark in [mark for ax in axes for mark in (*ax.texts, *ax.collections)]:
        mark.remove()
    panels = [
        finish(ax, e.label, f"Ranks of {e.label}", (0, 1), span(ax.get_ylim()), x_label="rank")
        for ax, e in zip(axes, entries, strict=True)
    ]
    caption = (
        f"Each chain's ranks among all, as an ECDF minus the uniform one. "
        f"{_least_mixed(result, entries, step)} Healthy chains stay near zero."
    )
    return PanelGroup("Rank", caption, panels, _chain_keys(len(values[0])))


def visible(curve: Marginal) -> Array:
    """The part of the grid where the density is high enough to see."""
    density = np.array(curve.density)
    return np.compress(density >= 0.01 * density.max(), np.array(curve.grid, dtype=np.float64))


def _worst_mixed(result: Result) -> list[Entry]:
    """Entries worth a trace. Particles and independent draws have no order to show."""
    if not result.sampling or result.sampling.kind != "chains":
        return []
    effective = {mixing.quantity: mixing.ess_bulk or 0.0 for mixing in result.sampling.mixing}
    entries = drawable_entries(result)
    worst = sorted(entries, key=lambda entry: effective.get(entry.label, np.inf))[:_MOST_TRACES]
    return [entry for entry in entries if entry in worst]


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
    if whole := bool((values % 1 == 0).all()):
        low, high = span(bulk(values), visible(exact) if exact else [])
        window = low - 0.6, high + 0.6
    alt = f"Histogram of the draws of {entry.label}" + (" under its density" if exact else "")
    return finish(axes, entry.label, alt, window, (0, 1.06 * top), y_ticks={}, whole=whole)


def _least_mixed(result: Result, entries: list[Entry], step: int) -> str:
    """What a figure of the chains leaves out."""
    count, chains = len(result.exhibits.entries), len(values_of(result, entries[0]))
    text = "Every quantity"
    if count > len(entries):
        text = f"The {len(entries)} of {count:,} quantities that mixed least well"
    text += f", in the first {len(CHAINS)} of {chains} chains" * (chains > len(CHAINS))
    return text + (f", from one draw in {step}." if step > 1 else ".")


def _chain_keys(chains: int) -> list[Key]:
    return [("line", colour, f"chain {i + 1}") for i, colour in enumerate(CHAINS[:chains])]
