"""Fits whose weights are normal given the noise, which is either known or Gamma distributed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.univariate import (
    LOG_TWO_PI,
    Gamma,
    Normal,
    Student,
    student_or_normal,
    variance_inflation,
)
from conjugant.analytic.fit import counted, unknown_variable
from conjugant.analytic.fits.defaults import rounding_length
from conjugant.analytic.fits.linear import CANCELLATION
from conjugant.analytic.fits.penalised import PenalisedFit
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import ImproperError
from conjugant.analytic.linalg.triangles import Root
from conjugant.core.arrays import Array, Points, Seed
from conjugant.core.data import Data
from conjugant.core.errors import NoClosedFormError
from conjugant.core.settings import Variant


@dataclass(frozen=True, eq=False)
class ConjugatePosterior:
    """w | noise ~ Normal(centre, inverse(root'root * noise)); the noise precision may be Gamma."""

    centre: Array
    root: Root
    noise: float | Gamma

    @property
    def variables(self) -> tuple[str, ...]:
        return ("w", "noise_precision") if isinstance(self.noise, Gamma) else ("w",)

    @property
    def dof(self) -> float:
        return 2 * float(self.noise.shape) if isinstance(self.noise, Gamma) else np.inf

    @property
    def noise_scale(self) -> float:
        noise = self.noise
        return float(np.sqrt(noise.rate / noise.shape if isinstance(noise, Gamma) else 1 / noise))

    def _given(self, points: Points) -> tuple[Array, Array]:
        """The noise precision at each point, and the weights whitened given it."""
        unknown = isinstance(self.noise, Gamma)
        precision = np.asarray(points["noise_precision"] if unknown else self.noise)
        white = self.root.whiten(np.asarray(points["w"]) - self.centre)
        return precision, white * np.sqrt(precision)[..., None]

    def logpdf(self, points: Points) -> Array:
        precision, white = self._given(points)
        constant = len(self.centre) * (np.log(precision) - LOG_TWO_PI)
        density: Array = self.root.log_determinant + (constant - (white**2).sum(axis=-1)) / 2
        return density + self.noise.logpdf(precision) if isinstance(self.noise, Gamma) else density

    def scores(self, points: Points) -> Array:
        precision, white = self._given(points)
        if isinstance(self.noise, Gamma):
            return np.column_stack([white, self.noise.score(precision)])
        return white

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]:
        rng = np.random.default_rng(random_state)
        deviations = rng.standard_normal((size, len(self.centre))) @ self.root.inverse.T
        if not isinstance(self.noise, Gamma):
            return {"w": self.centre + deviations * self.noise_scale}
        precision = self.noise.rvs(size, rng)
        weights = self.centre + deviations / np.sqrt(precision)[:, None]
        return {"w": weights, "noise_precision": precision}

    def marginal(self, name: str) -> Normal | Gamma:
        if name == "w":
            scales = self.noise_scale * np.sqrt(self.root.variances)
            return student_or_normal(self.centre, scales, self.dof)
        if name == "noise_precision" and isinstance(self.noise, Gamma):
            return self.noise
        raise unknown_variable(name, self.variables)

    def pair(self, first: int, second: int) -> Elliptical:
        both = [first, second]
        loadings = self.noise_scale * self.root.inverse[both]
        return Elliptical(self.centre[both], loadings, dof=self.dof)


class ConjugateFit(PenalisedFit):
    """One output, with known or unknown noise."""

    @property
    def noise(self) -> float | Gamma:
        """The noise precision, or its posterior."""
        raise NotImplementedError

    @cached_property
    def posterior(self) -> ConjugatePosterior:
        return ConjugatePosterior(self.solution.mean[:, 0], self.solution.root, self.noise)

    @property
    def mean(self) -> Array:
        """The centre of the posterior, which is its mean whenever a mean exists."""
        return self.solution.mean[:, 0].copy()

    @property
    def cov(self) -> Array:
        inverse, variance = self.solution.root.inverse, self.noise_variance
        unit = inverse.dot(inverse.T)
        return unit * variance if variance < np.inf else np.where(unit, unit, np.nan) * variance

    @property
    def noise_variance(self) -> float:
        """Its posterior mean, which is `inf` or `nan` if there is none."""
        noise = self.noise
        if not isinstance(noise, Gamma):
            return 1 / noise
        return float(noise.rate / noise.shape) * variance_inflation(2 * float(noise.shape))

    def pointwise(self, design: Array, *, noise: bool) -> Normal:
        scales = self.posterior.noise_scale * np.sqrt(self.leverages(design) + noise)
        return student_or_normal(design @ self.mean, scales, self.posterior.dof)

    def jointly(self, design: Array, *, noise: bool) -> Elliptical:
        scale, projected = self.posterior.noise_scale, self.solution.root.project(design)
        return Elliptical(design @ self.mean, scale * projected, scale * noise, self.posterior.dof)


class KnownNoiseFit(ConjugateFit):
    def __init__(
        self,
        variant: Variant,
        factor: TriangularFactor,
        data: Data | None,
        prior: Prior,
        precision: float,
    ) -> None:
        super().__init__(variant, factor, data, prior)
        self.noise_precision = precision

    def refit(self, factor: TriangularFactor) -> Self:
        return type(self)(self.variant, factor, None, self.prior, self.noise_precision)

    @property
    def noise(self) -> float:
        return self.noise_precision

    @property
    def mode(self) -> dict[str, Array]:
        return {"w": self.mean}

    @property
    def log_evidence(self) -> float:
        constant = self.informative_rows * (np.log(self.noise) - LOG_TWO_PI)
        return float(self.log_occam_factor + (constant - self.noise * self.solution.squares) / 2)

    def loo_by_formula(self, data: Data) -> Array:
        residuals, one_minus_h = self.loo_terms(data)
        return Normal(residuals[:, 0] / one_minus_h, (self.noise * one_minus_h) ** -0.5).logpdf(0)


class UnknownNoiseFit(ConjugateFit):
    """The noise precision x has the prior x ** (shape - 1) * exp(-rate * x).

    That is normalised if the rate is positive; otherwise it is improper, times `constant`.
    """

    def __init__(
        self,
        variant: Variant,
        factor: TriangularFactor,
        data: Data | None,
        prior: Prior,
        noise_prior: tuple[float, float],
        constant: float = 1.0,
    ) -> None:
        self.noise_prior, self.constant = noise_prior, constant
        needed = factor.weights - prior.rank + int(-2 * noise_prior[0]) + 1
        if not noise_prior[1] and factor.rows < needed:
            raise ImproperError(
                f"The {variant.name} variant has an improper prior, and with "
                f"{counted(factor.weights, 'weight')} needs at least {counted(needed, 'row')}, "
                f"not {factor.rows}: add rows or use a proper prior."
            )
        super().__init__(variant, factor, data, prior)

    def refit(self, factor: TriangularFactor) -> Self:
        return type(self)(self.variant, factor, None, self.prior, self.noise_prior, self.constant)

    @property
    def _rounding(self) -> float:
        """The sum of squares below which an improper prior on the noise sees no residual."""
        if self.noise_prior[1]:
            return 0.0
        length = rounding_length(self.factor.triangle[:, -1])
        if self.data is None:  # Without the rows, the residual cannot be refined.
            length += self.factor.residual_rounding(self.solution.mean[:, 0])
        return length**2

    @property
    def exact_fit(self) -> bool:
        return self.solution.squares < self._rounding

    @cached_property
    def noise(self) -> Gamma:
        shape, rate = self.noise_prior
        squares = max(self.solution.squares, self._rounding)
        return Gamma(shape + self.informative_rows / 2, rate + squares / 2)

    @property
    def evidence_comparable(self) -> bool:
        return self.prior.proper and self.noise_prior[1] > 0

    @property
    def mode(self) -> dict[str, Array]:
        power = max(float(self.noise.shape) + self.factor.weights / 2 - 1, 0)
        return {"w": self.mean, "noise_precision": np.asarray(power / self.noise.rate)}

    @property
    def log_evidence(self) -> float:
        if self.exact_fit:
            raise NoClosedFormError("The fit is exact, so the evidence under this prior diverges.")
        before = (
            gamma_integral(*self.noise_prior) if self.noise_prior[1] else -np.log(self.constant)
        )
        after = gamma_integral(float(self.noise.shape), float(self.noise.rate))
        return float(
            self.log_occam_factor - self.informative_rows * LOG_TWO_PI / 2 + after - before
        )

    def loo_by_formula(self, data: Data) -> Array:
        residuals, one_minus_h = self.loo_terms(data)
        return student_loo(residuals[:, 0], one_minus_h, float(self.noise.shape), self.noise.rate)

    def loo(self, data: Data | None = None) -> Array:
        if self.exact_fit:
            raise NoClosedFormError("The fit is exact, so no row can be left out under this prior.")
        return super().loo(data)


def gamma_integral(shape: float, rate: float) -> float:
    """ln of the integral of x ** (shape - 1) * exp(-rate * x)."""
    return float(special.gammaln(shape) - shape * np.log(rate))


def student_loo(residuals: Array, one_minus_h: Array, shape: float, rate: Array | float) -> Array:
    """Leave-one-out under a Gamma(shape, rate) posterior; `nan` where a row carries the rate."""
    dof, left = 2 * shape - 1, 2 * rate - residuals**2 / one_minus_h
    left = np.where((left > CANCELLATION * rate) & (dof > 0), left, np.nan)
    return Student(residuals / one_minus_h, np.sqrt(left / (dof * one_minus_h)), dof).logpdf(0)
