"""Batches of one-dimensional distributions, SciPy-style, without the cost of `scipy.stats`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugant.core.arrays import EPS, Array, Seed
from conjugant.core.errors import InputError

LOG_TWO_PI = float(np.log(2 * np.pi))
TINY = float(np.finfo(np.float64).tiny)


def doubles(values: Any) -> Array:
    return np.asarray(values, dtype=np.float64)


class Batch(ABC):
    """A batch of distributions, given by its density, two tails, quantiles and two moments."""

    @abstractmethod
    def mean(self) -> Array: ...
    @abstractmethod
    def var(self) -> Array: ...
    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Array: ...
    @abstractmethod
    def cdf(self, x: ArrayLike) -> Array: ...
    @abstractmethod
    def sf(self, x: ArrayLike) -> Array: ...
    @abstractmethod
    def ppf(self, q: ArrayLike) -> Array: ...

    def std(self) -> Array:
        return np.sqrt(self.var())

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def median(self) -> Array:
        return self.ppf(0.5)

    def interval(self, confidence: float = 0.95) -> tuple[Array, Array]:
        if not 0 <= confidence <= 1:
            raise InputError(f"The confidence must lie between 0 and 1, not be {confidence}.")
        levels = doubles([1 - confidence, 1 + confidence]) / 2
        low, high = self.ppf(levels.reshape(2, *[1] * np.ndim(self.mean())))
        return low, high

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        shape = np.shape(self.mean())
        rng = np.random.default_rng(random_state)
        return self.draw(rng, shape if size is None else (size, *shape))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self.ppf(rng.uniform(TINY, 1, shape))

    def score(self, x: ArrayLike) -> Array:
        """The standard normal value with the same tail probability as `x`."""
        below = self.cdf(x)
        # Up to 0.999 the subtraction keeps thirteen digits, and saves a second pass.
        above = 1 - below if (below < 0.999).all() else self.sf(x)
        size = special.ndtri(np.maximum(np.minimum(below, above), TINY))
        return doubles(np.where(below < above, size, -size))

    def invert(self, q: ArrayLike, start: Array, low: Array, high: Array) -> Array:
        """Quantiles known to lie in [low, high]: Newton on the normal score, kept in a bracket."""
        goal, x, low, high = np.broadcast_arrays(special.ndtri(doubles(q)), start, low, high)
        with np.errstate(all="ignore"):
            for _ in range(200):
                score = self.score(x)
                low, high = np.where(score < goal, x, low), np.where(score < goal, high, x)
                slope = np.exp(self.logpdf(x) + (score**2 + LOG_TWO_PI) / 2)
                newton = x + (goal - score) / slope
                inside = (low <= newton) & (newton <= high) & (slope < np.inf)
                x = np.where(inside, newton, (low + high) / 2)
                # Newton's step has been taken, and it squares this error to rounding.
                close = inside & (np.abs(goal - score) < 1e-7)
                if (close | ~(high - low > 4 * EPS * np.abs(x)) | ~np.isfinite(goal)).all():
                    break
        return np.where(np.isfinite(goal), x, goal)


@dataclass(frozen=True, eq=False)
class Normal(Batch):
    location: Array
    scale: Array | float

    def _standard(self, x: ArrayLike) -> Array:
        # A latent value can be known exactly, and then its scale is zero.
        with np.errstate(over="ignore"):
            return (doubles(x) - self.location) / np.maximum(self.scale, TINY)

    def mean(self) -> Array:
        return doubles(self.location + np.zeros_like(self.scale))

    def var(self) -> Array:
        return np.square(self.scale) + np.zeros_like(self.location)

    def logpdf(self, x: ArrayLike) -> Array:
        return doubles(-(self._standard(x) ** 2 + LOG_TWO_PI) / 2 - np.log(self.scale))

    def cdf(self, x: ArrayLike) -> Array:
        return doubles(special.ndtr(self._standard(x)))

    def sf(self, x: ArrayLike) -> Array:
        return doubles(special.ndtr(-self._standard(x)))

    def ppf(self, q: ArrayLike) -> Array:
        return doubles(self.location + self.scale * special.ndtri(q))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self.location + self.scale * rng.standard_normal(shape)


@dataclass(frozen=True, eq=False)
class Student(Normal):
    """Student's t distribution. Its sd is `scale` times sqrt(dof / (dof - 2))."""

    dof: float

    def mean(self) -> Array:
        return super().mean() * (1 if self.dof > 1 else np.nan)

    def var(self) -> Array:
        return super().var() * variance_inflation(self.dof)

    def logpdf(self, x: ArrayLike) -> Array:
        constant = np.log(special.poch(self.dof / 2, 0.5)) - np.log(np.pi * self.dof) / 2
        decay = (self.dof + 1) / 2 * np.log1p(self._standard(x) ** 2 / self.dof)
        return doubles(constant - np.log(self.scale) - decay)

    def cdf(self, x: ArrayLike) -> Array:
        return doubles(special.stdtr(self.dof, self._standard(x)))

    def sf(self, x: ArrayLike) -> Array:
        return doubles(special.stdtr(self.dof, -self._standard(x)))

    def ppf(self, q: ArrayLike) -> Array:
        standard = np.where(doubles(q) == 0, -np.inf, special.stdtrit(self.dof, q))
        return self.location + self.scale * standard

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self.location + self.scale * rng.standard_t(self.dof, shape)


@dataclass(frozen=True, eq=False)
class Gamma(Batch):
    shape: Array | float
    rate: Array | float

    def mean(self) -> Array:
        return doubles(self.shape / self.rate)

    def var(self) -> Array:
        return self.mean() / self.rate

    def logpdf(self, x: ArrayLike) -> Array:
        scaled = doubles(x) * self.rate
        inside = special.xlogy(self.shape - 1, np.abs(scaled)) - scaled + np.log(self.rate)
        return np.where(scaled < 0, -np.inf, inside - special.gammaln(self.shape))

    def cdf(self, x: ArrayLike) -> Array:
        return doubles(special.gammainc(self.shape, np.maximum(doubles(x) * self.rate, 0)))

    def sf(self, x: ArrayLike) -> Array:
        return doubles(special.gammaincc(self.shape, np.maximum(doubles(x) * self.rate, 0)))

    def ppf(self, q: ArrayLike) -> Array:
        return doubles(special.gammaincinv(self.shape, q) / self.rate)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.standard_gamma(self.shape, shape) / self.rate


def student_or_normal(location: Array, scale: Array | float, dof: float) -> Normal:
    return Normal(location, scale) if dof == np.inf else Student(location, scale, dof)


def variance_inflation(dof: float) -> float:
    """A Student distribution's variance over its squared scale."""
    return 1 + 2 / (dof - 2) if dof > 2 else np.inf if dof > 1 else np.nan
