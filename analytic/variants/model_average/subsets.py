"""Every subset of the terms, as a binary tree of triangular factors of [columns, targets].

Taking the first term in leaves the rest of the triangle as it is, and leaving it out costs a few
rotations. Most nodes are tiny, so the whole tree costs a constant for each model. The last axis of
every array runs over the nodes of one level.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from conjugant.analytic.distributions.univariate import TINY
from conjugant.core.arrays import Array

_AT_ONCE = 15
"""The last so many terms branch side by side, in a few MB. Earlier ones branch in turn."""
_FEW_NODES = 32
"""Up to here LAPACK on each node beats rotating them all together."""


class Leaves(NamedTuple):
    """Of each model: its log posterior mass up to a constant, and moments of δ = g / (1 + g).

    `noise` is (2, models): the means of σ² and of δσ².
    """

    log_mass: Array
    shrinkage: Array | float
    shrinkage_variance: Array | float
    noise: Array


class Average(NamedTuple):
    """Over the models below each node: the log mass, and moments of the weights and then of δ.

    `expected` has each term's inclusion probability, and then `Leaves.noise`.
    """

    log_mass: Array
    mean: Array
    cov: Array
    expected: Array


@dataclass(frozen=True, eq=False)
class Nodes:
    """Models whose first terms are decided. Bit j of `codes` says whether term j is in.

    Attributes:
        triangles: (side, side, nodes), of what the chosen columns leave of the undecided ones.
        columns: how many have been chosen.
        sizes: the columns of each undecided term.
    """

    triangles: Array
    codes: np.ndarray
    columns: np.ndarray
    sizes: tuple[int, ...]
    decided: int = 0

    @classmethod
    def root(cls, triangle: Array, sizes: tuple[int, ...]) -> Nodes:
        return cls(triangle[..., None], np.zeros(1, int), np.zeros(1, int), sizes)

    @property
    def residual_squares(self) -> Array:
        return np.asarray(self.triangles[-1, -1] ** 2)

    def children(self) -> list[Nodes]:
        """Without the next term and then with it, as one batch or as two."""
        size, rest = self.sizes[0], self.sizes[1:]
        triangles = _without(self.triangles, size), self.triangles[size:, size:]
        codes = self.codes, self.codes | (1 << self.decided)
        parts = [triangles, codes, (self.columns, self.columns + size)]
        if len(self.sizes) <= _AT_ONCE:
            joined = [np.concatenate(pair, axis=-1) for pair in parts]
            return [Nodes(joined[0], joined[1], joined[2], rest, self.decided + 1)]
        return [Nodes(t, c, k, rest, self.decided + 1) for t, c, k in zip(*parts, strict=True)]

    def models(self) -> Iterator[Nodes]:
        """The leaves, a batch at a time."""
        if not self.sizes:
            yield self
            return
        for child in self.children():
            yield from child.models()

    def average(self, score: Callable[[Nodes], Leaves]) -> Average:
        """Back substitution is linear in the later weights, so it applies to their averages."""
        count = len(self.codes)
        if not self.sizes:
            log_mass, shrinkage, variance, noise = score(self)
            mean, cov = np.full((1, count), shrinkage), np.full((1, 1, count), variance)
            return Average(log_mass, mean, cov, noise)
        below = [child.average(score) for child in self.children()]
        if len(below) == 1:
            halves = slice(count), slice(count, None)
            below = [Average(*(part[..., half] for part in below[0])) for half in halves]
        (out, in_), size, side = below, self.sizes[0], len(self.triangles)
        mean, cov = np.empty((side, count)), np.empty((side, side, count))
        mean[size:], cov[size:, size:] = in_.mean, in_.cov
        for j in reversed(range(size)):
            # Given the rest, wⱼ is normal about (δ rⱼₜ − Σ rⱼₖ wₖ) / rⱼⱼ, with variance δσ² / rⱼⱼ².
            later, pivot = slice(j + 1, None), self.triangles[j, j]
            row = self.triangles[j, later] / -pivot
            row[-1] *= -1
            mean[j] = np.einsum("kn,kn->n", row, mean[later])
            cov[j, later] = cov[later, j] = np.einsum("kn,kln->ln", row, cov[later, later])
            cov[j, j] = np.einsum("kn,kn->n", row, cov[j, later]) + in_.expected[-1] / pivot**2
        odds = in_.log_mass - out.log_mass
        p, q = special.expit(odds), special.expit(-odds)
        gap = mean.copy()
        gap[size:] -= out.mean
        cov += (q * gap)[:, None] * gap
        cov *= p
        cov[size:, size:] += q * out.cov
        mean *= p
        mean[size:] += q * out.mean
        log_mass = np.maximum(in_.log_mass, out.log_mass) - np.log(np.maximum(p, q))
        return Average(log_mass, mean, cov, np.vstack([p, p * in_.expected + q * out.expected]))


def _without(triangles: Array, size: int) -> Array:
    """The triangles of all but the first `size` columns."""
    if triangles.shape[-1] <= _FEW_NODES:
        return np.linalg.qr(triangles[:, size:].transpose(2, 0, 1), mode="r").transpose(1, 2, 0)
    for _ in range(size):
        rows = triangles[:, 1:].copy()
        for j in range(len(rows) - 1):
            upper, lower = rows[j, j:], rows[j + 1, j:]
            length = np.sqrt(upper[0] ** 2 + lower[0] ** 2)
            cos, sin = (part[0] / np.maximum(length, TINY) for part in (upper, lower))
            upper[1:], lower[1:] = (
                cos * upper[1:] + sin * lower[1:],
                cos * lower[1:] - sin * upper[1:],
            )
            upper[0], lower[0] = length, 0
        triangles = rows[:-1]
    return triangles
