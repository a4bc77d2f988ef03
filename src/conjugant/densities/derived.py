"""Derived formulas as a claimed density."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from scipy import stats

from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.densities.distributions import (
    Independent,
    MultivariateNormal,
    Shape,
    cholesky_normal,
)
from conjugant.densities.factors import Density, Factor
from conjugant.densities.sources import FROZEN_NORMAL
from conjugant.derivation.conditionals import Conditional


def derived_density(model: Model, conditionals: Sequence[Conditional]) -> Density:
    """The product of these, each given only those before it and the variables that none names."""
    factors = []
    for found in conditionals:
        bare = Factor.over(model, found.names)
        parents = tuple(name for name in model.names if name in found.given)
        factors.append(replace(bare, source=partial(_source, found, bare.shape), parents=parents))
    claimed = {name for found in conditionals for name in found.names}
    return Density(tuple(factors), tuple(name for name in model.names if name not in claimed))


def _source(found: Conditional, shape: Shape, point: Point) -> Any:
    source = found.distribution(point)
    if isinstance(getattr(source, "dist", None), stats.rv_continuous):
        # A restricted family is not one of SciPy's own, but is as surely normalised.
        return Independent(source, shape, discrete=False, trusted=True)
    if type(source) is FROZEN_NORMAL and (
        normal := cholesky_normal(source, shape, source.mean, source.cov)
    ):
        return _ByPrecision(source, shape, normal.mean, normal.root)
    return source


class _ByPrecision(MultivariateNormal):
    """Evaluated from the precision that the formula gives. Its inverse has lost digits."""

    def log_density(self, value: Array) -> float:
        return float(self.source.logpdf(value.ravel()))
