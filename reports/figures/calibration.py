"""ArviZ's ECDF plot of a calibration's ranks."""

from typing import Any

import arviz_plots as azp
import numpy as np
from matplotlib.axes import Axes

from conjugant.core.arrays import Array
from conjugant.reports.figures.panels import (
    CLAIM,
    DRAWS_DARK,
    MOST_PANELS,
    Plate,
    finish,
    span,
)
from conjugant.reports.figures.samples import BARE, SAMPLE, collection
from conjugant.reports.text import counted
from conjugant.results.result import Result

_STEPS = 200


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
        tree, grid, (axes,) = collection([series[label][None]])
        style = {
            "ecdf_lines": {"color": DRAWS_DARK, "width": 1.1},
            "suspicious_points": {"color": CLAIM, "size": 6, "marker": "o", "width": 0},
            "p_value_text": False,
        }
        azp.plot_ecdf_pit(
            tree,
            group="posterior",
            sample_dims=SAMPLE,
            envelope_prob=1 - 0.01 / len(series),
            plot_collection=grid,
            visuals=BARE | style,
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


def _thin(axes: Axes) -> None:
    """ArviZ draws a point for each simulation, which would make the page grow with them."""

    def few(points: Any) -> Any:
        return points[np.unique(np.linspace(0, len(points) - 1, _STEPS).round().astype(int))]

    for line in axes.lines:
        line.set_data(few(line.get_xydata()).T)
    for dots in axes.collections:
        shown = np.ma.compress_rows(np.ma.masked_invalid(dots.get_offsets()))
        dots.set_offsets(few(shown) if len(shown) else shown)


def _scalars(dataset: Any) -> list[tuple[str, Array]]:
    found = []
    for name, array in dataset.items():
        others = [dim for dim in array.dims if dim not in SAMPLE]
        values = array.transpose(*others, ...).values
        for index in np.ndindex(values.shape[: len(others)]):
            parts = [str(array[dim].values[i]) for dim, i in zip(others, index, strict=True)]
            label = ", ".join(parts if parts and name == "rank" else [name, *parts])
            found.append((label, values[index].ravel().astype(np.float64)))
    return found


def _unevenness(fractions: Array) -> float:
    return float(np.abs(np.sort(fractions) - np.linspace(0, 1, len(fractions))).max())
