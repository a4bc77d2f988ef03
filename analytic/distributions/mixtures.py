"""Distributions assembled from others: mixtures over quadrature nodes, and batches made by rows."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugant.analytic.distributions.univariate import Batch, Gamma, Normal, doubles
from conjugant.analytic.linalg.triangles import blocks
from conjugant.core.arrays import Array

_NEGLIGIBLE = 1e-18
"""A lighter node is lost in the rounding of the total, so it does not bracket a quantile."""
_KEPT_ROWS = 256
"""Only the first rows' distributions are cached, so that memory does not grow with the batch."""


@dataclass(frozen=True, eq=False)
class Mixture(Batch):
    """A finite mixture. `parts` has the batch (..., nodes), and `weights` (nodes,) sum to one."""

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
        # A million cells keep each temporary array to 8 MB.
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
            distance = np.sqrt((each - medians) ** 2 @ weights + between)
            start = np.fmin(np.fmax(centre + np.sign(levels - 0.5) * distance, low), high)
        return np.where(levels == 0, low, self.invert(levels, start, low, high))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        batch = self.parts.mean().shape
        nodes = rng.choice(len(self.weights), size=shape, p=self.weights)
        index = (*np.indices(batch[:-1], sparse=True), nodes)
        return self._picked(lambda values: np.broadcast_to(values, batch)[index]).draw(rng, shape)


class Rowwise(Batch):
    """A batch with known moments, whose distributions are built when needed, `step` at a time."""

    def __init__(self, mean: Array, var: Array, step: int) -> None:
        self._mean, self._var, self._step = mean, var, step
        self._parts: dict[int, Batch] = {}

    @abstractmethod
    def part(self, rows: slice) -> Batch:
        """The distribution of these entries."""

    def shortcut(self, method: str, values: Array) -> Array:
        """The method's results wherever they can be had without a part, and `nan` elsewhere."""
        return np.full(values.shape, np.nan)

    def mean(self) -> Array:
        return self._mean.copy()

    def var(self) -> Array:
        return self._var.copy()

    def _part(self, rows: slice) -> Batch:
        part = self._parts.get(rows.start) or self.part(rows)
        if rows.start < _KEPT_ROWS:
            self._parts[rows.start] = part
        return part

    def _runs(self) -> Iterator[slice]:
        return blocks(len(self._mean), 1, self._step, least=1)

    def _each(self, method: str, x: ArrayLike) -> Array:
        values = np.broadcast_to(doubles(x), np.broadcast_shapes(np.shape(x), self._mean.shape))
        if len(self._mean) == 1:
            return doubles(getattr(self._part(slice(0, 1)), method)(values))
        results = self.shortcut(method, values)
        missing = np.isnan(results).any(axis=tuple(range(values.ndim - 1)))
        for run in self._runs():
            if missing[run].any():
                results[..., run] = getattr(self._part(run), method)(values[..., run])
        return results

    def logpdf(self, x: ArrayLike) -> Array:
        return self._each("logpdf", x)

    def cdf(self, x: ArrayLike) -> Array:
        return self._each("cdf", x)

    def sf(self, x: ArrayLike) -> Array:
        return self._each("sf", x)

    def ppf(self, q: ArrayLike) -> Array:
        return self._each("ppf", q)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        draws = np.empty(shape)
        for run in self._runs():
            draws[..., run] = self._part(run).draw(rng, draws[..., run].shape)
        return draws
