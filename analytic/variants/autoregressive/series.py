"""A series of rows, reduced once so that least squares at any correlation costs no pass over it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from conjugant.analytic.distributions.univariate import LOG_TWO_PI, doubles
from conjugant.analytic.linalg.factor import TriangularFactor, weighted
from conjugant.analytic.linalg.triangles import blocks, stack
from conjugant.core.arrays import Array
from conjugant.core.data import Data


class Correlations(NamedTuple):
    """Values of ρ, held as 1 − ρ and 1 + ρ, which keep their digits near the ends."""

    below: Array
    above: Array

    @classmethod
    def of(cls, rho: Array | float) -> Correlations:
        return cls(1 - np.ravel(rho), 1 + np.ravel(rho))

    @classmethod
    def tanh(cls, u: Array) -> Correlations:
        return cls(2 * special.expit(-2 * np.ravel(u)), 2 * special.expit(2 * np.ravel(u)))

    @property
    def rho(self) -> Array:
        return (self.above - self.below) / 2

    @property
    def unexplained(self) -> Array:
        """1 − ρ²."""
        return self.below * self.above

    def take(self, which: slice) -> Correlations:
        return Correlations(self.below[which], self.above[which])


class Solved(NamedTuple):
    """Generalised least squares at each ρ: m, Q, and a root of V = loadings @ loadings'."""

    mean: Array
    squares: Array
    loadings: Array


class Series:
    """The rows z = [Φ, t], scaled by their weights, less a typical row if there is an intercept.

    zᵢ − ρzᵢ₋₁ mixes the difference and the sum of neighbours, so the factor of those serves any ρ.

    Attributes:
        shape: a, of the noise precision's Gamma posterior given ρ.
    """

    def __init__(self, data: Data, factor: TriangularFactor) -> None:
        self.factor, self.shape = factor, (data.rows - data.weights) / 2
        width = data.weights + 1
        # The intercept's weight is the only one that the shift changes.
        self._ones = np.zeros(data.weights)
        if factor.intercept is not None:
            self._ones[factor.intercept] = 1 / factor.levels[factor.intercept]
        self._shift = factor.shift.copy()
        self._shift[np.arange(data.weights)[factor.order]] = factor.shift[:-1]
        self.rows = weighted(np.column_stack([data.design, data.targets]) - self._shift, data)
        pairs = np.zeros((2 * width, 2 * width), order="F")
        for run in blocks(data.rows - 1, 2 * width):
            later, earlier = self.rows[1:][run], self.rows[:-1][run]
            pairs = stack(pairs, np.hstack([later - earlier, later + earlier]) / 2)
        self._differences, self._sums = pairs[:, :width], pairs[:, width:]

    def shifted(self, design: Array) -> tuple[Array, Array]:
        """Design rows for the shifted weights, and what their predictions then lack."""
        ones = design @ self._ones
        return design - np.outer(ones, self._shift[:-1]), ones * self._shift[-1]

    def shifted_weights(self, w: Array) -> Array:
        return doubles(w + np.outer(w @ self._shift[:-1] - self._shift[-1], self._ones))

    def runs(self, count: int) -> list[slice]:
        """Values of ρ are taken a few at a time, to bound the memory."""
        return list(blocks(count, self._sums.size, cells=1_000_000, least=1))

    def triangles(self, at: Correlations) -> Array:
        """(values, weights + 1, weights + 1) factors of the innovations Lz."""
        first = np.sqrt(at.unexplained)[:, None, None] * self.rows[0]
        rest = at.above[:, None, None] * self._differences + at.below[:, None, None] * self._sums
        return doubles(np.linalg.qr(np.concatenate([first, rest], axis=1), mode="r"))

    def solve(self, at: Correlations) -> Solved:
        triangles = self.triangles(at)
        loadings = doubles(np.linalg.inv(triangles[:, :-1, :-1]))
        mean = (loadings @ triangles[:, :-1, -1:])[..., 0]
        return Solved(mean, triangles[:, -1, -1] ** 2, loadings)

    def log_diagonals(self, at: Correlations) -> Array:
        """(values, weights + 1). The last is ln √Q, and the others sum to −ln |V| / 2."""
        logs = np.empty((len(at.below), self.rows.shape[1]))
        for run in self.runs(len(logs)):
            logs[run] = np.log(np.abs(np.linalg.diagonal(self.triangles(at.take(run)))))
        return logs

    def log_evidence(self, at: Correlations) -> Array:
        """ln p(t | ρ): the reference prior's evidence for Lz, with |L| = √(1 − ρ²)."""
        logs, a = self.log_diagonals(at), self.shape
        constant = special.gammaln(a) - a * (LOG_TWO_PI - np.log(2)) + self.factor.log_jacobian
        volume = np.log(at.unexplained) / 2 - logs[:, :-1].sum(axis=1)
        return doubles(constant + volume - 2 * a * logs[:, -1])

    def loo_terms(self, rows: np.ndarray, at: Correlations) -> tuple[Array, Array, Array]:
        """(rows, values) entries of Pt and of the diagonal of P, and (values,) of Q.

        P = LᵀL − LᵀLΦVΦᵀLᵀL is the targets' precision over β, with the weights integrated out.
        """
        last, solved = len(self.rows) - 1, self.solve(at)
        own, before, after = (self.rows[np.clip(rows + k, 0, last)] for k in (0, -1, 1))
        # A row of LᵀL is ρ times the differences from the neighbours, and a little of the row.
        ends, bends = (rows == 0) | (rows == last), (own - before) + (own - after)
        scores, precisions = np.empty((2, len(rows), len(at.below)))
        for k, (rho, below) in enumerate(zip(at.rho, at.below, strict=True)):
            tied = rho * bends + np.where(ends, below, below**2)[:, None] * own
            scores[:, k] = tied[:, -1] - tied[:, :-1] @ solved.mean[k]
            explained = np.square(tied[:, :-1] @ solved.loadings[k]).sum(axis=1)
            precisions[:, k] = 1 + rho**2 * ~ends - explained
        return scores, precisions, solved.squares
