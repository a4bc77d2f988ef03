"""ArviZ's PSIS estimate of each leave-one-out density against the exact one."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.statistics import Tests
from conjugant.core.arrays import Array

LARGEST_K = 0.33
"""Past this Pareto k the weights have no third moment, and the estimate's error is not normal."""
_FEWEST_WEIGHTS = 100
_MOST_DOF = 20
"""The error is itself estimated from a few large weights, so z has heavier tails than usual."""


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    """`log_likelihood` is (rows, chain, draw); `exact` is NaN where a row has no exact value.

    `rounding` bounds the arithmetic's error, which is all there is for a row the draws hardly move.
    """

    labels: tuple[str, ...]
    log_likelihood: Array
    exact: Array
    rounding: float


def loo_tests(loo: LeaveOneOut, batches: Batches) -> tuple[Tests, Array]:
    """Tests of the rows that can be judged, and those rows' exact values."""
    usable = np.isfinite(loo.exact) & np.isfinite(loo.log_likelihood).all(axis=(1, 2))
    usable &= np.ptp(loo.log_likelihood, axis=(1, 2)) > 0
    rows = np.flatnonzero(usable)
    # Relative to the exact value, so that the estimate should be 0 whatever the units.
    relative = loo.log_likelihood[rows] - loo.exact[rows, None, None]
    flat = relative.reshape(len(rows), loo.log_likelihood[0].size)
    with np.errstate(all="ignore"):
        smoothed, k = array_stats.psislw(flat, axis=-1) if len(rows) else (flat, np.empty(0))
        # Where one draw has all the weight, the fit of the tail fails and k says nothing.
        raw = np.exp(flat.min(axis=1, keepdims=True) - flat)
        shared = raw.sum(axis=1) ** 2 > _FEWEST_WEIGHTS * np.vecdot(raw, raw)
    judged = (k < LARGEST_K) & shared & np.isfinite(smoothed).all(axis=1)
    rows, flat, smoothed = rows[judged], flat[judged], smoothed[judged]

    weights = np.exp(smoothed - smoothed.max(axis=1, keepdims=True))
    weights /= weights.mean(axis=1, keepdims=True)
    top = flat.max(axis=1, keepdims=True)
    weighted = weights * np.exp(flat - top)
    average = weighted.mean(axis=1, keepdims=True)
    influence = (weighted / average - weights).reshape(len(rows), *relative.shape[1:])
    _, error = batches.average(influence)
    labels = [loo.labels[row] for row in rows]
    estimate = (np.log(average) + top)[:, 0]
    dof = min(batches.count - 1, _MOST_DOF)
    return Tests("log density", labels, estimate, error + loo.rounding, dof), loo.exact[rows]
