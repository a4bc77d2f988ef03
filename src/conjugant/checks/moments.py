"""A distribution's stated mean, sd and density against its own CDF.

The draws test the CDF alone. This ties the rest to it, so that a Student scale given as an sd is
caught even where tails are too heavy for draws to estimate an sd.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conjugant.arrays import EPS, Array
from conjugant.checks.quantities import LEVELS
from conjugant.records import Finding, number

_STEP = 0.25
_RADII = np.exp(np.arange(-9, 12, _STEP))
_FLOOR = 2e-3
"""Covers the ends that the radii leave out, and the error of a central difference."""


def moment_faults(
    labels: Sequence[str], exact: Any, mean: Array | None = None, sd: Array | None = None
) -> list[Finding]:
    """`mean` and `sd` default to the distribution's own. At most one finding, the plainest."""
    stated_mean = np.asarray(exact.mean() if mean is None else mean)
    stated_sd = np.asarray(exact.std() if sd is None else sd)
    axes = (-1,) + (1,) * stated_mean.ndim
    low, centre, high = exact.ppf(LEVELS.reshape(axes) + np.zeros(stated_mean.shape))
    unit, radii = (high - low) / 3, _RADII.reshape(axes)
    above, below = exact.sf(centre + radii * unit), exact.cdf(centre - radii * unit)
    # E[y] and E[y²] are integrals of the tail probabilities, here over the log of the radius.
    first, first_error = _integrate(radii * (above - below))
    second, second_error = _integrate(2 * radii**2 * (above + below))
    nudge = 1e-3 * unit
    with np.errstate(all="ignore"):
        slope = (exact.cdf(centre + nudge) - exact.cdf(centre - nudge)) / (2 * nudge)
        spread = np.sqrt(second - first**2)
        rounding = 1e4 * EPS * np.abs(centre) / unit
        slack = _FLOOR + rounding + first_error
        gaps = (
            (
                "mean",
                (stated_mean - centre) / unit - first,
                slack,
                stated_mean,
                centre + first * unit,
            ),
            ("sd", stated_sd / unit - spread, slack + second_error, stated_sd, spread * unit),
            ("density", exact.pdf(centre) / slope - 1, 5 * slack, exact.pdf(centre), slope),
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


def _integrate(terms: Array) -> tuple[Array, Array]:
    """The trapezoid rule, with an error from halving it and from the tail that it leaves out."""
    total, coarse = _STEP * terms.sum(axis=0), 2 * _STEP * terms[::2].sum(axis=0)
    return total, 2 * np.abs(total - coarse) + 100 * np.abs(terms[-1])
