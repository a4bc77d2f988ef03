"""The draws' CDF minus the exact one, with the band that chance allows."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri, stdtrit

from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.quantities import Quantities
from conjugant.core.plot_data import Ecdf

_LEVELS = np.linspace(0, 1, 41)
_COVERAGE = 0.99
_MOST = 6
"""Two rows of panels on a page."""


def ecdf_differences(
    quantities: list[Quantities], batches: Batches, largest_z: Mapping[str, float]
) -> list[Ecdf]:
    """For the quantities with the largest |z|, under one Bonferroni band over every quantity."""
    every = [(group, j) for group in quantities for j in range(len(group.labels))]
    sizes = [-largest_z.get(group.labels[j], 0.0) for group, j in every]
    chosen = [every[i] for i in np.sort(np.argsort(sizes, kind="stable")[:_MOST])]
    inner = _LEVELS[1:-1]
    width = -stdtrit(batches.count - 1, (1 - _COVERAGE) / (2 * len(every) * len(inner)))
    variance = inner * (1 - inner)
    differences = []
    for group, j in chosen:
        below = batches.split(group.scores[j]) <= ndtri(inner)[:, None, None]
        share, error = batches.pool(np.count_nonzero(below, axis=-1) / batches.length)
        # One autocorrelation time for the whole curve, its largest, gives a smooth band.
        memory = np.max(error**2 / np.maximum(share * (1 - share), 1 / batches.size))
        band = width * np.sqrt(variance * (memory + 1 / group.reference_size))
        difference, limits = (np.pad(curve, 1).tolist() for curve in (share - inner, band))
        differences.append(
            Ecdf(group.labels[j], _LEVELS.tolist(), difference, limits, _COVERAGE, len(every))
        )
    return differences
