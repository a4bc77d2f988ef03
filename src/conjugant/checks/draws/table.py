"""The table of exact against sampled values, in the quantities' own units."""

import numpy as np

from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.quantities import LEVELS, Quantities
from conjugant.core.arrays import Array
from conjugant.core.records import Row, number

_QUANTILE_NAMES = ("5% quantile", "median", "95% quantile")
_QUANTILE_RANGE = 3.29
"""The distance, in sds, from a normal's 5% quantile to its 95% one."""


def has_marginals(quantities: Quantities) -> bool:
    """False for normal scores, such as of one variable given others: their spread is not its."""
    return quantities.values is not quantities.scores


def has_moments(quantities: Quantities, j: int) -> bool:
    return bool(np.isfinite(quantities.mean[j]) and 0 < quantities.sd[j] < np.inf)


def errors(quantities: Quantities, j: int) -> tuple[float, float]:
    """How many exact sds the draws' mean is too high, and their sd over the exact one.

    Where draws cannot estimate those, the median and the central 90% interval stand in.
    """
    values = quantities.values[j]
    if has_moments(quantities, j):
        unit = (values - quantities.mean[j]) / quantities.sd[j]
        return float(unit.mean()), float(unit.std())
    exact = quantities.quantiles[:, j]
    low, centre, high = (np.quantile(values, LEVELS) - exact[1]) / np.ptp(exact)
    return float(_QUANTILE_RANGE * centre), float(high - low)


def marginal_errors(groups: list[Quantities]) -> list[tuple[float, float]]:
    return [errors(g, j) for g in groups if has_marginals(g) for j in range(len(g.labels))]


def row(check: str, label: str, statistic: str, exact: float, mcmc: float, mcse: float) -> Row:
    z = (mcmc - exact) / mcse if mcse > 0 else None
    return Row(check, label, statistic, *map(number, (exact, mcmc, mcse, z)))


def tabulate(check: str, quantities: Quantities, batches: Batches) -> list[Row]:
    """Mean and sd of each quantity, or three quantiles where its tails are too heavy for those."""
    rows = []
    for j, label in enumerate(quantities.labels):
        values, mean, sd = quantities.values[j], quantities.mean[j], quantities.sd[j]
        if has_moments(quantities, j):
            figures = _moments(values, mean, sd, batches, quantities.reference_size)
        else:
            figures = _quantiles(values, quantities.quantiles[:, j], batches)
        rows += [row(check, label, *figure) for figure in figures]
    return rows


def tabulate_draws(check: str, label: str, values: Array, batches: Batches) -> list[Row]:
    """The mean and sd of a quantity that has no exact ones."""
    figures = _moments(values, values.mean(), values.std(), batches, np.inf)
    return [row(check, label, name, np.nan, mcmc, mcse) for name, _, mcmc, mcse in figures]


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
