"""One-dimensional densities known up to a constant: their peaks, integrals and distributions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike
from scipy import special

from conjugant.analytic.distributions.univariate import Batch, doubles
from conjugant.analytic.linalg.triangles import blocks
from conjugant.core.arrays import EPS, Array

type Curve = Callable[[Array], Array]

LOG_CUTOFF = 60.0
"""A density is followed until its log has fallen by this much, leaving about 1e-26 of it."""
LOG_RANGE = 500.0
"""The log of a ratio is followed this far, which leaves room for its products."""
_MOST_NODES = 100_000
"""A rule is refined no further than this, which bounds the time that one outlier can take."""

_NODES, _WEIGHTS = legendre.leggauss(16)
_TO_SERIES = legendre.legvander(_NODES, 15) * _WEIGHTS[:, None] * (np.arange(16) + 0.5)
_TO_INTEGRAL = legendre.legint(np.eye(16), lbnd=-1)
_SDS = np.concatenate([np.arange(0, 10, 0.5), np.geomspace(10, LOG_CUTOFF + 2, 7)])


def peaks(slope: Curve, low: float, high: float) -> Array:
    """Every local maximum in (low, high) of a curve whose bends are about one unit wide or more."""
    grid = np.linspace(low, high, int(8 * (high - low)) + 2)
    rising = slope(grid) > 0
    turns = np.flatnonzero(rising[:-1] & ~rising[1:])
    left, width = grid[turns], grid[1] - grid[0]
    # Ten cuts into 32 narrow a bracket by 2 ** -50, to the rounding of its ends.
    for _ in range(10):
        width /= 32
        rising = slope(left[:, None] + width * np.arange(1, 32)) > 0
        left = left + width * np.cumprod(rising, axis=1).sum(axis=1)
    return left


def extent(log_density: Curve, start: float, radius: float) -> tuple[float, float]:
    """The nearest points on each side of `start`, within `radius`, of negligible density."""
    offsets = radius * 2.0 ** (np.arange(-240, 1) / 3)
    ends = []
    for points in (start - offsets, start + offsets):
        with np.errstate(all="ignore"):
            values = log_density(points)
        negligible = np.flatnonzero(~(values > np.maximum.accumulate(values) - LOG_CUTOFF))
        ends.append(float(points[negligible[0] if len(negligible) else -1]))
    return ends[0], ends[1]


@dataclass(frozen=True, eq=False)
class Grid:
    """The trapezoid rule, whose error on a smooth density that dies away falls geometrically."""

    log_density: Curve
    step: float
    nodes: Array
    log_weights: Array
    log_total: float

    @classmethod
    def of(cls, log_density: Curve, low: float, high: float, step: float) -> Grid:
        nodes, step = np.linspace(low, high, int((high - low) / step) + 2, retstep=True)
        values = log_density(nodes)
        total = float(special.logsumexp(values))
        # The margin keeps the nodes that a moment, which weighs the tails more, still needs.
        needed = values > total - LOG_CUTOFF - 10
        log_total = total + float(np.log(step))
        return cls(log_density, float(step), nodes[needed], values[needed] - total, log_total)

    @cached_property
    def weights(self) -> Array:
        weights = np.exp(self.log_weights)
        return weights / float(weights.sum())

    def log_expect(self, logs: Callable[[np.ndarray, Array], Array], count: int) -> Array:
        """ln E exp(f) for `count` functions f; `logs(which, u)` gives (which, u) values of them.

        A function may move the mass or sharpen it, so the rule is widened and halved to fit.
        Where that fails, the result is `nan`.
        """
        results, pending = np.full(count, np.nan), np.arange(count)
        low, high, step = self.nodes[0], self.nodes[-1], self.step
        while len(pending) and high - low < _MOST_NODES * step:
            u, faults = np.arange(low, high + step / 2, step), np.empty((3, len(pending)), bool)
            with np.errstate(all="ignore"):
                own = self.log_density(u) - self.log_total + np.log(step)
                for run in blocks(len(pending), len(u), cells=2_000_000, least=1):
                    results[pending[run]], faults[:, run] = _log_sum(own + logs(pending[run], u))
            pending, (left, right, rough) = pending[faults.any(axis=0)], faults
            wider = np.clip([2 * low - high, 2 * high - low], -LOG_RANGE, LOG_RANGE)
            before = low, high, step
            low, high = np.where([left.any(), right.any()], wider, [low, high])
            step /= 1 + (rough & ~left & ~right).any()
            if (low, high, step) == before:
                break
        results[pending] = np.nan
        return results


def _log_sum(logs: Array) -> tuple[Array, np.ndarray]:
    """Each row's trapezoid sum, and whether it is cut off on the left, on the right, or rough."""
    top = np.nan_to_num(logs.max(axis=1), neginf=0)
    terms, turns = np.exp(logs - top[:, None]), 0.9 * np.pi * np.arange(logs.shape[1])
    total, *wave = np.array([np.ones_like(turns), np.cos(turns), np.sin(turns)]) @ terms.T
    # The error is the spectrum at 2 pi a step. At this level for 0.9 pi, it is 1e-9 or less.
    rough = np.hypot(*wave) > 2e-3 * total
    return top + np.log(total), np.vstack([np.exp(-LOG_CUTOFF / 2) < terms[:, [0, -1]].T, rough])


