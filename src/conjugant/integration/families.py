"""The integral of a density whose log is linear in a family's sufficient statistics.

The coefficients come from a regression on those statistics, and the family's normaliser does the
rest. That covers Dirichlet, beta and gamma variables, and labels that are independent.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from conjugant.core.arrays import EPS, Array, Points
from conjugant.integration.block import Block, Estimate, Integrand

MOST_STATISTICS = 1000
"""The regression takes the cube of this in time: about a second."""
_POWERS = (1, -1, -2, 2)
"""A precision or a rate has a gamma density, and so has a variance's or an sd's power."""
_SPARE = 8
"""Rows beyond twice the number of statistics, so that a misfit shows for a single variable too."""
_FAR = (-12.0, -5.0, 5.0, 12.0)
"""In logs: where the fit is tested besides, for a wall or another tail."""
_OFF_FAMILY = 1e-7
"""A misfit beyond this share of the terms' sizes is no rounding."""
_ROOM, _TRIES = 8, 4
"""The error is so many times the largest change that so many perturbations of the fit make."""
_END = 40.0
"""An unconstrained coordinate that takes a variable to within rounding of its bound."""


class Family(NamedTuple):
    """Of one variable.

    Attributes:
        statistics: from (rows, *shape) values to (rows, groups, width).
        log_integral: from (..., groups, width) coefficients to each group's.
    """

    statistics: Callable[[Array], Array]
    log_integral: Callable[[Array], Array]


def families_of(block: Block) -> Iterator[Family]:
    """Those that have the support of the block's one variable."""
    (name,), model = block.names, block.model
    if count := model.label_counts.get(name):
        yield Family(
            lambda z: (z.reshape(len(z), -1, 1) == np.arange(1, count)).astype(float),
            lambda odds: np.logaddexp(0, logsumexp(odds, axis=-1)),
        )
    elif name in model.constrained:
        value = block.typical[name]
        rows = value.size // value.shape[-1]
        if np.allclose(value.sum(axis=-1), 1) and len(block.centre) == value.size - rows:
            yield Family(lambda x: np.log(x).reshape(len(x), rows, -1), _dirichlet)
    elif name in model.transformed:
        low, high = block.values(np.outer([-_END, _END], np.ones(len(block.centre))))[name]
        if np.allclose(low, 0, atol=1e-15) and np.allclose(high, 1):
            yield Family(lambda x: _pairs(np.log(x), np.log1p(-x)), _dirichlet)
        elif np.allclose(np.log([low, high]).T, [-_END, _END]):
            yield from (_gamma(block.typical[name], power) for power in _POWERS)


def _pairs(first: Array, second: Array) -> Array:
    return np.stack([first, second], axis=-1).reshape(len(first), -1, 2)


def _dirichlet(powers: Array) -> Array:
    counts = np.where(powers > -1, powers + 1, np.nan)
    return np.asarray(gammaln(counts).sum(axis=-1) - gammaln(counts.sum(axis=-1)))


def _gamma(unit: Array, power: int) -> Family:
    def log_integral(coefficients: Array) -> Array:
        shape, rate = (coefficients[..., 0] + 1) / power, -coefficients[..., 1]
        shape = np.where(shape > 0, shape, np.nan)
        return np.asarray(gammaln(shape) - shape * np.log(rate) + np.log(unit.ravel() / abs(power)))

    return Family(lambda x: _pairs(np.log(x / unit), (x / unit) ** power), log_integral)


def statistic_count(block: Block, families: Sequence[Family]) -> int:
    pairs = zip(block.names, families, strict=True)
    return sum(family.statistics(block.typical[name][None]).size for name, family in pairs)


def by_families(block: Block, families: Sequence[Family]) -> Integrand:
    """The rule for a block whose variables are of these families, and independent."""
    rng, rows = np.random.default_rng(0), 2 * statistic_count(block, families) + _SPARE
    steps = rng.normal(size=(rows + len(_FAR), len(block.centre)))
    steps[rows:] += np.array(_FAR)[:, None] * np.where(rng.random(steps.shape[1]) < 0.5, -1, 1)
    # A probability beside one has too few digits left for its complement.
    owners = block.model.owners[block.columns]
    positive = [n for n, f in zip(block.names, families, strict=True) if _is_gamma(f)]
    values = dict(block.values(np.where(np.isin(owners, positive), block.centre, 0) + steps))
    for name in set(block.names) & set(block.model.label_counts):
        count, shape = block.model.label_counts[name], block.model.shapes[name]
        values[name] = rng.integers(count, size=(len(steps), *shape)).astype(float)
        # No random row has all labels alike.
        values[name][rows:].T[...] = np.arange(len(_FAR)) % count
    statistics = [f.statistics(values[n]) for n, f in zip(block.names, families, strict=True)]
    design = np.column_stack(
        [np.ones(len(steps)), *(s.reshape(len(steps), -1) for s in statistics)]
    )
    shapes = [s.shape[1:] for s in statistics]
    solve = np.linalg.pinv(design[:rows]).T
    shakes = rng.normal(size=(_TRIES, 1, rows)) @ solve

    def integrate(points: Points) -> Estimate:
        heights, errors = block.at_values(points, values)
        coefficients = heights[:, :rows] @ solve
        misfit = np.abs(heights - coefficients @ design.T)
        noise = misfit[:, :rows].max(axis=1) + EPS * np.abs(heights[:, :rows]).max(axis=1)
        total = partial(_log_integral, families, shapes)
        value = total(coefficients)
        error = _ROOM * np.abs(total(coefficients + noise[:, None] * shakes) - value).max(axis=0)
        error += errors[:, :rows].max(axis=1)
        sizes = 1 + np.abs(coefficients).max(axis=1, keepdims=True) * np.abs(design).sum(axis=1)
        fits = ~(misfit > _OFF_FAMILY * sizes + errors).any(axis=1) & np.isfinite(value + error)
        outside = (heights == -np.inf).all(axis=1)
        value = np.where(fits, value, np.where(outside, -np.inf, np.nan))
        return Estimate(value, np.where(fits, error, 0))

    return integrate


def _is_gamma(family: Family) -> bool:
    return family.log_integral is not _dirichlet


def _log_integral(
    families: Sequence[Family], shapes: Sequence[tuple[int, ...]], coefficients: Array
) -> Array:
    total, *parts = np.split(coefficients, np.cumsum([1, *map(np.prod, shapes[:-1])]), axis=-1)
    total = total[..., 0]
    for family, shape, part in zip(families, shapes, parts, strict=True):
        total = total + family.log_integral(part.reshape(*total.shape, *shape)).sum(axis=-1)
    return total
