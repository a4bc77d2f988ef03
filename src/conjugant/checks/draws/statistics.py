"""Test statistics: averages of normal scores against their known values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtr

from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.observation import SteinResiduals
from conjugant.checks.draws.quantities import Quantities, in_parts
from conjugant.core.arrays import Array

_TAIL = 0.05
_MOST_SKEW_GUARD = 3.0
_STRAY = 1e-3
_MOST_PAIRS = 1000
"""Every pair is tested, and the worst are listed: 2,000 entries have two million."""
_ROWS_AT_ONCE = 64
_UNSEEN = 5
"""Rare values to allow for. With so many, a Poisson count's tail at z = 5 is near a normal's."""


@dataclass(frozen=True, eq=False)
class Tests:
    """Statistics of one sort, each Student's t with `dof` degrees of freedom if all is right.

    `sort` names the statistic, such as "mean" or "lower tail". `unlisted` counts any further
    ones that were computed, and were nearer to zero than all that are listed.
    """

    sort: str
    labels: Sequence[str]
    error: Array
    standard_error: Array
    dof: float
    unlisted: int = 0

    @property
    def count(self) -> int:
        return len(self.labels) + self.unlisted

    @property
    def z(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.where(self.error == 0, 0, self.error / self.standard_error))

    @cached_property
    def p(self) -> Array:
        """Two-sided. A statistic that is NaN counts as a miss, never as a pass."""
        return np.asarray(np.nan_to_num(2 * stdtr(self.dof, -np.abs(self.z)), nan=0.0))


def marginal_tests(quantities: Quantities, batches: Batches) -> list[Tests]:
    """The centre, the spread, both tails and the middle half of each quantity."""
    tail = _TAIL, _TAIL * (1 - _TAIL)
    sorts = {"mean": (0, 1), "sd": (1, 2), "lower tail": tail, "upper tail": tail}
    # A Laplace with the right mean and sd has very nearly the right 5% tails too.
    sorts["middle half"] = 0.5, 0.25
    parts = [_averages(batches.split(part), batches) for part in in_parts(quantities.scores)]
    tests = []
    for (sort, (expected, variance)), (average, error, seen) in zip(
        sorts.items(), np.concatenate(parts, axis=-1), strict=True
    ):
        # In a skewed series a low average comes with a low spread, which would inflate z.
        guard = np.clip(variance / np.maximum(seen, 1e-12), 1, _MOST_SKEW_GUARD**2)
        squared = np.where(error > 0, error**2 * guard, variance / batches.size)
        squared = np.maximum(squared, variance * batches.least_error**2)
        error = np.sqrt(squared + variance / quantities.reference_size)
        tests.append(Tests(sort, quantities.labels, average - expected, error, batches.count - 1))
    return tests


def _averages(scores: Array, batches: Batches) -> Array:
    """For each sort of `marginal_tests`: its average, standard error, and series' variance."""
    edge, squares, figures = ndtri(_TAIL), scores * scores, []
    for series in (scores, squares, scores < edge, scores > -edge, squares < ndtri(0.75) ** 2):
        numbers = series.astype(np.float64, copy=False)
        average, error = batches.pool(numbers @ np.full(batches.length, 1 / batches.length))
        seen = np.einsum("qbl,qbl->q", numbers, numbers) / batches.size - average**2
        figures.append([average, error, seen])
    return np.array(figures)


def residual_tests(residuals: SteinResiduals, batches: Batches) -> list[Tests]:
    tests = []
    for sort, series in (("mean", residuals.shifts), ("sd", residuals.stretches)):
        average, error = batches.average(series)
        error = np.maximum(error, batches.least_error)
        tests.append(Tests(sort, residuals.labels, average, error, batches.count - 1))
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
    ends = (1, quantities.scores.max), (-1, quantities.scores.min)
    chance = far[0].size * ndtr(
        -np.maximum(*(sign * end(axis=(1, 2), where=far, initial=0) for sign, end in ends))
    )
    suspects = np.flatnonzero(2 * chance < _STRAY)
    labels = [quantities.labels[j] for j in suspects]
    tests = Tests("farthest draw", labels, -ndtri(chance[suspects]), np.ones(len(labels)), np.inf)
    return [tests] if labels else []


def dependence_tests(joint: Quantities, batches: Batches) -> Tests:
    """Independent scores have no correlation, with each other or with their total size."""
    count, names = len(joint.labels), [*joint.labels, "the overall spread"]
    # Single precision is far finer than Monte Carlo error, and twice as fast.
    series = np.empty((batches.count, count + 1, batches.length), np.float32)
    for j, row in enumerate(joint.scores):
        series[:, j] = batches.split(row)
    radius = (
        np.einsum("bql,bql->bl", series[:, :-1], series[:, :-1], dtype=float) - count
    ) / np.sqrt(2 * count)
    series[:, -1] = radius
    parts = [_pairs_from(start, series, batches) for start in range(0, count, _ROWS_AT_ONCE)]
    first, second, average, error = _worst(np.concatenate(parts, axis=1))
    labels = [f"{names[int(i)]} with {names[int(j)]}" for i, j in zip(first, second, strict=True)]
    size, size_error = batches.pool(radius.mean(axis=-1))
    return Tests(
        "dependence",
        [*labels, names[-1]],
        np.append(average, size),
        np.append(error, max(float(size_error), batches.least_error)),
        batches.count - 1,
        count * (count + 1) // 2 - len(labels),
    )


def _pairs_from(start: int, series: NDArray[np.float32], batches: Batches) -> Array:
    """The worst pairs of a few rows with the later ones: both indices, mean product, its error."""
    rows = slice(start, start + _ROWS_AT_ONCE)
    total, square = np.zeros((2, series[0, rows].shape[0], series.shape[1] - start), np.float32)
    for batch in series:
        products = batch[rows] @ batch[start:].T
        total += products
        square += np.square(products, out=products)
    first, second = np.triu_indices(len(total), 1, total.shape[1])
    average = total[first, second].astype(np.float64) / batches.size
    variance = square[first, second] / (batches.size * batches.length) - average**2
    error = np.sqrt(np.maximum(variance, 0) / max(batches.count - 1, 1))
    error = np.maximum(error, batches.least_error)
    return _worst(np.array([first + start, second + start, average, error]))


def _worst(pairs: Array) -> Array:
    """Those of largest |z|, or NaN, in the order given."""
    return pairs[:, np.sort(np.argsort(np.abs(pairs[2] / pairs[3]))[-_MOST_PAIRS:])]
