"""The lasso's exact posterior when the columns are orthogonal."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.two_piece import TwoPiece
from conjugant.analytic.distributions.two_piece_sum import TwoPieceSum
from conjugant.analytic.distributions.univariate import Batch, Normal, doubles
from conjugant.analytic.quadrature import Tabulated
from conjugant.analytic.variants.lasso import hermite
from conjugant.analytic.variants.lasso.density import LassoDensity
from conjugant.analytic.variants.lasso.pair import TwoWeightPosterior
from conjugant.analytic.variants.lasso.posterior import LassoPosterior
from conjugant.core.arrays import Array, Points, Seed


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
        pieces, size = self.pieces if row.all() else self._some(used), np.abs(row[used])
        if noise or len(used) > 2:
            return TwoPieceSum(pieces, row[used], noise)
        # With so few terms and no noise, a kink survives that a Fourier series would blur.
        if len(used) == 1:
            return TwoPiece(pieces.centre * row[used], pieces.scale * size, pieces.rate / size)
        density = LassoDensity(np.diag(1 / pieces.scale), pieces.centre / pieces.scale, pieces.rate)
        return TwoWeightPosterior(density, pieces.mode).combination(row[used], 0.0)

    @cached_property
    def _hermite_moments(self) -> Array:
        nodes, weights = self.pieces.rule()
        standard = (nodes - self.pieces.mean()) / self.pieces.std()
        return hermite.expectations(standard, weights).T

    def hermite_series(self, shares: Array) -> Array:
        return hermite.of_independent(self._hermite_moments, shares)

    def log_growth(self, rows: Array, targets: Array) -> Array:
        if len(self.mode) == 1:
            return self.pieces.log_growth(rows[:, 0], targets)
        values, shares = np.full(len(rows), np.nan), (rows * self.pieces.scale) ** 2
        # A row that alone fixes the flat weights leaves an improper posterior behind.
        for index in np.flatnonzero(shares[:, self.density.rates == 0].sum(axis=1) < 1 - 1e-12):
            values[index] = self._one_log_growth(rows[index], targets[index])
        return values

    def _one_log_growth(self, row: Array, target: float) -> float:
        """By averaging the generating function."""
        miss = float(target - row @ self.moments.centre)

        def integrand(z: Array) -> Array:
            growth = self.pieces.log_mgf(z[..., None] * row).sum(axis=-1) - z * miss
            return doubles(growth + Normal(doubles(0), 1.0).logpdf(z))

        return Tabulated.around(integrand, -miss, 1.0).log_total
