"""The ECDF difference of a calibration's ranks, with the band that chance allows."""

from typing import Any

import numpy as np
from scipy.stats import binom

from conjugant.core.arrays import Array
from conjugant.reports.figures.curves import ecdf_panel
from conjugant.reports.figures.panels import DRAWS_DARK, FAINT, MOST_PANELS, Panel, PanelGroup
from conjugant.reports.figures.samples import SAMPLE
from conjugant.reports.text import counted, percent
from conjugant.results.result import Result

_LEVELS = np.linspace(0, 1, 41)
_COVERAGE = 0.99
"""As for the ECDFs of draws."""


def calibration(result: Result) -> PanelGroup | None:
    """One panel for each scalar of `draws["prior_sbc"]`, the least uniform first."""
    if result.draws is None or "prior_sbc" not in result.draws.children:
        return None
    series = dict(_scalars(result.draws["prior_sbc"].to_dataset()))
    series = {label: v[np.isfinite(v)] for label, v in series.items() if np.isfinite(v).sum() > 1}
    if not series:
        return None
    labels = sorted(series, key=lambda label: -_unevenness(series[label]))[:MOST_PANELS]
    panels = [_panel(label, series[label], len(series)) for label in series if label in labels]
    caption = (
        "The rank of each simulation's true value in its posterior, as an ECDF minus the uniform "
        "one. A hump is bias, and an S is the wrong width. A calibrated posterior stays inside "
        f"every band at once at least {percent(_COVERAGE)} of the time."
    )
    if len(series) > len(labels):
        caption += f" These are the {len(labels)} least uniform of {counted(len(series), 'test')}."
    keys = [("line", DRAWS_DARK, "ranks"), ("area", FAINT, "what chance allows")]
    return PanelGroup("Calibration", caption, panels, keys)


def _panel(label: str, ranks: Array, tests: int) -> Panel:
    """The count of ranks below each level is binomial. The band is Bonferroni's over them all."""
    count, tail = len(ranks), (1 - _COVERAGE) / (2 * tests * (len(_LEVELS) - 2))
    low, high = (binom.ppf(p, count, _LEVELS) / count - _LEVELS for p in (tail, 1 - tail))
    difference = np.searchsorted(np.sort(ranks), _LEVELS, "right") / count - _LEVELS
    alt = f"ECDF difference of the ranks of {label}"
    return ecdf_panel(label, alt, _LEVELS, difference, (low, high), "rank")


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
