"""A variable blurred by normal noise, as a normal density times a series of Hermite polynomials.

The polynomials h are orthonormal under the standard normal. If y = a z + b e for standard normal e
and a² + b² = 1, then E h_n(y) = aⁿ E h_n(z). So wherever the noise is the larger part, the series
of y converges geometrically, whatever kinks z has.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugant.analytic.distributions.univariate import Batch, Normal, doubles
from conjugant.core.arrays import Array

TERMS = 48
"""Enough for eleven digits where the weights' share of the sd is below about a half."""
_ORDERS = doubles(np.arange(TERMS))
_MIXING = np.sqrt(special.binom(_ORDERS[:, None] + _ORDERS, _ORDERS))
_STANDARD = Normal(doubles(0), 1.0)
_MOST_SDS = 5.5
"""In sds. Further out, the coefficients' rounding shows in the tails."""


def polynomials(z: Array) -> Iterator[Array]:
    """h_0(z), h_1(z) and so on."""
    before, current = np.zeros_like(z), np.ones_like(z)
    for order in range(TERMS):
        yield current
        before, current = current, (z * current - order**0.5 * before) / (order + 1) ** 0.5


def expectations(nodes: Array, weights: Array) -> Array:
    """(terms, ...) E h_n, from a quadrature rule that runs along the first axis."""
    return np.array([np.einsum("k...,k...->...", weights, h) for h in polynomials(nodes)])


def _powers(shares: Array) -> Array:
    return doubles(np.vander(shares, TERMS, increasing=True).T)


def of_pair(moments: Array, shares: Array) -> Array:
    """(terms, rows) coefficients of shares @ z plus noise; `moments` is E h_j(z[0]) h_k(z[1])."""
    first, second = map(_powers, shares.T)
    coefficients = np.zeros_like(first)
    for j, mixed in enumerate(moments * _MIXING):
        coefficients[j:] += first[j] * (mixed[:, None] * second)[: TERMS - j]
    return coefficients


def of_independent(moments: Array, shares: Array) -> Array:
    """`of_pair` for any number of independent variables; `moments` is E h_k(z[j]), by j and k."""
    # The generating functions multiply, and their coefficients are E h_n / sqrt(n!).
    roots = np.sqrt(special.factorial(_ORDERS))[:, None]
    product = _powers(np.zeros(len(shares)))
    for own, share in zip(moments, shares.T, strict=True):
        before, product = product, np.zeros_like(product)
        for k, factor in enumerate(own[:, None] / roots * _powers(share)):
            product[k:] += factor * before[: TERMS - k]
    return doubles(product * roots)


@dataclass(frozen=True, eq=False)
class HermiteSeries(Batch):
    """A Gram-Charlier series. `coefficients` is (terms, rows): E h_n, once standardised."""

    location: Array
    scale: Array
    coefficients: Array

    def mean(self) -> Array:
        return self.location

    def var(self) -> Array:
        return self.scale**2

    def _standard(self, x: ArrayLike) -> Array:
        return np.clip((doubles(x) - self.location) / self.scale, -_MOST_SDS, _MOST_SDS)

    def _sum(self, y: Array, coefficients: Array) -> Array:
        return doubles(sum(map(np.multiply, coefficients, polynomials(y))))

    def _excess(self, y: Array) -> Array:
        """The mass above y, less the standard normal's."""
        return _STANDARD.pdf(y) * self._sum(y, self.coefficients[1:] / _ORDERS[1:, None] ** 0.5)

    def logpdf(self, x: ArrayLike) -> Array:
        y = self._standard(x)
        return _STANDARD.logpdf(y) + np.log(self._sum(y, self.coefficients) / self.scale)

    def cdf(self, x: ArrayLike) -> Array:
        y = self._standard(x)
        return _STANDARD.cdf(y) - self._excess(y)

    def sf(self, x: ArrayLike) -> Array:
        y = self._standard(x)
        return _STANDARD.sf(y) + self._excess(y)

    def ppf(self, q: ArrayLike) -> Array:
        start = self.location + self.scale * np.clip(special.ndtri(q), -_MOST_SDS, _MOST_SDS)
        radius = _MOST_SDS * self.scale
        return self.invert(q, start, self.location - radius, self.location + radius)

    def holds_at(self, x: Array) -> np.ndarray:
        """Where the series has eleven digits. No |h_n(y)| is much above exp(y² / 4)."""
        y = self._standard(x)
        error = (np.abs(self.coefficients[-6:]).sum(axis=0) + 1e-14) * np.exp(y**2 / 4)
        return np.asarray(
            (error < 1e-11 * self._sum(y, self.coefficients)) & (np.abs(y) < _MOST_SDS)
        )
