"""What the lasso's exact posteriors share. It has one for orthogonal columns, or two weights."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.mixtures import Rowwise
from conjugant.analytic.distributions.univariate import Batch, Normal, doubles
from conjugant.analytic.fit import unknown_variable
from conjugant.analytic.linalg.triangles import lengths
from conjugant.analytic.variants.lasso.density import LassoDensity
from conjugant.analytic.variants.lasso.hermite import HermiteSeries
from conjugant.core.arrays import Array, Points, Seed

_FAR = 12.0
"""In sds: the mass beyond is about 1e-33."""
_SERIES_ROWS = 16
"""Fewer rows do not repay the moments that a series needs."""


@dataclass(frozen=True, eq=False)
class LassoPosterior(ABC):
    """An exact posterior of the lasso's weights."""

    density: LassoDensity
    mode: Array
    variables = ("w",)

    @property
    @abstractmethod
    def log_total(self) -> float:
        """ln of the integral of the density."""

    @property
    @abstractmethod
    def moments(self) -> Elliptical:
        """The normal distribution with the posterior's mean and covariance."""

    @abstractmethod
    def logpdf(self, points: Points) -> Array: ...
    @abstractmethod
    def scores(self, points: Points) -> Array: ...
    @abstractmethod
    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]: ...

    @abstractmethod
    def combination(self, row: Array, noise: float) -> Batch:
        """The distribution of row @ w plus normal noise of this sd."""

    @abstractmethod
    def hermite_series(self, shares: Array) -> Array:
        """The coefficients of shares @ z plus noise, where z is w whitened by `moments`."""

    @abstractmethod
    def pair_logpdf(self, both: list[int], x: Array) -> Array: ...

    @abstractmethod
    def log_growth(self, rows: Array, targets: Array) -> Array:
        """ln E exp((target - row @ w)² / 2) for each row; `nan` where a refit must decide."""

    @property
    def error(self) -> float:
        return 0.0

    @property
    def far_from_kinks(self) -> bool:
        """Whether the posterior is normal, but for a part too small to move any quantile."""
        distances = np.abs(self.moments.centre) / lengths(self.moments.loadings.T)
        return bool((distances[self.density.rates > 0] > _FAR).all())

    def marginal(self, name: str) -> Batch:
        if name != "w":
            raise unknown_variable(name, self.variables)
        return Combinations(self, np.eye(len(self.mode)), 0.0)

    def pair(self, first: int, second: int) -> LinearImage:
        both = [first, second]
        rows = np.eye(len(self.mode))[both]
        return LinearImage(self, rows, 0.0, lambda x: self.pair_logpdf(both, x))


class Combinations(Rowwise):
    """For each row of a design, the distribution of row @ w plus normal noise of this sd."""

    def __init__(self, posterior: LassoPosterior, design: Array, noise: float) -> None:
        # A copy, since the rows are read later, when the caller may have changed them.
        self._posterior, self._design, self._noise = posterior, design.copy(), noise
        self._loadings = design @ posterior.moments.loadings
        variances = lengths(self._loadings.T) ** 2 + noise**2
        super().__init__(design @ posterior.moments.centre, variances, step=1)

    def part(self, rows: slice) -> Batch:
        (row,), noise = self._design[rows], self._noise
        return self._posterior.combination(row, noise) if row.any() else Normal(doubles(0), noise)

    @cached_property
    def _series(self) -> HermiteSeries:
        sd = self.std()
        coefficients = self._posterior.hermite_series(self._loadings / sd[:, None])
        return HermiteSeries(self._mean, sd, coefficients)

    def shortcut(self, method: str, values: Array) -> Array:
        if not self._noise or len(self._mean) < _SERIES_ROWS:
            return super().shortcut(method, values)
        with np.errstate(all="ignore"):
            results = getattr(self._series, method)(values)
            holds = self._series.holds_at(results if method == "ppf" else values)
        return np.where(holds, results, np.nan)

    @cached_property
    def _bulk(self) -> Normal | None:
        return Normal(self._mean, self.std()) if self._posterior.far_from_kinks else None

    def ppf(self, q: ArrayLike) -> Array:
        return self._bulk.ppf(q) if self._bulk else super().ppf(q)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self._bulk.draw(rng, shape) if self._bulk else super().draw(rng, shape)


@dataclass(frozen=True, eq=False)
class LinearImage:
    """The joint distribution of design @ w plus normal noise."""

    posterior: LassoPosterior
    design: Array
    noise: float
    log_density: Callable[[Array], Array]

    def mean(self) -> Array:
        return self.design @ self.posterior.moments.centre

    def cov(self) -> Array:
        return Elliptical(
            self.mean(), self.design @ self.posterior.moments.loadings, self.noise
        ).cov()

    def logpdf(self, x: ArrayLike) -> Array:
        return self.log_density(doubles(x))

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        rng = np.random.default_rng(random_state)
        latent = self.posterior.rvs(1 if size is None else size, rng)["w"] @ self.design.T
        draws = latent + self.noise * rng.standard_normal(latent.shape)
        return draws[0] if size is None else draws
