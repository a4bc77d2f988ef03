"""A model's Bayes factor against the empty one, and the posterior of its g."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugant.analytic.distributions.univariate import doubles
from conjugant.core.arrays import EPS, Array

_LOG_G = np.arange(-20, 100, 0.25)
"""Trapezoid nodes, under one posterior sd apart for up to 25 columns."""


@dataclass(frozen=True)
class Shrinkage:
    """A fixed `g`, or the hyper-g prior (a − 2) / 2 (1 + g)^(−a/2), for N − r = `dof` rows.

    A model enters by its number of columns k, and the share u = 1 − R² that it leaves unexplained.
    """

    g: float | None
    a: float | None
    dof: int

    def log_factor(self, k: Array, u: Array, g: Array | float) -> Array:
        """ln of the Bayes factor at g, times g's prior density if it has one."""
        log = -k / 2 * np.log1p(g) - self.dof / 2 * np.log(u + (1 - u) / (1 + g))
        return doubles(log + np.log(self.a / 2 - 1) - self.a / 2 * np.log1p(g) if self.a else log)

    def moments(self, k: Array, u: Array) -> tuple[Array, Array | float, Array | float]:
        """The log Bayes factor, and the posterior means of 1 / (1 + g) and of its square."""
        if self.g:
            return self.log_factor(k, u, self.g), 1 / (1 + self.g), (1 + self.g) ** -2
        a = doubles(self.a)
        whole, first, second = (self._log_integral((k + a) / 2 + j, u) for j in range(3))
        return np.log(a / 2 - 1) + whole, np.exp(first - whole), np.exp(second - whole)

    def nodes(self, k: Array, u: Array) -> tuple[Array, Array]:
        """Values of g, and their (models, values) posterior probabilities."""
        if self.g:
            return doubles([self.g]), np.ones((len(k), 1))
        g = np.exp(_LOG_G)
        return g, special.softmax(self.log_factor(k[:, None], u[:, None], g) + _LOG_G, axis=1)

    def _log_integral(self, c: Array, u: Array) -> Array:
        """ln ∫ (1 − δ)^(c−2) (1 − δR²)^(−dof/2) dδ, by an incomplete beta function if it can."""
        z, p, q = 1 - u, c - 1, self.dof / 2 - c + 1
        with np.errstate(all="ignore"):
            tail = special.betainc(p, q, z)
            logs = np.log(tail) + special.betaln(p, q) - p * np.log(z) - q * np.log(u)
        # Elsewhere the hypergeometric series is small and converges.
        rest = ~(tail > 1e-250) | (q <= 0)
        series = special.hyp2f1(self.dof / 2, 1, c[rest], np.minimum(z[rest], 1 - EPS))
        logs[rest] = np.log(series / p[rest])
        return doubles(logs)
