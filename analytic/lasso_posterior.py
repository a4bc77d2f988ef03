"""The lasso's exact posterior, where it has one: orthogonal columns, or two weights."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from conjugant.analytic.distributions import Batch, Normal, doubles
from conjugant.analytic.fit import unknown_variable
from conjugant.analytic.joint import Elliptical
from conjugant.analytic.mixtures import Mixture, Rowwise
from conjugant.analytic.quadrature import Table
from conjugant.analytic.triangles import lengths, triangle_of
from conjugant.analytic.two_piece import TwoPiece, mills
from conjugant.analytic.two_piece_sum import TwoPieceSum
from conjugant.arrays import Array, Points, Seed
from conjugant.errors import NoClosedFormError

_MOST_PANELS = 20_000


@dataclass(frozen=True, eq=False)
class LassoDensity:
    """exp(-|targets - design w|² / 2 - sum(rates |w|)), on a few rows scaled to unit noise."""

    design: Array
    targets: Array
    rates: Array

    def log(self, weights: Array) -> Array:
        misfit = self.targets - weights @ self.design.T
        return doubles(-(misfit**2).sum(axis=-1) / 2 - np.abs(weights) @ self.rates)

    def conditional(self, weights: Array) -> TwoPiece:
        """Each weight given the others in its row of the (..., weights) array."""
        sizes = lengths(self.design)
        pull = (self.targets - weights @ self.design.T) @ self.design
        return TwoPiece(weights + pull / sizes**2, 1 / sizes, self.rates)


@dataclass(frozen=True, eq=False)
class LassoPosterior(ABC):
    density: LassoDensity
    mode: Array

    @property
    def variables(self) -> tuple[str, ...]:
        return ("w",)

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
    def pair_logpdf(self, both: list[int], x: Array) -> Array: ...

    @property
    def error(self) -> float:
        return 0.0

    def combinations(self, design: Array, noise: float) -> Rowwise:
        def build(index: int) -> Batch:
            row = design[index]
            return self.combination(row, noise) if row.any() else Normal(doubles(0), noise)

        variances = lengths((design @ self.moments.loadings).T) ** 2 + noise**2
        runs = [slice(index, index + 1) for index in range(len(design))]
        return Rowwise(design @ self.moments.centre, variances, runs, build)

    def marginal(self, name: str) -> Batch:
        if name != "w":
            raise unknown_variable(name, self.variables)
        return self.combinations(np.eye(len(self.mode)), 0.0)

    def pair(self, first: int, second: int) -> LinearImage:
        both = [first, second]
        rows = np.eye(len(self.mode))[both]
        return LinearImage(self, rows, 0.0, lambda x: self.pair_logpdf(both, x))


@dataclass(frozen=True, eq=False)
class OrthogonalPosterior(LassoPosterior):
    """The weights are independent, so each one's full conditional is also its marginal."""

    @cached_property
    def pieces(self) -> TwoPiece:
        return self.density.conditional(self.mode)

    @property
    def log_total(self) -> float:
        return float(self.density.log(self.mode) - self.logpdf({"w": self.mode}))

    @cached_property
    def moments(self) -> Elliptical:
        return Elliptical(self.pieces.mean(), np.diag(self.pieces.std()))

    def logpdf(self, points: Points) -> Array:
        return doubles(self.pieces.logpdf(points["w"]).sum(axis=-1))

    def scores(self, points: Points) -> Array:
        return self.pieces.score(points["w"])

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]:
        return {"w": self.pieces.rvs(size, random_state)}

    def marginal(self, name: str) -> Batch:
        return self.pieces if name == "w" else super().marginal(name)

    def _some(self, chosen: list[int] | np.ndarray) -> TwoPiece:
        pieces = self.pieces
        return TwoPiece(pieces.centre[chosen], pieces.scale[chosen], pieces.rate[chosen])

    def pair_logpdf(self, both: list[int], x: Array) -> Array:
        return doubles(self._some(both).logpdf(x).sum(axis=-1))

    def combination(self, row: Array, noise: float) -> Batch:
        used = np.flatnonzero(row)
        pieces, size = self._some(used), np.abs(row[used])
        if noise or len(used) > 2:
            return TwoPieceSum(pieces, row[used], noise)
        # With so few terms and no noise, a kink survives that a Fourier series would blur.
        if len(used) == 1:
            return TwoPiece(pieces.centre * row[used], pieces.scale * size, pieces.rate / size)
        density = LassoDensity(np.diag(1 / pieces.scale), pieces.centre / pieces.scale, pieces.rate)
        return TwoWeightPosterior(density, pieces.mode).combination(row[used], 0.0)

    def log_expected_growth(self, row: Array, target: float) -> float:
        """ln E exp((target - row @ w)² / 2), by averaging the generating function."""
        miss = target - row @ self.moments.centre

        def integrand(z: Array) -> Array:
            growth = self.pieces.log_mgf(z[..., None] * row).sum(axis=-1) - z * miss
            return doubles(growth + Normal(doubles(0), 1.0).logpdf(z))

        return Table.around(integrand, -miss, 1.0).log_total


