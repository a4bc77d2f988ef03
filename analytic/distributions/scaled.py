"""Distributions of values that are divided by known positive numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conjugant.analytic.distributions.univariate import Batch, doubles
from conjugant.core.arrays import Array, Seed


@dataclass(frozen=True, eq=False)
class Divided(Batch):
    """Each entry of the batch `whole`, over its own divisor."""

    whole: Any
    divisors: Array

    def mean(self) -> Array:
        return doubles(self.whole.mean() / self.divisors)

    def var(self) -> Array:
        return doubles(self.whole.var() / self.divisors**2)

    def logpdf(self, x: ArrayLike) -> Array:
        return doubles(self.whole.logpdf(doubles(x) * self.divisors) + np.log(self.divisors))

    def cdf(self, x: ArrayLike) -> Array:
        return doubles(self.whole.cdf(doubles(x) * self.divisors))

    def sf(self, x: ArrayLike) -> Array:
        return doubles(self.whole.sf(doubles(x) * self.divisors))

    def ppf(self, q: ArrayLike) -> Array:
        return doubles(self.whole.ppf(q) / self.divisors)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return doubles(self.whole.draw(rng, shape) / self.divisors)


@dataclass(frozen=True, eq=False)
class JointlyDivided:
    """The vector `whole`, with each entry over its own divisor."""

    whole: Any
    divisors: Array

    def mean(self) -> Array:
        return doubles(self.whole.mean() / self.divisors)

    def cov(self) -> Array:
        return doubles(self.whole.cov() / np.outer(self.divisors, self.divisors))

    def logpdf(self, x: ArrayLike) -> Array:
        return doubles(self.whole.logpdf(doubles(x) * self.divisors) + np.log(self.divisors).sum())

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        return doubles(self.whole.rvs(size, random_state) / self.divisors)