class Tabulated(Batch):
    """A distribution held as polynomials on panels, which are halved until they fit its density.

    Attributes:
        log_total: ln of the integral of the density as it was given.
        points: (panels, 16), where the density was evaluated.
        error: an estimate of that integral's relative error.
    """

    def __init__(self, log_density: Curve, edges: Array) -> None:
        self._log_density = log_density
        before = np.inf
        for _ in range(24):
            self.edges, half = edges, np.diff(edges) / 2
            self.points = (edges[:-1] + half)[:, None] + half[:, None] * _NODES
            values = log_density(self.points)
            top = values.max()
            series = np.exp(values - top) @ _TO_SERIES
            misfit = np.abs(series[:, -2:]).sum(axis=1)
            noise = EPS * (abs(top) + LOG_CUTOFF + np.abs(edges[1:]) / half)
            # Eleven digits, or the log density's rounding. A far panel need only be negligible.
            rough = misfit > (1e-11 + 128 * noise) * series[:, 0] + 1e-24
            # The cap bounds the time. A misfit that remains is counted in `error`.
            if not rough.any() or len(edges) > 2000:
                break
            # A small misfit that halving does not reduce is the density's own rounding.
            worst = (misfit[rough] / series[rough, 0]).max()
            if before / 1.5 < worst < 1e-5:
                break
            before = worst
            edges = np.union1d(edges, (edges[:-1] + half)[rough])
        needed = np.flatnonzero(values.max(axis=1) > top - LOG_CUTOFF)
        kept = slice(needed[0], needed[-1] + 1)
        self.edges, self.points = self.edges[kept.start : kept.stop + 1], self.points[kept]
        half, values, series, misfit, noise = (
            a[kept] for a in (half, values, series, misfit, noise)
        )
        total = 2 * half @ series[:, 0]
        self.log_total = float(top + np.log(total))
        self.error = float(half @ (misfit + noise * series[:, 0]) / total)
        self._log_masses = values - self.log_total + np.log(half)[:, None]
        self._weights = np.exp(self._log_masses) * _WEIGHTS
        self._integrals = _TO_INTEGRAL @ series.T * half / total
        masses = 2 * half * series[:, 0] / total
        self._below = np.concatenate([[0], np.cumsum(masses)])
        self._above = np.cumsum(masses[::-1])[::-1]

    @classmethod
    def around(
        cls, log_density: Curve, start: float, scale: float, kinks: Sequence[float] = ()
    ) -> Tabulated:
        """Tabulate a density with one peak, whose width is within 1e12 of `scale` either way."""
        low, high = extent(log_density, start, 1e12 * scale)
        inner = [kink for kink in kinks if low < kink < high]
        return cls(log_density, np.union1d(np.linspace(low, high, 25), inner))

    @classmethod
    def log_concave(
        cls, log_density: Curve, mean: float, sd: float, kinks: Sequence[float] = ()
    ) -> Tabulated:
        """Tabulate a log-concave density, whose tails are below exp(1 - distance / sd)."""
        edges = mean + sd * np.concatenate([-_SDS, _SDS])
        inner = [kink for kink in kinks if abs(kink - mean) < sd * _SDS[-1]]
        return cls(log_density, np.union1d(edges, inner))

    def log_expect(self, logs: Array) -> Array:
        """ln E exp(f), from f at (..., panels, 16) `points`; `nan` if the panels do not fit it."""
        logs = logs + self._log_masses
        top = logs.max(axis=(-2, -1))
        series = np.exp(logs - top[..., None, None]) @ _TO_SERIES
        total, misfit = series[..., 0].sum(axis=-1), np.abs(series[..., -2:]).sum(axis=(-2, -1))
        covered = np.maximum(logs[..., 0, 0], logs[..., -1, -1]) < top - LOG_CUTOFF / 2
        # Ten digits, or nearly as many as the table itself has.
        fitted = misfit < (1e-10 + 10 * self.error) * total
        return np.where(covered & fitted, top + np.log(2 * total), np.nan)

    def expect(self, function: Curve) -> float:
        return float((self._weights * function(self.points)).sum() / self._weights.sum())

    def rule(self, widest: float) -> tuple[Array, Array]:
        """Nodes and weights for expectations, from panels cut to no more than `widest`."""
        widths = np.diff(self.edges)
        cuts = 1 + (widths / widest).astype(np.intp)
        if (cuts == 1).all():
            return self.points.ravel(), self._weights.ravel() / self._weights.sum()
        half = np.repeat(widths / cuts, cuts) / 2
        within = np.arange(cuts.sum()) - np.repeat(np.cumsum(cuts) - cuts, cuts)
        middles = np.repeat(self.edges[:-1], cuts) + (2 * within + 1) * half
        nodes = middles[:, None] + half[:, None] * _NODES
        weights = self.pdf(nodes) * half[:, None] * _WEIGHTS
        return nodes.ravel(), weights.ravel() / weights.sum()

    def mean(self) -> Array:
        return doubles(self.expect(lambda x: x))

    def var(self) -> Array:
        return doubles(self.expect(lambda x: (x - self.mean()) ** 2))

    def logpdf(self, x: ArrayLike) -> Array:
        return self._log_density(doubles(x)) - self.log_total

    def _locate(self, x: ArrayLike) -> tuple[np.ndarray, Array]:
        """Each value's panel, and the mass within that panel below it."""
        inside = np.clip(doubles(x), self.edges[0], self.edges[-1])
        panel = np.clip(np.searchsorted(self.edges, inside) - 1, 0, len(self.edges) - 2)
        left, right = self.edges[panel], self.edges[panel + 1]
        position = 2 * (inside - left) / (right - left) - 1
        return panel, doubles(legendre.legval(position, self._integrals[:, panel], tensor=False))

    def cdf(self, x: ArrayLike) -> Array:
        panel, part = self._locate(x)
        return doubles(np.clip(self._below[panel] + part, 0, 1))

    def sf(self, x: ArrayLike) -> Array:
        panel, part = self._locate(x)
        return doubles(np.clip(self._above[panel] - part, 0, 1))

    def ppf(self, q: ArrayLike) -> Array:
        start = doubles(np.interp(doubles(q), self._below, self.edges))
        return self.invert(q, start, self.edges[0], self.edges[-1])


@dataclass(frozen=True, eq=False)
class Exponentiated(Batch):
    """The distribution of a positive variable, from a table of its log."""

    log: Tabulated

    def mean(self) -> Array:
        return doubles(self.log.expect(np.exp))

    def var(self) -> Array:
        return doubles(self.log.expect(lambda u: (np.exp(u) - self.mean()) ** 2))

    def logpdf(self, x: ArrayLike) -> Array:
        positive = doubles(x) > 0
        u = np.log(np.where(positive, x, 1.0))
        return np.where(positive, self.log.logpdf(u) - u, -np.inf)

    def cdf(self, x: ArrayLike) -> Array:
        return self.log.cdf(np.log(np.maximum(x, 1e-300)))

    def sf(self, x: ArrayLike) -> Array:
        return self.log.sf(np.log(np.maximum(x, 1e-300)))

    def ppf(self, q: ArrayLike) -> Array:
        return np.exp(self.log.ppf(q))
