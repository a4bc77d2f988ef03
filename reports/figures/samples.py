"""From a result's draws to what ArviZ plots."""

from collections.abc import Sequence
from typing import Any

import arviz_plots as azp
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from conjugant.core.arrays import Array
from conjugant.core.plot_data import Entry
from conjugant.reports.figures.panels import (
    CHAINS,
    SMALL,
    new_axes,
)
from conjugant.results.result import Result

SAMPLE = ["chain", "draw"]
BARE = {"title": False, "xlabel": False}


def values_of(result: Result, entry: Entry) -> Array:
    """(chain, draw)."""
    values = result.draws["posterior"][entry.variable].values
    return np.asarray(values[:, :, *entry.index], dtype=np.float64)


def bulk(values: Array) -> Array:
    """The ends of nearly all the draws, short of the far reaches of a heavy tail."""
    least, low, high, most = np.quantile(values, [0.001, 0.1, 0.9, 0.999])
    reach = 1.2 * (high - low) or np.inf
    return np.array([max(least, low - reach), min(most, high + reach)])


def drawable_entries(result: Result) -> list[Entry]:
    if result.draws is None or "posterior" not in result.draws.children:
        return []
    entries, posterior = result.exhibits.entries, result.draws["posterior"]
    names = {entry.variable for entry in entries}
    finite = {name: np.isfinite(posterior[name].values).all(axis=(0, 1)) for name in names}
    return [entry for entry in entries if finite[entry.variable][entry.index]]


def largest_z(*results: Result) -> dict[str, float]:
    """By label. A quantity that is judged given others also counts under its own label."""
    largest: dict[str, float] = {}
    for row in (row for result in results for row in result.rows if row.z is not None):
        for label in (
            row.quantity,
            row.quantity.removeprefix("score of ").rpartition(" given ")[0],
        ):
            largest[label] = max(largest.get(label, 0), abs(row.z or 0))
    return largest


def collection(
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
    data = xr.Dataset({"x": ((*SAMPLE, "panel"), stacked)}, coords)
    axes = [new_axes(size) for _ in values]
    targets = xr.DataTree(xr.Dataset({"plot": ("panel", np.array(axes, dtype=object))}, panel))
    colours = {"aes": {"color": ["chain"]}, "color": list(CHAINS)} if by_chain else {}
    grid = azp.PlotCollection(data, targets, backend="matplotlib", **colours)
    return xr.DataTree.from_dict({"posterior": data}), grid, axes
