"""The table of exact against sampled values, in the quantities' own units."""

import numpy as np

from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.quantities import LEVELS, Quantities
from conjugant.core.arrays import Array
from conjugant.core.records import Row, number

_QUANTILE_NAMES = ("5% quantile", "median", "95% quantile")


def row(check: str, label: str, statistic: str, exact: float, mcmc: float, mcse: float) -> Row:
    z = (mcmc - exact) / mcse if mcse > 0 else None
    return Row(check, label, statistic, *map(number, (exact, mcmc, mcse, z)))


def tabulate(check: str, quantities: Quantities, batches: Batches) -> list[Row]:
    """Mean and sd of each quantity, or three quantiles where its tails are too heavy for those."""
    rows = []
    for j, label in enumerate(quantities.labels):
        values, mean, sd = quantities.values[j], quantities.mean[j], quantities.sd[j]
        if np.isfinite(mean) and 0 < sd < np.inf:
            figures = _moments(values, mean, sd, batches, quantities.reference_size)
        else:
            figures = _quantiles(values, quantities.quantiles[:, j], batches)
        rows += [row(check, label, *figure) for figure in figures]
    return rows


def _moments(
    values: Array, mean: float, sd: float, batches: Batches, reference_size: float
) -> list[tuple[str, float, float, float]]:
    unit = (values - mean) / sd
    shift, spread = unit.mean(), unit.std()
    mean_error = np.hypot(batches.average(unit)[1], reference_size**-0.5)
    sd_error = batches.average((unit - shift) ** 2)[1] / (2 * spread) if spread else 0.0
    sd_error = np.hypot(sd_error, (2 * reference_size) ** -0.5)
    return [
        ("mean", mean, mean + sd * shift, float(sd * mean_error)),
        ("sd", sd, sd * spread, float(sd * sd_error)),
    ]


def _quantiles(
    values: Array, exact: Array, batches: Batches
) -> list[tuple[str, float, float, float]]:
    sampled = np.quantile(values, LEVELS)
    _, error = batches.average((values <= sampled[:, None, None]).astype(np.float64))
    low, high = np.quantile(values, np.clip([LEVELS - error, LEVELS + error], 0, 1))
    return list(zip(_QUANTILE_NAMES, exact, sampled, (high - low) / 2, strict=True))
