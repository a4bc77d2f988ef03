"""ArviZ's PSIS estimates of leave-one-out and predictive densities, against the exact ones."""

import numpy as np
from arviz_stats.base import array_stats

from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.observation import Harmonic
from conjugant.checks.draws.statistics import Tests
from conjugant.core.arrays import Array

LARGEST_K = 0.33
"""Past this Pareto k the weights have no third moment, and the estimate's error is not normal."""
_FEWEST_WEIGHTS = 100
"""With fewer effective importance weights, their average is not yet normal."""
_MOST_DOF = 20
"""The error is itself estimated from a few large weights, so z has heavier tails than usual."""


def harmonic_tests(claimed: Harmonic, batches: Batches) -> tuple[Tests, Array]:
    """Tests of the rows that can be judged, and those rows' exact values."""
    usable = np.isfinite(claimed.exact) & np.isfinite(claimed.logs).all(axis=(1, 2))
    usable &= np.ptp(claimed.logs, axis=(1, 2)) > 0
    rows = np.flatnonzero(usable)
    # Relative to the exact value, so that the estimate should be 0 whatever the units.
    relative = claimed.logs[rows] - claimed.exact[rows, None, None]
    flat = relative.reshape(len(rows), claimed.logs[0].size)
    with np.errstate(all="ignore"):
        smoothed, k = array_stats.psislw(flat, axis=-1) if len(rows) else (flat, np.empty(0))
        # Where one draw has all the weight, the fit of the tail fails and k says nothing.
        raw = np.exp(flat.min(axis=1, keepdims=True) - flat)
        shared = raw.sum(axis=1) ** 2 > _FEWEST_WEIGHTS * np.vecdot(raw, raw)
    judged = (k < LARGEST_K) & shared & np.isfinite(smoothed).all(axis=1)
    rows, flat, smoothed = rows[judged], flat[judged], smoothed[judged]

    smoothed -= smoothed.max(axis=1, keepdims=True)
    smoothed -= np.log(np.exp(smoothed).mean(axis=1, keepdims=True))
    top = (smoothed + flat).max(axis=1, keepdims=True)
    weights, weighted = np.exp(smoothed), np.exp(smoothed + flat - top)
    average = weighted.mean(axis=1, keepdims=True)
    influence = (weighted / average - weights).reshape(len(rows), *relative.shape[1:])
    _, error = batches.average(influence)
    labels = [claimed.labels[row] for row in rows]
    estimate = (np.log(average) + top)[:, 0]
    dof = min(batches.count - 1, _MOST_DOF)
    return Tests("log density", labels, estimate, error + claimed.rounding, dof), claimed.exact[
        rows
    ]
