"""The draws' CDF minus the exact one, with the band that chance allows."""

import numpy as np
from scipy.special import ndtri, stdtrit

from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.quantities import Quantities
from conjugant.core.plot_data import Ecdf

_LEVELS = np.linspace(0, 1, 41)
_COVERAGE = 0.99


def ecdf_differences(quantities: list[Quantities], batches: Batches, most: int = 12) -> list[Ecdf]:
    """For up to `most` quantities, spread evenly, with one Bonferroni band over all of them."""
    every = [(group, j) for group in quantities for j in range(len(group.labels))]
    chosen = [every[i] for i in np.unique(np.linspace(0, len(every) - 1, most).astype(int))]
    inner = _LEVELS[1:-1]
    width = -stdtrit(batches.count - 1, (1 - _COVERAGE) / (2 * len(chosen) * len(inner)))
    variance = inner * (1 - inner)
    differences = []
    for group, j in chosen:
        below = batches.split(group.scores[j]) <= ndtri(inner)[:, None, None]
        share, error = batches.pool(np.count_nonzero(below, axis=-1) / batches.length)
        # One autocorrelation time for the whole curve, its largest, gives a smooth band.
        memory = np.max(error**2 / np.maximum(share * (1 - share), 1 / batches.size))
        band = width * np.sqrt(variance * (memory + 1 / group.reference_size))
        difference, limits = (np.pad(curve, 1).tolist() for curve in (share - inner, band))
        differences.append(Ecdf(group.labels[j], _LEVELS.tolist(), difference, limits, _COVERAGE))
    return differences
