"""What follows from a normal or Normal-Gamma posterior: predictive, evidence and leave-one-out.

The update that gives the posterior is in each variant's own file.
"""

from __future__ import annotations

from dataclasses import dataclass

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
from conjugant.analytic.fits.linear import LinearFit
from conjugant.analytic.fits.ridge import rounding_length
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import ImproperError, Solution
from conjugant.analytic.linalg.triangles import CANCELLATION, Root
from conjugant.core.arrays import Array, Points, Seed
from conjugant.core.data import Data
from conjugant.core.errors import NoClosedFormError
from conjugant.core.settings import Variant


@dataclass(frozen=True, eq=False)
class ConjugatePosterior:
    """w | β ~ Normal(centre, V / β), where the noise precision β is known or Gamma.

    `root` is a triangular square root of V⁻¹.
    """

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


class ConjugateFit(LinearFit):
    """A fit of one output, whose weights are normal given the noise precision.

    Attributes:
        solution: the completed square from which the variant's update made the posterior.
        log_prior_integral: ln of what divides β^(a₀ − 1) exp(−b₀β) in the prior of an unknown β.
    """

    log_prior_integral = 0.0

    def __init__(
        self,
        variant: Variant,
        factor: TriangularFactor,
        data: Data | None,
        solution: Solution,
        posterior: ConjugatePosterior,
    ) -> None:
        super().__init__(variant, factor, data)
        self.solution, self.prior, self._posterior = solution, solution.prior, posterior

    @property
    def posterior(self) -> ConjugatePosterior:
        return self._posterior

    @property
    def mean(self) -> Array:
        """The centre of the posterior, which is its mean whenever a mean exists."""
        return self.posterior.centre.copy()

    @property
    def cov(self) -> Array:
        inverse, variance = self.posterior.root.inverse, self.noise_variance
        unit = inverse.dot(inverse.T)
        return unit * variance if variance < np.inf else np.where(unit, unit, np.nan) * variance

    @property
    def noise_variance(self) -> float:
        """The posterior mean of 1 / β, which is `inf` or `nan` if there is none."""
        noise = self.posterior.noise
        if not isinstance(noise, Gamma):
            return 1 / noise
        return float(noise.rate / noise.shape) * variance_inflation(2 * float(noise.shape))

    def leverages(self, design: Array) -> Array:
        """φᵀVφ: the latent variance at each row, in units of the noise variance."""
        return self.posterior.root.leverages(design)

    def pointwise(self, design: Array, *, noise: bool) -> Normal:
        scales = self.posterior.noise_scale * np.sqrt(self.leverages(design) + noise)
        return student_or_normal(design @ self.mean, scales, self.posterior.dof)

    def jointly(self, design: Array, *, noise: bool) -> Elliptical:
        scale, projected = self.posterior.noise_scale, self.posterior.root.project(design)
        return Elliptical(design @ self.mean, scale * projected, scale * noise, self.posterior.dof)

    @property
    def mode(self) -> dict[str, Array]:
        noise = self.posterior.noise
        if not isinstance(noise, Gamma):
            return {"w": self.mean}
        power = max(float(noise.shape) + self.factor.weights / 2 - 1, 0)
        return {"w": self.mean, "noise_precision": np.asarray(power / noise.rate)}

    @property
    def evidence_comparable(self) -> bool:
        return self.prior.proper

    @property
    def log_evidence(self) -> float:
        """ln of (β / 2π)^(n/2) |AV|^(1/2) exp(−βQ/2), integrated over β if that is unknown."""
        if self.exact_fit:
            raise NoClosedFormError("The fit is exact, so the evidence under this prior diverges.")
        n, beta = self.rows - self.prior.flat_count, self.posterior.noise
        if isinstance(beta, Gamma):
            in_beta = gamma_integral(float(beta.shape), float(beta.rate)) - self.log_prior_integral
        else:
            in_beta = (n * np.log(beta) - beta * self.solution.squares) / 2
        constant = self.factor.log_jacobian - n * LOG_TWO_PI / 2
        return float(self.solution.log_occam_factor + constant + in_beta)

    def loo_by_formula(self, data: Data) -> Array:
        if self.exact_fit:
            raise NoClosedFormError("The fit is exact, so no row can be left out under this prior.")
        residuals, one_minus_h = self.solution.loo_terms(data, all_rows=self.holds(data))
        beta = self.posterior.noise
        if isinstance(beta, Gamma):
            return student_loo(residuals[:, 0], one_minus_h, float(beta.shape), beta.rate)
        return Normal(residuals[:, 0] / one_minus_h, (beta * one_minus_h) ** -0.5).logpdf(0)


def require_rows(variant: Variant, factor: TriangularFactor, needed: int) -> None:
    """Refuse too few rows to make an improper prior on the noise proper."""
    if factor.rows < needed:
        raise ImproperError(
            f"The {variant.name} variant has an improper prior, and with "
            f"{counted(factor.weights, 'weight')} needs at least {counted(needed, 'row')}, "
            f"not {factor.rows}: add rows or use a proper prior."
        )


def rounding_squares(factor: TriangularFactor, m: Array, data: Data | None) -> float:
    """The sum of squares that rounding alone leaves at the weights `m`. Less is an exact fit."""
    length = rounding_length(factor.triangle[:, -1])
    if data is None:  # Without the rows, the residual cannot be refined.
        length += factor.residual_rounding(m)
    return length**2


def gamma_integral(shape: float, rate: float) -> float:
    """ln of the integral of x ** (shape - 1) * exp(-rate * x)."""
    return float(special.gammaln(shape) - shape * np.log(rate))


def student_loo(residuals: Array, one_minus_h: Array, shape: float, rate: Array | float) -> Array:
    """Leave-one-out under a Gamma(shape, rate) posterior; `nan` where a row carries the rate."""
    dof, left = 2 * shape - 1, 2 * rate - residuals**2 / one_minus_h
    left = np.where((left > CANCELLATION * rate) & (dof > 0), left, np.nan)
    return Student(residuals / one_minus_h, np.sqrt(left / (dof * one_minus_h)), dof).logpdf(0)
