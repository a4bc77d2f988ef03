"""A Gaussian prior and known noise: the posterior is normal, about the ridge solution."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from conjugant.analytic.fits.conjugate import ConjugateFit, ConjugatePosterior
from conjugant.analytic.fits.defaults import DataScales, with_prior
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import solve
from conjugant.analytic.notation import LIKELIHOOD, NORMAL, NORMAL_PREDICTIVE, Formulas
from conjugant.core.data import Data
from conjugant.core.settings import Gaussian

FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", rf"w \sim {NORMAL}(m_0,\ A^{{-1}})"),
    ("Posterior", rf"w \mid t \sim {NORMAL}(m,\ S)"),
    ("", r"S^{-1} = A + \beta \Phi^\top \Phi"),
    ("", r"m = S (A m_0 + \beta \Phi^\top t)"),
    NORMAL_PREDICTIVE,
)


class GaussianFit(ConjugateFit):
    """The fit under a Gaussian `prior`, which holds m₀ and A / β."""

    def __init__(
        self, variant: Any, factor: TriangularFactor, data: Data | None, prior: Prior
    ) -> None:
        beta = self.noise_precision = variant.noise_precision
        ridge = solve(factor, prior, data)
        V = ridge.root  # V⁻¹ = A / β + ΦᵀΦ, so S = V / β
        m = ridge.mean[:, 0]  # m = S(Am₀ + βΦᵀt)
        super().__init__(variant, factor, data, ridge, ConjugatePosterior(m, V, beta))

    def refit(self, factor: TriangularFactor) -> GaussianFit:
        return GaussianFit(self.variant, factor, None, self.prior)


def fit(variant: Gaussian, data: Data) -> GaussianFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: Gaussian, factor: TriangularFactor, data: Data | None = None
) -> GaussianFit:
    scales = DataScales.given(variant, factor, variant.prior_mean)
    precision = variant.noise_precision or scales.noise_precision
    variant = replace(with_prior(variant, scales, relative=False), noise_precision=precision)
    prior = Prior.of(variant.prior_precision, variant.prior_mean, factor.weights)
    return GaussianFit(variant, factor, data, prior.scaled(1 / precision))
