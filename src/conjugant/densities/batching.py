"""A claim's function at thousands of draws, for the price of a few SciPy distributions.

Freezing a distribution takes a hundred times as long as the algebra before it. So the function is
called once, on stand-ins that repeat each NumPy operation for every draw. No operation sees two
draws, so none can broadcast or sum across them. A function that cannot be followed in this way, as
one with an `if` cannot, is called draw by draw.
"""

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import repeat
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import stats

from conjugant.core.arrays import Array, Point, Points
from conjugant.core.errors import FAILURES, InputError
from conjugant.densities.distributions import (
    Distribution,
    Independent,
    MultivariateNormal,
    Shape,
    as_distribution,
    gaussian,
)
from conjugant.densities.factors import Factor

_AT_ONCE = 1000
_LARGEST = 4000
"""Entries in one draw's intermediate value, such as its residuals or its covariance."""


def each_point(columns: Points) -> list[Point]:
    rows = zip(*columns.values(), strict=True)
    return [{name: np.asarray(v) for name, v in zip(columns, row, strict=True)} for row in rows]


def draw_factor(factor: Factor, columns: Points, count: int, rng: np.random.Generator) -> Point:
    """`count` draws of the factor, each given one row of its parents' `columns`."""
    if not factor.parents:
        return factor.split(factor.distribution({}).draw(count, rng), (count,))
    drawn = []
    with suppress(*FAILURES):
        drawn = [dist.draw(1, rng)[0] for _, dist in distributions_at(factor, each_point(columns))]
    if sum(map(len, drawn)) < count:
        raise InputError(
            f"The claim for {factor.label} cannot be evaluated at some of its own draws."
        )
    return factor.split(np.concatenate(drawn), (count,))


def distributions_at(
    factor: Factor, points: Sequence[Point]
) -> Iterator[tuple[slice, Distribution]]:
    """Laws of shape (rows, *factor.shape), each for some rows of `points`.

    A point at which the claim cannot be formed gets none.
    """
    for start in range(0, len(points), _AT_ONCE):
        part = points[start : start + _AT_ONCE]
        if dist := _in_lockstep(factor, part):
            yield slice(start, start + len(part)), dist
            continue
        for k, point in enumerate(part, start):
            with suppress(*FAILURES):
                yield slice(k, k + 1), replace(factor.distribution(point), shape=(1, *factor.shape))


def _in_lockstep(factor: Factor, points: Sequence[Point]) -> Distribution | None:
    shape, read = (len(points), *factor.shape), list[_Each]()
    with suppress(*FAILURES, TypeError):
        last = factor.distribution(points[-1])
        if not (isinstance(last, Independent | MultivariateNormal) and last.normalised):
            return None
        stand_ins = {name: _Each([p[name] for p in points], read) for name in factor.parents}
        dist = as_distribution(factor.source(stand_ins), factor.shape, factor.label)
        stacked: Distribution | None = None
        if isinstance(dist, Independent) and dist.parameters and not read:
            given = {name: _rows(value, shape) for name, value in dist.parameters.items()}
            stacked = replace(dist, source=dist.source.dist(**given), shape=shape)
        elif isinstance(dist, MultivariateNormal) and dist.family == "multivariate_normal":
            stacked = _gaussians(dist, read, shape)
        # A function can tell a stand-in by its type, or by catching its errors.
        if stacked and all(
            _has_row(stacked, k, factor.distribution(points[k])) for k in (-1, shape[0] // 2)
        ):
            return stacked
    return None


def _rows(value: Any, shape: Shape) -> Array:
    rows = np.array(value.values if isinstance(value, _Each) else [value], dtype=float)
    return rows.reshape(len(rows), *(1,) * (len(shape) - rows.ndim), *rows.shape[1:])


def _gaussians(
    first: MultivariateNormal, read: list["_Each"], shape: Shape
) -> MultivariateNormal | None:
    """SciPy has read the first draw's mean and covariance. Nothing else may have been read."""
    mean, covariance = first.mean, first.source.cov
    for each in read:
        rows = np.array(each.values, dtype=float)
        if mean is first.mean and np.array_equal(rows[0].ravel(), mean):
            mean = rows.reshape(len(rows), -1)
        elif np.array_equal(np.atleast_2d(rows[0]), first.source.cov):
            covariance = rows.reshape(len(rows), *first.root.shape)
        else:
            return None
    means = np.broadcast_to(mean, (shape[0], len(first.mean)))
    return gaussian(Distribution(first.source, shape), means, covariance)


def _has_row(stacked: Distribution, k: int, dist: Distribution) -> bool:
    value = dist.draw(1, np.random.default_rng(0))[0]
    if isinstance(stacked, MultivariateNormal) and isinstance(dist, MultivariateNormal):
        found = stacked.whiten(value.ravel())[k], dist.whiten(value.ravel())
    elif isinstance(stacked, Independent) and isinstance(dist, Independent):
        found = np.broadcast_to(stacked.density_of(value), stacked.shape)[k], dist.density_of(value)
    else:
        return False
    return bool(np.allclose(*found, rtol=1e-9, atol=1e-9))


class _Each(NDArrayOperatorsMixin):
    """One value for each draw. `read` lists the stand-ins that SciPy turned into plain arrays."""

    def __init__(self, values: list[Any], read: list["_Each"]) -> None:
        self.values, self._read = values, read

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Only SciPy's multivariate normal may read one draw, since it takes no batch."""
        if sys._getframe(1).f_globals.get("__name__") != stats.multivariate_normal.__module__:
            self._refuse()
        self._read.append(self)
        return np.array(self.values[0], dtype=dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> "_Each":
        return self._map(getattr(ufunc, method), *args, **options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> "_Each":
        return self._map(function, *args, **options)

    def __getattr__(self, name: str) -> "_Each":
        if name.startswith("_"):
            raise AttributeError(name)
        return _Each([getattr(value, name) for value in self.values], self._read)

    def __call__(self, *args: Any, **options: Any) -> "_Each":
        return self._map(operator.call, self, *args, **options)

    def __getitem__(self, index: Any) -> "_Each":
        return self._map(operator.getitem, self, index)

    def __len__(self) -> int:
        (length,) = set(map(len, self.values))
        return length

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This needs the value of one draw.")

    __bool__ = __iter__ = _refuse

    def _map(self, function: Callable[..., Any], *args: Any, **options: Any) -> "_Each":
        # Whatever writes in place would leave only the last draw's value.
        if options.get("out") is not None:
            self._refuse()
        rows = zip(self._spread(args), self._spread(tuple(options.values())), strict=True)
        results = (function(*row, **dict(zip(options, named, strict=True))) for row, named in rows)
        first = next(results)
        if first is None or np.size(first) > _LARGEST or any(first is arg for arg in args):
            self._refuse()
        return _Each([first, *results], self._read)

    def _spread(self, argument: Any) -> Any:
        """The argument as each draw sees it."""
        if isinstance(argument, _Each):
            return argument.values
        if type(argument) in (list, tuple) and argument:
            return map(type(argument), zip(*map(self._spread, argument), strict=True))
        return repeat(argument, len(self.values))
