"""A weighted sum of independent two-piece variables and normal noise, by Fourier inversion."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conjugant.analytic.distributions.two_piece import TwoPiece
from conjugant.analytic.distributions.univariate import Batch, doubles
from conjugant.analytic.linalg.triangles import blocks
from conjugant.core.arrays import Array

_PERIOD = 80.0
"""In sds. The sum is log-concave, so less than exp(-39) of it lies outside one period."""
_MOST_TERMS = 16_384
"""With little noise a kink makes the series converge slowly, and this bounds the time."""
_SMALLEST = 1e-7
"""Below this the series' rounding would show, and the distribution is tilted towards the point."""


@dataclass(frozen=True, eq=False)
class TwoPieceSum(Batch):
    """row @ w + Normal(offset, noise²), where `weights` has the batch (weights,)."""

    weights: TwoPiece
    row: Array
    noise: float
    offset: float = 0.0

    def mean(self) -> Array:
        return doubles(self.offset + self.row @ self.weights.mean())

    def var(self) -> Array:
        return doubles(self.row**2 @ self.weights.var() + self.noise**2)

    @cached_property
    def _series(self) -> tuple[Array, NDArray[np.complex128]]:
        """Frequencies, and the standardised sum's characteristic function at them."""
        count = 128
        while True:
            frequencies = 2 * np.pi / _PERIOD * doubles(np.arange(1, count + 1))
            own = frequencies / self.std()
            values = self.weights.characteristic(own[:, None] * self.row).prod(axis=1)
            values *= np.exp(-((own * self.noise) ** 2) / 2)
            # Terms this small are lost in the rounding of the sum.
            if count >= _MOST_TERMS or np.abs(values[-count // 8 :]).max() < 1e-13:
                return frequencies, values
            count *= 2

    def _sum(self, x: Array, damping: float | None = None) -> tuple[Array, Array]:
        """Standardised x, and the series there: of the density, or of its damped upper tail."""
        (frequencies, values), z = self._series, (x - self.mean()) / self.std()
        z = np.clip(z, -_PERIOD / 2, _PERIOD / 2)
        if damping is not None:
            values = values / (damping + 1j * frequencies)
        turns = np.exp(-1j * frequencies[0] * np.reshape(z, (-1, 1)))
        series = np.empty(len(turns))
        for run in blocks(len(turns), len(values), least=1):
            series[run] = (np.repeat(turns[run], len(values), axis=1).cumprod(axis=1) @ values).real
        return z, 2 * series.reshape(np.shape(z)) / _PERIOD

    def _towards(self, x: float) -> tuple[TwoPieceSum, float, float]:
        """The tilted sum whose mean is near x, its slope, and ln of the densities' ratio at x."""
        tilted, slope, share = self, 0.0, 1.0
        for _ in range(200):
            miss = x - tilted.mean()
            if abs(miss) < tilted.std() / 2:
                break
            trial = slope + share * float(miss / tilted.var())
            weights = self.weights.tilted(trial * self.row)
            moved = replace(self, weights=weights, offset=self.offset + trial * self.noise**2)
            # Newton's step overshoots where tilting frees a weight from its kink.
            if abs(x - moved.mean()) < abs(miss):
                tilted, slope, share = moved, trial, 1.0
            else:
                share /= 2
        log_mgf = self.weights.log_mgf(slope * self.row).sum() + (slope * self.noise) ** 2 / 2
        return tilted, slope, float(log_mgf - slope * (x - self.mean()))

    def logpdf(self, x: ArrayLike) -> Array:
        values = np.ravel(doubles(x))
        density = 1 / _PERIOD + self._sum(values)[1]
        logs = np.log(np.maximum(density, _SMALLEST) / self.std())
        logs[np.isinf(values)] = -np.inf
        for index in np.flatnonzero((density < _SMALLEST) & np.isfinite(values)):
            tilted, _, ratio = self._towards(values[index])
            near = 1 / _PERIOD + tilted._sum(values[index])[1]
            logs[index] = ratio + np.log(max(float(near), 1e-300) / tilted.std())
        return logs.reshape(np.shape(x))

    def sf(self, x: ArrayLike) -> Array:
        values = np.ravel(doubles(x))
        z, series = self._sum(values, damping=0.0)
        tail = np.clip(0.5 - z / _PERIOD + series, 0, 1)
        tail[values == np.inf] = 0
        for index in np.flatnonzero((tail < _SMALLEST) & np.isfinite(values)):
            tilted, slope, ratio = self._towards(values[index])
            damping = slope * float(tilted.std())
            near = 1 / (_PERIOD * damping) + tilted._sum(values[index], damping)[1]
            tail[index] = np.exp(ratio) * max(float(near), 0)
        return tail.reshape(np.shape(x))

    @cached_property
    def _mirrored(self) -> TwoPieceSum:
        mirrored = replace(self, row=-self.row, offset=-self.offset)
        frequencies, values = self._series
        vars(mirrored)["_series"] = frequencies, values.conj()
        return mirrored

    def cdf(self, x: ArrayLike) -> Array:
        return self._mirrored.sf(-doubles(x))

    def ppf(self, q: ArrayLike) -> Array:
        mean, radius = self.mean(), _PERIOD / 2 * self.std()
        return self.invert(q, mean, mean - radius, mean + radius)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        latent = self.weights.draw(rng, (*shape, len(self.row))) @ self.row
        return latent + rng.normal(self.offset, self.noise, shape)
