"""Laplace weights and known noise. The mode and the full conditionals are exact at any size."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from conjugant.analytic.distributions.two_piece import TwoPiece
from conjugant.analytic.distributions.univariate import LOG_TWO_PI, Batch, doubles
from conjugant.analytic.fits.defaults import DataScales, is_flat, with_flat_intercept
from conjugant.analytic.fits.linear import LinearFit
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import require_identified
from conjugant.analytic.linalg.triangles import lengths, unit_columns
from conjugant.analytic.variants.lasso.density import FORMULAS, LassoDensity
from conjugant.analytic.variants.lasso.mode import lasso_mode
from conjugant.analytic.variants.lasso.orthogonal import OrthogonalPosterior
from conjugant.analytic.variants.lasso.pair import TwoWeightPosterior
from conjugant.analytic.variants.lasso.penalty import chosen_rates
from conjugant.analytic.variants.lasso.posterior import Combinations, LassoPosterior, LinearImage
from conjugant.core.arrays import Array, finite_array
from conjugant.core.data import Data
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.settings import Lasso
from conjugant.core.validation import as_vector

__all__ = ["FORMULAS", "LassoFit", "fit", "from_factor"]

_ORTHOGONAL = 1e-13
"""Columns whose cosine is below this are orthogonal to rounding."""
_DIFFUSE = 1e-12
"""A normal factor this much wider than a weight's Laplace prior changes no digit of a density."""


class LassoFit(LinearFit):
    """The fit under Laplace priors, whose equations are in `density`.

    Attributes:
        optimality_gap: the mode's largest relative breach of its optimality conditions.
    """

    variant: Lasso

    def __init__(self, variant: Lasso, factor: TriangularFactor, data: Data | None) -> None:
        super().__init__(variant, factor, data)
        self._rates = rates = as_vector(variant.prior_rate, factor.weights, "prior_rate")
        if not rates.all():
            require_identified(factor, np.eye(factor.weights)[:, rates == 0])
        self._noise = float(doubles(variant.noise_precision)) ** -0.5
        design, targets = (part / self._noise for part in factor.fewest_rows(data))
        self._mode, self.optimality_gap = lasso_mode(design, targets, rates)
        # A direction that no row informs still needs a normal factor to be integrated along.
        diffuse = np.diag(_DIFFUSE * rates)[(lengths(design) == 0) | (factor.weights == 2)]
        targets = np.append(targets, np.zeros(len(diffuse)))
        self._density = LassoDensity(np.vstack([design, diffuse]), targets, rates)

    def refit(self, factor: TriangularFactor) -> LassoFit:
        return LassoFit(self.variant, factor, None)

    def full_conditional(self, weights: ArrayLike) -> TwoPiece:
        """For (points, weights) values, each weight's distribution given the others in its row."""
        values = finite_array(weights, "The weights")
        if values.shape[-1:] != (self.columns,):
            raise InputError(
                f"The weights need a last axis of {self.columns}, not shape {values.shape}."
            )
        return self._density.conditional(values)

    @cached_property
    def _exact(self) -> LassoPosterior | None:
        if self.columns == 2:
            return TwoWeightPosterior(self._density, self._mode)
        unit = unit_columns(self._density.design)[0]
        if np.abs(unit.T @ unit - np.eye(self.columns)).max() < _ORTHOGONAL:
            return OrthogonalPosterior(self._density, self._mode)
        return None

    @property
    def posterior(self) -> LassoPosterior:
        if self._exact is None:
            raise NoClosedFormError(
                "With more than two weights the lasso's posterior is exact only for orthogonal "
                "columns; its mode and full conditionals always are."
            )
        return self._exact

    @property
    def mode(self) -> dict[str, Array]:
        return {"w": self._mode.copy()}

    @property
    def mean(self) -> Array:
        return self.posterior.moments.mean()

    @property
    def cov(self) -> Array:
        return self.posterior.moments.cov()

    @property
    def log_evidence(self) -> float:
        prior = np.log(self._rates[self._rates > 0] / 2).sum()
        constant = self.factor.log_jacobian - self.rows * self._log_row_constant
        return float(self.posterior.log_total + prior + constant)

    @property
    def _log_row_constant(self) -> float:
        return float(np.log(self._noise)) + LOG_TWO_PI / 2

    @property
    def evidence_comparable(self) -> bool:
        return bool(self._rates.all())

    @property
    def quadrature_error(self) -> float:
        return self._exact.error if self._exact else 0.0

    def pointwise(self, design: Array, *, noise: bool) -> Batch:
        return Combinations(self.posterior, design, noise * self._noise)

    def jointly(self, design: Array, *, noise: bool) -> LinearImage:
        design = design.copy()  # The rows are read later, when the caller may have changed them.

        def evidence_ratio(targets: Array) -> float:
            return (
                self.refit(self.factor.absorb(Data(design, targets))).log_evidence
                - self.log_evidence
            )

        def log_density(x: Array) -> Array:
            if len(design) == 1:
                return self.pointwise(design, noise=noise).logpdf(x)[..., 0]
            if not noise or self.columns > 2:
                raise NoClosedFormError("This joint predictive has exact moments and draws only.")
            return doubles(np.apply_along_axis(evidence_ratio, -1, x))

        return LinearImage(self.posterior, design, noise * self._noise, log_density)

    def loo_by_formula(self, data: Data) -> Array:
        growth = self.posterior.log_growth(data.design / self._noise, data.targets / self._noise)
        return -growth - self._log_row_constant

    def loo_by_refit(self, others: TriangularFactor, row: Data) -> float:
        return self.log_evidence - self.refit(others).log_evidence


def fit(variant: Lasso, data: Data) -> LassoFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(variant: Lasso, factor: TriangularFactor, data: Data | None = None) -> LassoFit:
    scales = DataScales.given(variant, factor)
    rate, precision = variant.prior_rate, variant.noise_precision
    flat = is_flat(variant.flat_intercept, rate, factor)
    if rate is None:
        rate, precision = chosen_rates(scales, precision)
    rate = with_flat_intercept(rate, flat, factor, "prior_rate")
    precision = precision or scales.noise_precision
    variant = Lasso(prior_rate=rate, noise_precision=precision, flat_intercept=flat)
    return LassoFit(variant, factor, data)
