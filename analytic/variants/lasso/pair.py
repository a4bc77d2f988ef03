"""The lasso's exact posterior with two weights."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.mixtures import Mixture
from conjugant.analytic.distributions.two_piece import TwoPiece, mills
from conjugant.analytic.distributions.univariate import Batch, Normal, doubles
from conjugant.analytic.linalg.triangles import blocks, lengths, triangle_of
from conjugant.analytic.quadrature import LOG_CUTOFF, Tabulated
from conjugant.analytic.variants.lasso import hermite
from conjugant.analytic.variants.lasso.density import LassoDensity
from conjugant.analytic.variants.lasso.posterior import LassoPosterior
from conjugant.core.arrays import Array, Points, Seed
from conjugant.core.errors import NoClosedFormError

_MOST_PANELS = 20_000
"""Panels are four noise sds wide, and this bounds the memory that a far prediction can take."""
_LOWEST = 1e12
"""A log density this far below zero is rounded too coarsely to table; its peak gives 11 digits."""


@dataclass(frozen=True, eq=False)
class TwoWeightPosterior(LassoPosterior):
    """One weight is integrated in closed form, and the other by quadrature split at zero."""

    @cached_property
    def _triangle(self) -> Array:
        """The factor of [the second column, the first column, targets]."""
        return triangle_of(np.column_stack([self.density.design[:, ::-1], self.density.targets]))

    def _second_given(self, first: Array) -> TwoPiece:
        size, overlap, target = self._triangle[0]
        return TwoPiece((target - overlap * first) / size, 1 / abs(size), self.density.rates[1])

    def _log_marginal(self, first: Array) -> Array:
        misfit = (self._triangle[1, 2] - self._triangle[1, 1] * first) ** 2
        own = -misfit / 2 - self.density.rates[0] * np.abs(first)
        return doubles(own + self._second_given(first).log_integral)

    @cached_property
    def _first(self) -> Tabulated:
        scale = float(self.density.conditional(self.mode).std()[0])
        return Tabulated.around(self._log_marginal, self.mode[0], scale, kinks=[0.0])

    @property
    def log_total(self) -> float:
        return float(self._first.log_total - self._triangle[2, 2] ** 2 / 2)

    @property
    def error(self) -> float:
        return self._first.error

    @cached_property
    def moments(self) -> Elliptical:
        nodes, weights = self._first.rule(np.inf)
        second = self._second_given(nodes)
        means = np.column_stack([nodes, second.mean()])
        centre = self.mode + weights @ (means - self.mode)
        within = doubles([0, np.sqrt(weights @ second.var())])
        rows = np.vstack([np.sqrt(weights)[:, None] * (means - centre), within])
        return Elliptical(centre, triangle_of(rows).T)

    def logpdf(self, points: Points) -> Array:
        first, second = np.moveaxis(doubles(points["w"]), -1, 0)
        return self._first.logpdf(first) + self._second_given(first).logpdf(second)

    def scores(self, points: Points) -> Array:
        first, second = np.moveaxis(doubles(points["w"]), -1, 0)
        return np.stack([self._first.score(first), self._second_given(first).score(second)], -1)

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]:
        rng = np.random.default_rng(random_state)
        first = self._first.rvs(size, rng)
        return {"w": np.column_stack([first, self._second_given(first).rvs(None, rng)])}

    def pair_logpdf(self, both: list[int], x: Array) -> Array:
        return self.logpdf({"w": x[..., both]})

    def log_growth(self, rows: Array, targets: Array) -> Array:
        first, values = self._first.points, np.empty(len(rows))
        second = self._second_given(first[None])
        for run in blocks(len(rows), first.size, least=1):
            own, other = rows[run].T[..., None, None]
            left = targets[run, None, None] - own * first
            values[run] = self._first.log_expect(second.log_growth(other, left))
        return values

    @cached_property
    def _hermite_moments(self) -> Array:
        centre, loadings = self.moments.centre, self.moments.loadings
        first, weights = self._first.rule(np.inf)
        second, inner = self._second_given(first).rule()
        first = (first - centre[0]) / loadings[0, 0]
        second = (second - centre[1] - loadings[1, 0] * first) / loadings[1, 1]
        outer = np.array(list(hermite.polynomials(first))) * weights
        return doubles(outer @ hermite.expectations(second, inner).T)

    def hermite_series(self, shares: Array) -> Array:
        return hermite.of_pair(self._hermite_moments, shares)

    def combination(self, row: Array, noise: float) -> Batch:
        centre = float(row @ self.moments.centre)
        sd = float(np.linalg.norm(row @ self.moments.loadings))
        latent = Tabulated.log_concave(
            _Lines(self.density, self.mode, row).log_integral, centre, sd, [0.0]
        )
        if not noise:
            return latent
        if np.ptp(latent.edges) > _MOST_PANELS * 4 * noise:
            raise NoClosedFormError("So far from the data, only the latent predictive is exact.")
        nodes, weights = latent.rule(4 * noise)
        return _WithNoise(weights, Normal(nodes, noise), latent, noise)


@dataclass(frozen=True, eq=False)
class _Lines:
    """The lines row @ w = value. A point on one is mode + shift * across + s * along.

    `shift` is the value less the mode's, and the likelihood has unit precision in s.
    """

    density: LassoDensity
    mode: Array
    row: Array

    @cached_property
    def _directions(self) -> tuple[Array, Array]:
        design, row, axes = self.density.design, self.row, np.eye(2)
        solved = int(np.argmax(np.abs(row) / lengths(design)))
        across = axes[solved] / row[solved]
        along = axes[1 - solved] - across * row[1 - solved]
        return across, along / np.linalg.norm(design @ along)

    @cached_property
    def _triangle(self) -> Array:
        """The factor of the likelihood in [s, shift], and of the residuals at the mode."""
        design, (across, along) = self.density.design, self._directions
        misfit = self.density.targets - design @ self.mode
        return triangle_of(np.column_stack([design @ along, design @ across, misfit]))

    def log_integral(self, value: Array) -> Array:
        """ln of the density's integral along each line, up to a constant: three normal pieces."""
        (across, along), triangle, rates = self._directions, self._triangle, self.density.rates
        shift = np.ravel(value) - self.row @ self.mode
        estimate = (triangle[0, 2] - triangle[0, 1] * shift) * triangle[0, 0]
        base, moving = self.mode[:, None] + across[:, None] * shift, along != 0
        kinks = -base[moving] / along[moving, None]
        inner = [kinks.min(axis=0), kinks.max(axis=0)][: len(kinks)]
        ends = np.stack(np.broadcast_arrays(-np.inf, *inner, np.inf))
        low, high = ends[:-1], ends[1:]
        slopes = (rates * np.abs(along))[moving]
        peak = estimate - slopes @ np.where(kinks <= low[:, None], 1.0, -1.0)
        top = np.clip(peak, low, high)
        prior = rates @ np.abs(base + top[:, None] * along[:, None])
        heights = -((top - estimate) ** 2) / 2 - prior
        gap, runs = np.abs(peak - top), np.stack([top - low, high - top])
        areas = _partial_mills(gap, runs).sum(axis=0)
        highest = heights.max(axis=0)
        total = highest + np.log((areas * np.exp(heights - highest)).sum(axis=0))
        misfit = triangle[1, 2] - triangle[1, 1] * shift
        return doubles(total - misfit**2 / 2).reshape(np.shape(value))


