"""A built-in fit's posterior and predictives, as claimed distributions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from conjugant.core.arrays import Array, Point, Points
from conjugant.core.plot_data import Entry
from conjugant.densities.distributions import Distribution, Independent
from conjugant.densities.factors import Density, Factor
from conjugant.densities.sources import as_distribution

_ASYMMETRY = 1e-3
"""A precision matrix may have been written out with few digits."""


def is_posterior(source: Any) -> bool:
    """Whether it is a `fit.posterior`: weights first among its `variables`, then any precisions."""
    return _offers(source, "variables", "logpdf", "rvs", "marginal", "pair", "scores")


def _offers(source: Any, *members: str) -> bool:
    return all(hasattr(source, member) for member in members)


@dataclass(frozen=True, eq=False)
class Joint(Distribution):
    """A fit's posterior over its variables joined end to end, as `block` lays them out."""

    block: Factor

    @property
    def normalised(self) -> bool:
        return True

    def log_density(self, value: Array) -> float:
        return float(self.source.logpdf(self.block.split(value, (1,)))[0])

    def fits(self) -> bool:
        return self.own_shape() == self.shape

    def marginals(self, points: Points) -> Iterator[tuple[list[Entry], Array, Any]]:
        """Each variable's entries that have a marginal, their values, and those distributions.

        Of a precision matrix, only the diagonal has.
        """
        for name, shape in self.block.shapes.items():
            entries = [entry for entry in self.block.entries if entry.variable == name]
            values = points[name]
            if name != self.block.names[0] and len(shape) == 2:
                entries, values = entries[:: shape[0] + 1], np.einsum("...kk->...k", values)
            yield entries, values, self.source.marginal(name)

    def possible(self, points: Points) -> bool:
        """Whether all is finite, any precision positive (definite), and a correlation within ±1."""
        finite = all(np.isfinite(points[name]).all() for name in self.block.names)
        return finite and all(
            _positive(1 - np.abs(points[name]) if name == "correlation" else points[name])
            for name in self.block.names[1:]
        )

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        drawn = self.source.rvs(count, rng)
        parts = [drawn[name].reshape(count, -1) for name in self.block.names]
        return drawn[self.block.names[0]] if len(parts) == 1 else np.hstack(parts)


@dataclass(frozen=True, eq=False)
class FitDensity(Density):
    """A density with one factor, a `Joint`, that the diagnosis can take apart."""

    @cached_property
    def parts(self) -> Density:
        """The same density as that of the precisions times that of the weights given them."""
        (whole,) = self.factors
        weights, *precisions = whole.names
        if not precisions:
            return self
        posterior = whole.source.source

        def log_precisions(point: Point) -> float:
            if len(precisions) == 1 and not whole.shapes[precisions[0]]:
                return float(posterior.marginal(precisions[0]).logpdf(point[precisions[0]]))
            # With no marginal to hand, their density given typical weights stands in.
            return whole.log_density(point | {weights: posterior.marginal(weights).ppf(0.5)})

        def log_weights(point: Point) -> float:
            return whole.log_density(point) - log_precisions(point)

        first = whole.part(precisions, log_precisions)
        return Density((first, whole.part([weights], log_weights, tuple(precisions))), self.given)


@dataclass(frozen=True, eq=False)
class _Pointwise(Independent):
    def own_shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.source.mean()))

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(self.source.rvs(count, rng))


def adopted(source: Any, shape: tuple[int, ...], label: str) -> Distribution:
    """A fit's pointwise predictive as a `Distribution`, or any other source as usual."""
    found = as_distribution(source, shape, label)
    if not found.entrywise and _offers(source, "interval", "cdf", "sf", "ppf"):
        return _Pointwise(source, shape, discrete=False, trusted=True)
    return found


def _positive(values: Array) -> bool:
    if values.ndim < 3:
        return bool(values.min() > 0)
    # Each triangle may be the one that is read.
    if min(np.linalg.eigvalsh(matrices).min() for matrices in (values, values.mT)) <= 0:
        return False
    sds = np.sqrt(np.einsum("...kk->...k", values))
    return bool(
        (np.abs(values - values.mT) / sds[..., None] / sds[..., None, :]).max() < _ASYMMETRY
    )
