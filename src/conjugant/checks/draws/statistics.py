"""Test statistics: averages of normal scores against their known values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.observation import Balances
from conjugant.checks.draws.quantities import Quantities
from conjugant.core.arrays import Array

_TAIL = 0.05
_MOST_SKEW_GUARD = 3.0
_STRAY = 1e-3
_UNSEEN = 5
"""Rare values to allow for. With so many, a Poisson count's tail at z = 5 is near a normal's."""


@dataclass(frozen=True, eq=False)
class Tests:
    """Statistics of one sort, each Student's t with `dof` degrees of freedom if all is right.

    `sort` names the statistic, such as "mean" or "lower tail".
    """

    sort: str
    labels: Sequence[str]
    error: Array
    standard_error: Array
    dof: float

    @property
    def z(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.where(self.error == 0, 0, self.error / self.standard_error))

    @property
    def p(self) -> Array:
        """Two-sided. A statistic that is NaN counts as a miss, never as a pass."""
        return np.asarray(np.nan_to_num(2 * stdtr(self.dof, -np.abs(self.z)), nan=0.0))


def marginal_tests(quantities: Quantities, batches: Batches) -> list[Tests]:
    """The centre, the spread, both tails and the middle half of each quantity."""
    scores = batches.split(quantities.scores)
    edge, tail_variance = ndtri(_TAIL), _TAIL * (1 - _TAIL)
    sorts = (
        ("mean", scores, 0.0, 1.0),
        ("sd", scores * scores, 1.0, 2.0),
        ("lower tail", (scores < edge).astype(np.float64), _TAIL, tail_variance),
        ("upper tail", (scores > -edge).astype(np.float64), _TAIL, tail_variance),
        # A Laplace with the right mean and sd has very nearly the right 5% tails too.
        ("middle half", (np.abs(scores) < ndtri(0.75)).astype(np.float64), 0.5, 0.25),
    )
    tests = []
    for sort, series, expected, variance in sorts:
        average, error = batches.pool(series.mean(axis=-1))
        # In a skewed series a low average comes with a low spread, which would inflate z.
        seen = np.einsum("qbl,qbl->q", series, series) / batches.size - average**2
        guard = np.clip(variance / np.maximum(seen, 1e-12), 1, _MOST_SKEW_GUARD**2)
        squared = np.where(error > 0, error**2 * guard, variance / batches.size)
        squared = np.maximum(squared, variance * batches.least_error**2)
        error = np.sqrt(squared + variance / quantities.reference_size)
        tests.append(Tests(sort, quantities.labels, average - expected, error, batches.count - 1))
    return tests


def balance_tests(balances: Balances, batches: Batches) -> list[Tests]:
    tests = []
    for sort, series in (("mean", balances.shifts), ("sd", balances.stretches)):
        average, error = batches.average(series)
        error = np.maximum(error, batches.least_error)
        tests.append(Tests(sort, balances.labels, average, error, batches.count - 1))
    return tests


def bounded_error(error: Array, effective: float) -> Array:
    """The standard error of a mean of values within ±1, which may rest on some that are rare.

    A run that happens to hold none of them has both a wrong mean and no spread to show it.
    """
    return np.asarray(np.hypot(error, _UNSEEN / effective))


def stray_tests(quantities: Quantities) -> list[Tests]:
    """Single draws that lie where none should. They ruin a mean, yet hardly move a mean score.

    The chance of one is at most the number of draws times that of each, however they depend on one
    another. That is a bound with no null distribution, so only the suspects become statistics.
    """
    low, _, high = quantities.quantiles[..., None, None]
    # A draw that merely rounds to the end of its support has an extreme score too.
    far = (quantities.values > 1.5 * high - low / 2) | (quantities.values < 1.5 * low - high / 2)
    chance = far[0].size * ndtr(-np.abs(quantities.scores).max(axis=(1, 2), where=far, initial=0))
    suspects = np.flatnonzero(2 * chance < _STRAY)
    labels = [quantities.labels[j] for j in suspects]
    tests = Tests("farthest draw", labels, -ndtri(chance[suspects]), np.ones(len(labels)), np.inf)
    return [tests] if labels else []


def dependence_tests(joint: Quantities, batches: Batches) -> Tests:
    """Independent scores have no correlation, with each other or with their total size."""
    scores, count = batches.split(joint.scores), len(joint.labels)
    radius = ((scores * scores).sum(axis=0) - count) / np.sqrt(2 * count)
    series = np.concatenate([scores, radius[None]]).swapaxes(0, 1)
    names = [*joint.labels, "the overall spread"]
    first, second = np.triu_indices(len(names), 1)
    # Batch by batch, since the products of all the pairs in all the batches can fill the memory.
    sums = np.zeros((2, len(first) + 1))
    for batch in series:
        means = np.append((batch @ batch.T)[first, second] / batches.length, batch[-1].mean())
        sums += means, means * means
    average, square = sums / batches.count
    error = np.sqrt(np.maximum(square - average**2, 0) / max(batches.count - 1, 1))
    error = np.maximum(error, batches.least_error)
    labels = [f"{names[i]} with {names[j]}" for i, j in zip(first, second, strict=True)]
    return Tests("dependence", [*labels, names[-1]], average, error, batches.count - 1)
