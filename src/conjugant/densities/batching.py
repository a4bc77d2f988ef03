"""A claim's function at thousands of draws, for the price of a few SciPy distributions.

Freezing a distribution takes a hundred times as long as the algebra before it. So the function is
called once, on proxies that repeat each NumPy operation for every draw. No operation sees two
draws, so none can broadcast or sum across them, and nothing sees the value of one, so no branch can
depend on it. A function that asks for a value, as an `if` does, is called draw by draw.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import repeat, takewhile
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
    cholesky_normal,
)
from conjugant.densities.factors import Factor
from conjugant.densities.parameters import describe_invalid
from conjugant.densities.sources import FROZEN_NORMAL, as_distribution

_AT_ONCE = 1000
"""Draws in a batch: enough to make the one freezing negligible."""
_LARGEST = 4000
"""Entries in one draw's intermediate value, so that a batch of them takes at most 32 MB."""
_SAME = 1e-9
"""Two routes to one log density differ by rounding, which is far less than this."""


def each_point(columns: Points) -> list[Point]:
    """The rows of `columns`, as points."""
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
        causes = (describe_invalid(factor, point) for point in each_point(columns))
        raise InputError(
            f"The claim for {factor.label} cannot be evaluated at some of its own draws. "
            f"{next(filter(None, causes), '')}".rstrip()
        )
    return factor.split(np.concatenate(drawn), (count,))


def distributions_at(
    factor: Factor, points: Sequence[Point]
) -> Iterator[tuple[slice, Distribution]]:
    """Distributions of shape (rows, *factor.shape), each for some rows of `points`.

    A point at which the claim cannot be formed gets none.
    """
    for start in range(0, len(points), _AT_ONCE):
        part = points[start : start + _AT_ONCE]
        if dist := _batched(factor, part) or _normals_in_turn(factor, part):
            yield slice(start, start + len(part)), dist
            continue
        for k, point in enumerate(part, start):
            with suppress(*FAILURES):
                yield slice(k, k + 1), replace(factor.distribution(point), shape=(1, *factor.shape))


def _batched(factor: Factor, points: Sequence[Point]) -> Distribution | None:
    """One distribution with a row for each point, if the function can be followed."""
    shape, refusals = (len(points), *factor.shape), list[Exception]()
    with suppress(*FAILURES, TypeError):
        last = factor.distribution(points[-1])
        if not (isinstance(last, Independent | MultivariateNormal) and last.normalised):
            return None
        proxies = {name: _Each([p[name] for p in points], refusals) for name in factor.parents}
        source, stacked = factor.source(proxies), None
        if refusals:
            # The function caught the error, and went on in a way that a real draw might not.
            return None
        if isinstance(source, FROZEN_NORMAL):
            stacked = _normals(last, source, shape)
        elif isinstance(dist := as_distribution(source, factor.shape, factor.label), Independent):
            given = {name: _rows(value, len(shape)) for name, value in dist.parameters.items()}
            stacked = (
                replace(dist, source=dist.source.dist(**given), shape=shape) if given else None
            )
        # `type(x)` is the one question that a proxy can neither answer nor refuse.
        if stacked and _has_last_row(stacked, last):
            return stacked
    return None


def _rows(value: Any, ndim: int) -> Array:
    """A parameter with `ndim` axes, of which the first runs over the draws or broadcasts."""
    rows = np.array(value.values if isinstance(value, _Each) else [value], dtype=float)
    return rows.reshape(len(rows), *(1,) * (ndim - rows.ndim), *rows.shape[1:])


def _normals(last: Distribution, source: Any, shape: Shape) -> Distribution | None:
    covariance = source.cov_object if isinstance(source.cov_object, _Each) else source.cov
    if len(covariance.shape) != 2 or len(set(covariance.shape)) != 1:
        return None
    means = np.broadcast_to(_rows(source.mean, 2), (shape[0], source.dim))
    return cholesky_normal(last.source, shape, means, _rows(covariance, 3))


def _normals_in_turn(factor: Factor, points: Sequence[Point]) -> Distribution | None:
    """Multivariate normals from one call for each point, which are still scored together."""
    with suppress(*FAILURES):
        sources = list(takewhile(lambda s: type(s) is FROZEN_NORMAL, map(factor.source, points)))
        if len(sources) == len(points):
            means, covariances = map(
                np.array, zip(*((s.mean, s.cov) for s in sources), strict=True)
            )
            return cholesky_normal(sources[0], (len(points), *factor.shape), means, covariances)
    return None


def _has_last_row(stacked: Distribution, last: Distribution) -> bool:
    value = last.draw(1, np.random.default_rng(0))[0]
    if isinstance(stacked, MultivariateNormal) and isinstance(last, MultivariateNormal):
        found = stacked.whiten(value.ravel())[-1], last.whiten(value.ravel())
    elif isinstance(stacked, Independent) and isinstance(last, Independent):
        found = (
            np.broadcast_to(stacked.density_of(value), stacked.shape)[-1],
            last.density_of(value),
        )
    else:
        return False
    return bool(np.allclose(*found, rtol=_SAME, atol=_SAME))


class _Each(NDArrayOperatorsMixin, stats.Covariance):  # type: ignore[misc]
    """A proxy for one value at each draw. `refusals` collects every error that a proxy raises.

    It is a `Covariance` since SciPy's multivariate normal keeps one of those, and the mean beside
    it, without reading them.
    """

    _allow_singular = False

    def __init__(self, values: list[Any], refusals: list[Exception]) -> None:
        self.values, self._refusals = values, refusals

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> "_Each":
        return self._map(getattr(ufunc, method), *args, **options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> "_Each":
        return self._map(function, *args, **options)

    def __getattr__(self, name: str) -> "_Each":
        if name.startswith("_"):
            raise AttributeError(name)
        return self._map(getattr, self, name)

    def __call__(self, *args: Any, **options: Any) -> "_Each":
        return self._map(operator.call, self, *args, **options)

    def __getitem__(self, index: Any) -> "_Each":
        return self._map(operator.getitem, self, index)

    def __len__(self) -> int:
        return int(self.shape[0])

    @property
    def shape(self) -> Any:
        return self._common(np.shape)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """The values' own, so that `isinstance` answers as it would for a draw."""
        return self._common(type)

    def _common(self, function: Callable[[Any], Any]) -> Any:
        first, *others = set(map(function, self.values))
        return self._refuse() if others else first

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        self._refusals.append(TypeError("This needs the value of one draw."))
        raise self._refusals[-1]

    __array__ = __bool__ = __float__ = __index__ = __iter__ = __hash__ = __str__ = _refuse

    def _map(self, function: Callable[..., Any], *args: Any, **options: Any) -> "_Each":
        # Whatever writes in place would leave only the last draw's value.
        if options.get("out") is not None:
            self._refuse()
        rows = zip(self._spread(args), self._spread(tuple(options.values())), strict=True)
        results = (function(*row, **dict(zip(options, named, strict=True))) for row, named in rows)
        try:
            first = next(results)
            if first is None or np.size(first) > _LARGEST or any(first is arg for arg in args):
                self._refuse()
            return _Each([first, *results], self._refusals)
        except Exception as error:
            self._refusals.append(error)
            raise

    def _spread(self, argument: Any) -> Any:
        """The argument as each draw sees it."""
        if isinstance(argument, _Each):
            return argument.values
        if type(argument) in (list, tuple) and argument:
            return map(type(argument), zip(*map(self._spread, argument), strict=True))
        return repeat(argument, len(self.values))
