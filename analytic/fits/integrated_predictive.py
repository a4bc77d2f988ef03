"""Linear functions of weights that are normal or Student given u, with u integrated out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from conjugant.analytic.distributions.joint import Elliptical, is_singular, log_density
from conjugant.analytic.distributions.mixtures import Mixture, Rowwise
from conjugant.analytic.distributions.univariate import (
    Normal,
    doubles,
    student_or_normal,
    variance_inflation,
)
from conjugant.analytic.linalg.triangles import blocks, lengths
from conjugant.analytic.quadrature import LOG_CUTOFF, Grid
from conjugant.core.arrays import Array, Seed


class NodeMoments(NamedTuple):
    """The sources' (nodes, sources) means and scales, and the noise's (nodes,) scales."""

    mean_shifts: Array
    scales: Array
    noises: Array


@dataclass(frozen=True, eq=False)
class JointMixture:
    """A mixture over `grid` of normal or Student distributions of a vector.

    Given u it is centre + loadings @ (mean_shifts + scales * z) + noise * noises * z'.

    Attributes:
        given: the moments at any values of u.
        dof: finite if the distribution given u is Student.
    """

    grid: Grid
    given: Callable[[Array], NodeMoments]
    dof: float
    centre: Array
    loadings: Array
    noise: bool = False

    @cached_property
    def _at_nodes(self) -> NodeMoments:
        return self.given(self.grid.nodes)

    def _part(self, given: NodeMoments, node: int) -> Elliptical:
        centre, noise = self.centre + self.loadings @ given.mean_shifts[node], given.noises[node]
        return Elliptical(centre, self.loadings * given.scales[node], self.noise * noise, self.dof)

    def entries(self, rows: slice | np.ndarray, u: Array | None = None) -> Normal:
        """The (rows, nodes) distributions of some entries given u; by default, at the grid's."""
        mean_shifts, scales, noises = self._at_nodes if u is None else self.given(u)
        means = self.centre[rows, None] + self.loadings[rows] @ mean_shifts.T
        squares = self.loadings[rows] ** 2 @ scales.T**2 + self.noise * noises**2
        return student_or_normal(means, np.sqrt(squares), self.dof)

    def mean(self) -> Array:
        return self.centre + self.loadings @ (self.grid.weights @ self._at_nodes.mean_shifts)

    @cached_property
    def _spread(self) -> tuple[Array, Array, np.ndarray]:
        """Variances within nodes, a root of the covariance between them, and which are infinite."""
        weights, (mean_shifts, scales, _) = self.grid.weights, self._at_nodes
        shares = weights[:, None] * scales**2
        within = shares.sum(axis=0)
        # If the outermost nodes still count, the tail is too heavy for a variance.
        heavy = (shares[0] + shares[-1] > 1e-6 * within) | (self.dof <= 2)
        between = np.sqrt(weights)[:, None] * (mean_shifts - weights @ mean_shifts)
        within = np.where(heavy, 0, variance_inflation(self.dof) * within)
        return within, doubles(np.linalg.qr(between, mode="r")), heavy

    @property
    def _noise_var(self) -> float:
        squares = float(self.grid.weights @ self._at_nodes.noises**2)
        return squares * variance_inflation(self.dof) if self.noise else 0.0

    def var(self) -> Array:
        (within, between, heavy), latent = self._spread, np.empty(len(self.centre))
        for run in blocks(*self.loadings.shape):
            loadings = self.loadings[run]
            finite = loadings**2 @ within + lengths(between @ loadings.T) ** 2
            latent[run] = np.where(loadings[:, heavy].any(axis=1), np.inf, finite)
        return latent + self._noise_var

    def cov(self) -> Array:
        within, between, heavy = self._spread
        loadings = np.hstack([self.loadings * np.sqrt(within), self.loadings @ between.T])
        finite = Elliptical(self.centre, loadings, self._noise_var**0.5).cov()
        unbounded = self.loadings[:, heavy] @ self.loadings[:, heavy].T
        return np.where(unbounded, np.copysign(np.inf, unbounded), finite)

    def logpdf(self, x: ArrayLike) -> Array:
        size, loadings = len(self.centre), self.loadings
        along = doubles(x).reshape(-1, size) - self.centre
        across = np.zeros(len(along))
        if self.noise and size > loadings.shape[1]:
            # Outside the loadings' span there is only noise, so just that squared length matters.
            axes, loadings = np.linalg.qr(loadings)
            across = lengths((along - along @ axes @ axes.T).T) ** 2
            along = along @ axes
        rank = len(loadings)

        def given_each(which: np.ndarray, u: Array) -> Array:
            mean_shifts, scales, noises = self.given(u)
            noise = self.noise * noises[:, None, None] * np.eye(rank)
            roots = np.linalg.qr(np.hstack([scales[:, :, None] * loadings.T, noise]), mode="r")
            # Far out, one source can so outgrow the rest that the spread is singular.
            singular = is_singular(roots)
            roots[singular] = np.eye(rank)
            deviations = along[which] - (mean_shifts @ loadings.T)[:, None]
            white = deviations @ np.linalg.inv(roots)
            distance = np.einsum("npk,npk->pn", white, white) + across[which, None] / noises**2
            volume = np.log(np.abs(np.linalg.diagonal(roots))).sum(axis=1)
            volume += (size - rank) * np.log(noises)
            return np.where(singular, -np.inf, log_density(distance, size, self.dof) - volume)

        def logs(which: np.ndarray, u: Array) -> Array:
            runs = blocks(len(u), rank * (len(which) + rank + loadings.shape[1]), least=1)
            return np.hstack([given_each(which, u[run]) for run in runs])

        # If it is singular even at the likeliest node, this says so.
        self._part(self._at_nodes, int(self.grid.weights.argmax())).logpdf(self.centre)
        return self.grid.log_expect(logs, len(along)).reshape(np.shape(x)[:-1])

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        rng, weights = np.random.default_rng(random_state), self.grid.weights
        nodes = rng.choice(len(weights), size=1 if size is None else size, p=weights)
        draws = np.empty((len(nodes), len(self.centre)))
        for node, count in zip(*np.unique(nodes, return_counts=True), strict=True):
            draws[nodes == node] = self._part(self._at_nodes, node).rvs(count, rng)
        return draws[0] if size is None else draws

    def image(self, design: Array, *, noise: bool) -> JointMixture:
        """The distribution of `design` times these values."""
        centre, loadings = design @ self.centre, design @ self.loadings
        return replace(self, centre=centre, loadings=loadings, noise=noise)


class Marginals(Rowwise):
    """Each entry's own distribution."""

    def __init__(self, joint: JointMixture) -> None:
        self._joint = joint
        super().__init__(joint.mean(), joint.var(), step=1024)

    def part(self, rows: slice) -> Mixture:
        return Mixture(self._joint.grid.weights, self._joint.entries(rows))

    def logpdf(self, x: ArrayLike) -> Array:
        logs = super().logpdf(x)
        rows, values = np.broadcast_arrays(np.arange(len(self._mean)), doubles(x))
        # An outlier's density comes from values of u that lie beyond the grid.
        with np.errstate(all="ignore"):
            far = logs + np.log(np.abs(values - self._mean)) < -LOG_CUTOFF / 2
        rows, values = rows[far], values[far, None]
        logs[far] = self._joint.grid.log_expect(
            lambda which, u: self._joint.entries(rows[which], u).logpdf(values[which]), len(rows)
        )
        return logs
