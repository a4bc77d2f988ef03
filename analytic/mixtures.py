"""Distributions assembled from others: mixtures over quadrature nodes, and batches made by rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugant.analytic.distributions import Batch, Gamma, Normal, doubles, variance_inflation
from conjugant.analytic.joint import Elliptical
from conjugant.analytic.triangles import lengths
from conjugant.arrays import Array, Seed

_NEGLIGIBLE = 1e-18


@dataclass(frozen=True, eq=False)
class Mixture(Batch):
    """`parts` has the batch (..., nodes), and `weights` (nodes,) sum to one."""

    weights: Array
    parts: Normal | Gamma

    def _picked(self, pick: Callable[[Array], Array]) -> Normal | Gamma:
        arrays: dict[str, Any] = {k: pick(v) for k, v in vars(self.parts).items() if np.ndim(v)}
        return replace(self.parts, **arrays)

    @cached_property
    def _bulk(self) -> Mixture:
        kept = self.weights > _NEGLIGIBLE
        return Mixture(self.weights[kept], self._picked(lambda values: values[..., kept]))

    def _average(self, x: ArrayLike, each: Callable[[Array], Array]) -> Array:
        """A function of (..., 1) values, reduced over the nodes, for a few values at a time."""
        values, batch = doubles(x), np.shape(self.mean())
        values = np.broadcast_to(values, np.broadcast_shapes(values.shape, batch))
        cells = values.size * len(self.weights)
        if values.ndim == len(batch) or cells < 1_000_000:
            return each(values[..., None])
        pieces = np.array_split(values, min(len(values), 1 + cells // 1_000_000))
        return np.concatenate([each(piece[..., None]) for piece in pieces])

    def mean(self) -> Array:
        return self.parts.mean() @ self.weights

    def var(self) -> Array:
        between = (self.parts.mean() - self.mean()[..., None]) ** 2
        return (self.parts.var() + between) @ self.weights

    def logpdf(self, x: ArrayLike) -> Array:
        def each(values: Array) -> Array:
            logs = self.parts.logpdf(values)
            top = np.nan_to_num(logs.max(axis=-1), neginf=0)
            return doubles(top + np.log(np.exp(logs - top[..., None]) @ self.weights))

        with np.errstate(divide="ignore"):
            return self._average(x, each)

    def cdf(self, x: ArrayLike) -> Array:
        return np.minimum(self._average(x, lambda v: self.parts.cdf(v) @ self.weights), 1)

    def sf(self, x: ArrayLike) -> Array:
        return np.minimum(self._average(x, lambda v: self.parts.sf(v) @ self.weights), 1)

    def ppf(self, q: ArrayLike) -> Array:
        levels, parts, weights = doubles(q), self._bulk.parts, self._bulk.weights
        each, medians = parts.ppf(levels[..., None]), parts.median()
        low, high, centre = each.min(axis=-1), each.max(axis=-1), medians @ weights
        # The start adds the spreads within and between the parts, as it would for normal ones.
        with np.errstate(all="ignore"):
            between = special.ndtri(levels) ** 2 * ((medians - centre[..., None]) ** 2 @ weights)
            reach = np.sqrt((each - medians) ** 2 @ weights + between)
            start = np.fmin(np.fmax(centre + np.sign(levels - 0.5) * reach, low), high)
        return np.where(levels == 0, low, self.invert(levels, start, low, high))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        batch = self.parts.mean().shape
        nodes = rng.choice(len(self.weights), size=shape, p=self.weights)
        index = (*np.indices(batch[:-1], sparse=True), nodes)
        return self._picked(lambda values: np.broadcast_to(values, batch)[index]).draw(rng, shape)


class Rowwise(Batch):
    """A batch with known moments, whose distributions are built when needed, some rows at a time.

    `build(k)` gives the distribution of the entries `runs[k]`. `bulk`, if given, is the whole
    batch to rounding except in the far tails, and serves for quantiles and draws.
    """

    def __init__(
        self,
        mean: Array,
        var: Array,
        runs: Sequence[slice],
        build: Callable[[int], Batch],
        bulk: Batch | None = None,
    ) -> None:
        self._mean, self._var, self._runs, self._bulk = mean, var, runs, bulk
        self._build = lru_cache(maxsize=256 if len(runs) == len(mean) else 4)(build)

    def mean(self) -> Array:
        return self._mean.copy()

    def var(self) -> Array:
        return self._var.copy()

    def _each(self, method: str, x: ArrayLike) -> Array:
        values = np.broadcast_to(doubles(x), np.broadcast_shapes(np.shape(x), self._mean.shape))
        if len(self._runs) == 1:
            return doubles(getattr(self._build(0), method)(values))
        results = np.empty(values.shape)
        for index, run in enumerate(self._runs):
            results[..., run] = getattr(self._build(index), method)(values[..., run])
        return results

    def logpdf(self, x: ArrayLike) -> Array:
        return self._each("logpdf", x)

    def cdf(self, x: ArrayLike) -> Array:
        return self._each("cdf", x)

    def sf(self, x: ArrayLike) -> Array:
        return self._each("sf", x)

    def ppf(self, q: ArrayLike) -> Array:
        return self._bulk.ppf(q) if self._bulk else self._each("ppf", q)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        if self._bulk:
            return self._bulk.draw(rng, shape)
        draws = np.empty(shape)
        for index, run in enumerate(self._runs):
            draws[..., run] = self._build(index).draw(rng, draws[..., run].shape)
        return draws


@dataclass(frozen=True, eq=False)
class JointMixture:
    """centre + loadings @ (moves + scales * z) + noises * z', at a node drawn by its weight.

    Attributes:
        moves, scales: (nodes, sources).
        noises: (nodes,).
        dof: finite if each node's distribution is Student.
    """

    weights: Array
    centre: Array
    loadings: Array
    moves: Array
    scales: Array
    noises: Array
    dof: float

    def _part(self, node: int) -> Elliptical:
        centre = self.centre + self.loadings @ self.moves[node]
        return Elliptical(centre, self.loadings * self.scales[node], self.noises[node], self.dof)

    def mean(self) -> Array:
        return self.centre + self.loadings @ (self.weights @ self.moves)

    @cached_property
    def _spread(self) -> tuple[Array, Array, np.ndarray]:
        """Variances within nodes, a root of the covariance between them, and which are infinite."""
        shares = self.weights[:, None] * self.scales**2
        within = shares.sum(axis=0)
        # If the outermost nodes still count, the tail is too heavy for a variance.
        heavy = (shares[0] + shares[-1] > 1e-6 * within) | (self.dof <= 2)
        between = np.sqrt(self.weights)[:, None] * (self.moves - self.weights @ self.moves)
        within = np.where(heavy, 0, variance_inflation(self.dof) * within)
        return within, doubles(np.linalg.qr(between, mode="r")), heavy

    def var_of(self, loadings: Array) -> Array:
        """The latent variances that other (rows, sources) loadings would have."""
        within, between, heavy = self._spread
        finite = loadings**2 @ within + lengths(between @ loadings.T) ** 2
        return np.where(loadings[:, heavy].any(axis=1), np.inf, finite)

    @property
    def noise_var(self) -> float:
        squares = float(self.weights @ self.noises**2)
        return squares and squares * variance_inflation(self.dof)

    def var(self) -> Array:
        return self.var_of(self.loadings) + self.noise_var

    def cov(self) -> Array:
        within, between, heavy = self._spread
        loadings = np.hstack([self.loadings * np.sqrt(within), self.loadings @ between.T])
        finite = Elliptical(self.centre, loadings, self.noise_var**0.5).cov()
        unbounded = self.loadings[:, heavy] @ self.loadings[:, heavy].T
        return np.where(unbounded, np.copysign(np.inf, unbounded), finite)

    def logpdf(self, x: ArrayLike) -> Array:
        total = np.full(np.shape(x)[:-1], -np.inf)
        for node in np.flatnonzero(self.weights > _NEGLIGIBLE).tolist():
            total = np.logaddexp(total, np.log(self.weights[node]) + self._part(node).logpdf(x))
        return total

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        rng = np.random.default_rng(random_state)
        nodes = rng.choice(len(self.weights), size=1 if size is None else size, p=self.weights)
        draws = np.empty((len(nodes), len(self.centre)))
        for node, count in zip(*np.unique(nodes, return_counts=True), strict=True):
            draws[nodes == node] = self._part(node).rvs(count, rng)
        return draws[0] if size is None else draws
