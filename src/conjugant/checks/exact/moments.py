"""A distribution's stated mean, sd and density against its own CDF.

The draws test the CDF alone. This ties the rest to it, so that a Student scale given as an sd is
caught even where tails are too heavy for draws to estimate an sd.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conjugant.checks.draws.quantities import LEVELS
from conjugant.core.arrays import EPS, Array
from conjugant.core.records import Finding, number

_QUICK, _THOROUGH = np.arange(-9, 12, 0.25), np.arange(-30, 100, 0.1)
"""Logs of radii. A variance may stem from a far, faint mode, so a fault must show on both."""
_FLOOR = 2e-3
"""Covers the ends that the radii leave out, and the error of a central difference."""


def moment_faults(
    labels: Sequence[str], exact: Any, mean: Array | None = None, sd: Array | None = None
) -> list[Finding]:
    """`mean` and `sd` default to the distribution's own. At most one finding, the plainest."""
    mean = np.asarray(exact.mean() if mean is None else mean)
    sd = np.asarray(exact.std() if sd is None else sd)
    return _faults(labels, exact, mean, sd, _QUICK) and _faults(labels, exact, mean, sd, _THOROUGH)


@np.errstate(all="ignore")
def _faults(
    labels: Sequence[str], exact: Any, stated_mean: Array, stated_sd: Array, logs: Array
) -> list[Finding]:
    axes = (-1,) + (1,) * stated_mean.ndim
    low, centre, high = exact.ppf(LEVELS.reshape(axes) + np.zeros(stated_mean.shape))
    unit, radii = (high - low) / 3, np.exp(logs).reshape(axes)
    above, below = exact.sf(centre + radii * unit), exact.cdf(centre - radii * unit)
    # E[y] and E[y²] are integrals of the tail probabilities, here over the log of the radius.
    first, first_error = _integrate(radii * (above - below), logs[1] - logs[0])
    second, second_error = _integrate(2 * radii**2 * (above + below), logs[1] - logs[0])
    # Away from the centre, where a mixture of scales can have a spike that no step resolves.
    nudge = 2e-3 * (high - centre)
    slope, coarse = (
        (exact.cdf(high + step) - exact.cdf(high - step)) / (2 * step)
        for step in (nudge, 2 * nudge)
    )
    spread, density = np.sqrt(second - first**2), exact.pdf(high)
    rounding = 1e4 * EPS * np.abs(centre) / unit
    slack = (
        _FLOOR * np.fmax(1, np.where(np.isfinite(stated_sd), spread, first))
        + rounding
        + first_error
    )
    bend = 5 * _FLOOR + 2 * np.abs(coarse / slope - 1) + 100 * EPS * np.abs(high) / nudge
    gaps = (
        ("mean", (stated_mean - centre) / unit - first, slack, stated_mean, centre + first * unit),
        ("sd", stated_sd / unit - spread, slack + second_error, stated_sd, spread * unit),
        ("density", density / slope - 1, bend, density, slope),
    )
    for what, gap, allowed, stated, implied in gaps:
        if (wrong := np.flatnonzero(np.isfinite(gap) & (np.abs(gap) > allowed))).size:
            j = wrong[0]
            text = (
                f"The {what} of {labels[j]} is given as {stated.flat[j]:.6g}, but its distribution "
                f"has {np.ravel(implied)[j]:.6g}."
            )
            size = number(np.ravel(gap)[j])
            if what == "mean":
                return [Finding("formula or model", labels[j], "location", size, text)]
            return [Finding("formula or model", labels[j], "scale", size, text)]
    return []


def _integrate(terms: Array, step: float) -> tuple[Array, Array]:
    """The trapezoid rule, with an error from halving it and from the tail that it leaves out."""
    total, coarse = step * terms.sum(axis=0), 2 * step * terms[::2].sum(axis=0)
    # A variance that only just exists has a tail that dies away very slowly.
    decay = np.abs(np.log(np.abs(terms[-2] / terms[-1]))) / step
    return total, 2 * np.abs(total - coarse) + np.fmax(100, 2 / decay) * np.abs(terms[-1])