@dataclass(frozen=True, eq=False)
class _WithNoise(Mixture):
    """A tabled value plus normal noise."""

    latent: Tabulated
    noise: float

    def logpdf(self, x: ArrayLike) -> Array:
        values = doubles(x)
        with np.errstate(over="ignore"):
            logs = np.array(super().logpdf(values))
        # An outlier's density comes from latent values that lie beyond the table.
        far = (logs + np.log(self.noise) < -LOG_CUTOFF / 2) & np.isfinite(values)
        logs[far] = [self._far_logpdf(value) for value in values[far]]
        return logs

    def _far_logpdf(self, x: float) -> float:
        def log_joint(value: Array) -> Array:
            with np.errstate(all="ignore"):  # Past 1e154, squares overflow: the density is zero.
                logs = self.latent.logpdf(value) + Normal(doubles(x), self.noise).logpdf(value)
            return np.where(np.isnan(logs), -np.inf, logs)

        # It is concave, and its peak lies near the latent bulk or between that and x.
        ends = np.append(self.latent.edges, x)
        peak, reach = (ends.min() + ends.max()) / 2, np.ptp(ends) / 2
        for _ in range(13):  # Each round narrows the bracket by 16, and these reach its rounding.
            points = peak + reach * np.linspace(-1, 1, 33)
            peak, reach = points[log_joint(points).argmax()], reach / 16
        width = float((1 / self.latent.var() + self.noise**-2) ** -0.5)
        height = float(log_joint(doubles(peak)))
        if height < -_LOWEST:
            return height + float(np.log(width * np.sqrt(2 * np.pi)))
        return Tabulated.around(log_joint, float(peak), width, kinks=[0.0]).log_total


def _partial_mills(gap: Array, run: Array) -> Array:
    """The integral of exp(-gap y - y²/2) over 0 < y < run."""
    return np.maximum(mills(gap) - np.exp(-run * (gap + run / 2)) * mills(gap + run), 0)
