"""A normal likelihood times a Laplace prior: two truncated normals that meet at zero.

In units of the likelihood's sd, each side has a density proportional to exp(mu y - y²/2) on y > 0.
Where mu is negative everything goes through erfcx, so that strong shrinkage loses no accuracy.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike, NDArray
from scipy import special

from conjugant.analytic.distributions.univariate import LOG_TWO_PI, Batch, doubles
from conjugant.analytic.linalg.triangles import CANCELLATION
from conjugant.analytic.quadrature import LOG_CUTOFF
from conjugant.core.arrays import Array

_legendre = cache(legendre.leggauss)


def mills(x: Array) -> Array:
    """The integral of exp(-x y - y²/2) over y > 0."""
    ratio: Array = special.erfcx(x * 0.5**0.5) * (np.pi / 2) ** 0.5
    return ratio


def _log_area(mu: Array) -> Array:
    """ln of a side's area, over its density's greatest value."""
    tail = mills(np.abs(mu))
    return np.log(np.where(mu > 0, (2 * np.pi) ** 0.5 - tail * np.exp(-(mu**2) / 2), tail))


def _log_height(mu: Array, y: Array) -> Array:
    """ln of a side's density at y, over its greatest value."""
    return np.where(mu > 0, -((y - mu) ** 2) / 2, y * (mu - y / 2))


def _log_beyond(mu: Array, y: Array) -> Array:
    """ln of the part of a side that lies beyond y."""
    plain = special.log_ndtr(mu - y) - special.log_ndtr(mu)
    gap = np.abs(mu)
    with np.errstate(divide="ignore"):
        return np.where(mu > 0, plain, -y * (gap + y / 2) + np.log(mills(gap + y) / mills(gap)))


def _moments(mu: Array) -> tuple[Array, Array]:
    """A side's mean and variance."""
    hazard = np.exp(_log_height(mu, doubles(0)) - _log_area(mu))
    # Far below zero those formulas cancel, and Laplace's continued fraction takes over.
    gap, rest = np.maximum(-mu, 4), np.zeros_like(mu)
    for level in range(50, 1, -1):
        rest = level / (gap + rest)
    mean = np.where(mu < -4, 1 / (gap + rest), mu + hazard)
    return mean, np.where(mu < -4, mean * (rest - mean), 1 - hazard * mean)