@dataclass(frozen=True, eq=False)
class TwoWeightPosterior(LassoPosterior):
    """One weight is integrated in closed form, and the other by quadrature split at zero."""

    @cached_property
    def _triangles(self) -> list[Array]:
        """For each weight, the factor of [the other column, its own column, targets]."""
        design, targets = self.density.design, self.density.targets
        return [triangle_of(np.column_stack([design[:, [1 - j, j]], targets])) for j in (0, 1)]

    def _other_given(self, j: int, value: Array) -> TwoPiece:
        (size, overlap, target), rate = self._triangles[j][0], self.density.rates[1 - j]
        return TwoPiece((target - overlap * value) / size, 1 / abs(size), rate)

    def _own_table(self, j: int) -> Table:
        triangle, rate = self._triangles[j], self.density.rates[j]

        def log_density(value: Array) -> Array:
            misfit = (triangle[1, 2] - triangle[1, 1] * value) ** 2
            own = -misfit / 2 - rate * np.abs(value)
            return doubles(own + self._other_given(j, value).log_integral)

        scale = float(self.density.conditional(self.mode).std()[j])
        return Table.around(log_density, self.mode[j], scale, kinks=[0.0])

    @cached_property
    def _first(self) -> Table:
        return self._own_table(0)

    @property
    def log_total(self) -> float:
        return float(self._first.log_total - self._triangles[0][2, 2] ** 2 / 2)

    @property
    def error(self) -> float:
        return self._first.error

    @cached_property
    def moments(self) -> Elliptical:
        nodes, weights = self._first.rule(np.inf)
        second = self._other_given(0, nodes)
        means = np.column_stack([nodes, second.mean()])
        centre = self.mode + weights @ (means - self.mode)
        within = [0, np.sqrt(weights @ second.var())]
        rows = np.vstack([np.sqrt(weights)[:, None] * (means - centre), within])
        return Elliptical(centre, triangle_of(rows).T)

    def logpdf(self, points: Points) -> Array:
        first, second = np.moveaxis(doubles(points["w"]), -1, 0)
        return self._first.logpdf(first) + self._other_given(0, first).logpdf(second)

    def scores(self, points: Points) -> Array:
        first, second = np.moveaxis(doubles(points["w"]), -1, 0)
        return np.stack([self._first.score(first), self._other_given(0, first).score(second)], -1)

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]:
        rng = np.random.default_rng(random_state)
        first = self._first.rvs(size, rng)
        return {"w": np.column_stack([first, self._other_given(0, first).rvs(None, rng)])}

    def pair_logpdf(self, both: list[int], x: Array) -> Array:
        return self.logpdf({"w": x[..., both]})

    def combination(self, row: Array, noise: float) -> Batch:
        centre, sd = row @ self.moments.centre, float(np.linalg.norm(row @ self.moments.loadings))
        latent = Table.around(lambda value: self._along_line(row, value), centre, sd, kinks=[0.0])
        if not noise:
            return latent
        if np.ptp(latent.edges) > _MOST_PANELS * 4 * noise:
            raise NoClosedFormError("So far from the data, only the latent predictive is exact.")
        nodes, weights = latent.rule(4 * noise)
        return Mixture(weights, Normal(nodes, noise))

    def _along_line(self, row: Array, value: Array) -> Array:
        """ln of the integral over row @ w = value, up to a constant: three normal pieces."""
        density, axes = self.density, np.eye(2)
        solved = int(np.argmax(np.abs(row) / lengths(density.design)))
        direction = axes[1 - solved] - axes[solved] * row[1 - solved] / row[solved]
        direction /= np.linalg.norm(density.design @ direction)
        base = self.mode + ((value - row @ self.mode) / row[solved])[..., None] * axes[solved]
        pull = (density.targets - base @ density.design.T) @ (density.design @ direction)
        moving = direction != 0
        kinks = -base[..., moving] / direction[moving]
        ends = [-np.inf, *np.moveaxis(np.sort(kinks, axis=-1), -1, 0), np.inf]
        total = np.full(np.shape(value), -np.inf)
        for low, high in pairwise(ends):
            passed = np.where(kinks <= doubles(low)[..., None], 1, -1)
            peak = pull - passed @ (density.rates * np.abs(direction))[moving]
            top = np.clip(peak, low, high)
            area = sum(_partial_mills(np.abs(peak - top), run) for run in (top - low, high - top))
            with np.errstate(divide="ignore"):
                piece = density.log(base + top[..., None] * direction) + np.log(area)
            total = np.logaddexp(total, piece)
        return total


def _partial_mills(gap: Array, run: Array) -> Array:
    """The integral of exp(-gap y - y²/2) over 0 < y < run."""
    return np.maximum(mills(gap) - np.exp(-run * (gap + run / 2)) * mills(gap + run), 0)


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