@dataclass(frozen=True, eq=False)
class TwoPiece(Batch):
    """Density proportional to exp(-(x - centre)² / (2 scale²) - rate |x|)."""

    centre: Array
    scale: Array
    rate: Array

    @cached_property
    def _mu(self) -> Array:
        """(2, ...): the positive side, then the negative side mirrored."""
        standardised, shrink = self.centre / self.scale, self.rate * self.scale
        return np.stack(np.broadcast_arrays(standardised - shrink, -standardised - shrink))

    @cached_property
    def _log_areas(self) -> Array:
        return _log_area(self._mu)

    @cached_property
    def _log_sides(self) -> Array:
        """ln of each side's area, over the density at zero."""
        return doubles(self._log_areas + np.maximum(self._mu, 0) ** 2 / 2)

    @cached_property
    def _log_shares(self) -> Array:
        return doubles(special.log_expit(self._log_sides - self._log_sides[::-1]))

    @property
    def mode(self) -> Array:
        excess = np.abs(self.centre) - self.rate * self.scale**2
        return doubles(np.sign(self.centre) * np.maximum(excess, 0))

    @property
    def log_integral(self) -> Array:
        """ln of the integral of the unnormalised density."""
        mode = self.mode
        top = -(((mode - self.centre) / self.scale) ** 2) / 2 - self.rate * np.abs(mode)
        return doubles(top - self.logpdf(mode))

    def _side(self, right: NDArray[np.bool_], pair: Array) -> Array:
        return doubles(np.where(right, pair[0], pair[1]))

    def logpdf(self, x: ArrayLike) -> Array:
        y = doubles(x) / self.scale
        height = _log_height(self._side(y >= 0, self._mu), np.abs(y))
        return height + self._side(y >= 0, self._log_shares - self._log_areas) - np.log(self.scale)

    def _tails(self, x: ArrayLike) -> tuple[Array, Array]:
        y = doubles(x) / self.scale
        right = y >= 0
        beyond = _log_beyond(self._side(right, self._mu), np.abs(y))
        share, other = (np.exp(self._side(side, self._log_shares)) for side in (right, ~right))
        outer, inner = share * np.exp(beyond), np.minimum(other - share * np.expm1(beyond), 1)
        return np.where(right, inner, outer), np.where(right, outer, inner)

    def cdf(self, x: ArrayLike) -> Array:
        return self._tails(x)[0]

    def sf(self, x: ArrayLike) -> Array:
        return self._tails(x)[1]

    @cached_property
    def _mean_and_var(self) -> tuple[Array, Array]:
        (means, variances), shares = _moments(self._mu), np.exp(self._log_shares)
        var = (shares * variances).sum(axis=0) + shares.prod(axis=0) * means.sum(axis=0) ** 2
        return self.scale * (shares[0] * means[0] - shares[1] * means[1]), self.scale**2 * var

    def mean(self) -> Array:
        return self._mean_and_var[0].copy()

    def var(self) -> Array:
        return self._mean_and_var[1].copy()

    def ppf(self, q: ArrayLike) -> Array:
        # The tails of a log-concave density fall at least as fast as exp(1 - distance / sd).
        mean, sd = self.mean(), self.std()
        start = mean + sd * np.nan_to_num(special.ndtri(q), posinf=0, neginf=0)
        # Beyond 750 sds that bound is below the smallest double.
        return self.invert(q, start, mean - 750 * sd, mean + 750 * sd)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        right = rng.uniform(size=shape) < np.exp(self._log_shares[0])
        mu, log_beyond = self._side(right, self._mu), -rng.standard_exponential(shape)
        y = mu - special.ndtri_exp(log_beyond + special.log_ndtr(mu))
        # Far below zero that difference cancels. The side is then all but exponential.
        gap = np.maximum(-mu, 1)
        y = np.where(mu < -1e4, -log_beyond / (gap + (1 - log_beyond / 2) / gap), y)
        return np.where(right, y, -y) * self.scale

    def rule(self) -> tuple[Array, Array]:
        """(points, ...) nodes and weights for the expectations of smooth functions."""
        mu, depth = self._mu, 2 * LOG_CUTOFF
        low, gap = np.maximum(mu - depth**0.5, 0), np.maximum(-mu, 0)
        high = np.maximum(mu, 0) + depth / (gap + np.sqrt(gap**2 + depth))
        nodes, weights = (np.multiply.outer(a, (high - low) / 2) for a in _legendre(96))
        y = (low + high) / 2 + nodes
        weights *= np.exp(_log_height(mu, y) + self._log_shares - self._log_areas)
        y[:, 1] *= -1
        return np.concatenate(y) * self.scale, np.concatenate(weights) / weights.sum(axis=(0, 1))

    def tilted(self, slope: Array) -> TwoPiece:
        """The distribution whose density is this one's times exp(slope * x)."""
        return TwoPiece(self.centre + slope * self.scale**2, self.scale, self.rate)

    def log_mgf(self, slope: Array) -> Array:
        """ln E exp(slope * (x - mean)), by comparing the two densities at one point."""
        tilted = self.tilted(slope)
        point = tilted.mode
        return doubles(self.logpdf(point) - tilted.logpdf(point) + slope * (point - self.mean()))

    def log_growth(self, slope: Array, target: Array) -> Array:
        """ln E exp((target - slope * x)² / 2), as in `log_mgf`; `nan` where that cancels."""
        one_minus_h = 1 - (slope * self.scale) ** 2
        scale = self.scale / np.sqrt(np.where(one_minus_h > CANCELLATION, one_minus_h, np.nan))
        centre = self.centre - scale**2 * slope * (target - slope * self.centre)
        grown = TwoPiece(centre, scale, self.rate)
        point = grown.mode
        return doubles(self.logpdf(point) - grown.logpdf(point) + (target - slope * point) ** 2 / 2)

    def characteristic(self, frequency: Array) -> NDArray[np.complex128]:
        """E exp(i * frequency * (x - mean))."""
        turn, mean = frequency * self.scale, self.mean() / self.scale
        total = np.zeros(turn.shape, dtype=np.complex128)
        for sign, mu, log_weight in zip(
            (1, -1), self._mu, self._log_shares - self._log_areas, strict=True
        ):
            edge = mills(np.abs(mu) + 1j * sign * np.where(mu > 0, turn, -turn))
            edge = edge * np.exp(-1j * turn * mean)
            whole = np.exp((LOG_TWO_PI - turn**2) / 2 + 1j * turn * (sign * mu - mean))
            side = np.where(mu > 0, whole - edge * np.exp(-(mu**2) / 2), edge)
            total += np.exp(log_weight) * side
        return total
