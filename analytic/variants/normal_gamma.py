"""The conjugate prior for unknown noise: the weights and the predictive are Student."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from conjugant.analytic.distributions.univariate import Gamma
from conjugant.analytic.fits.conjugate import ConjugateFit, ConjugatePosterior, gamma_integral
from conjugant.analytic.fits.defaults import DataScales, noise_prior, with_prior
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import solve
from conjugant.analytic.notation import GAMMA, LIKELIHOOD, NORMAL, STUDENT_PREDICTIVE, Formulas
from conjugant.core.data import Data
from conjugant.core.settings import NormalGamma

FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", rf"w \mid \beta \sim {NORMAL}(m_0,\ (\beta A)^{{-1}})"),
    ("", rf"\beta \sim {GAMMA}(a_0,\ b_0)"),
    ("Posterior", rf"w \mid \beta, t \sim {NORMAL}(m,\ V / \beta)"),
    ("", rf"\beta \mid t \sim {GAMMA}(a,\ b)"),
    ("", r"V^{-1} = A + \Phi^\top \Phi, \quad m = V (A m_0 + \Phi^\top t)"),
    ("", r"Q = \Vert t - \Phi m \Vert^2 + (m - m_0)^\top A (m - m_0)"),
    ("", r"a = a_0 + (N - r) / 2, \quad b = b_0 + Q / 2"),
    ("", r"r = \text{the number of flat weights}"),
    STUDENT_PREDICTIVE,
)


class NormalGammaFit(ConjugateFit):
    """The fit under a Normal-Gamma prior. `prior` holds m₀ and A."""

    def __init__(
        self, variant: Any, factor: TriangularFactor, data: Data | None, prior: Prior
    ) -> None:
        a0, b0, N, r = variant.shape, variant.rate, factor.rows, prior.flat_count
        ridge = solve(factor, prior, data)
        V = ridge.root  # V⁻¹ = A + ΦᵀΦ
        m = ridge.mean[:, 0]  # m = V(Am₀ + Φᵀt)
        Q = ridge.squares  # Q = |t − Φm|² + (m − m₀)ᵀA(m − m₀)
        a = a0 + (N - r) / 2
        b = b0 + Q / 2
        super().__init__(variant, factor, data, ridge, ConjugatePosterior(m, V, Gamma(a, b)))
        self.log_prior_integral = gamma_integral(a0, b0)

    def refit(self, factor: TriangularFactor) -> NormalGammaFit:
        return NormalGammaFit(self.variant, factor, None, self.prior)


def fit(variant: NormalGamma, data: Data) -> NormalGammaFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: NormalGamma, factor: TriangularFactor, data: Data | None = None
) -> NormalGammaFit:
    scales = DataScales(factor, variant.prior_mean)
    filled, given = with_prior(variant, scales, relative=True), variant.prior_precision
    uncounted = scales.uncounted(filled.prior_precision) if given is None else 0
    variant = replace(filled, **noise_prior(variant, scales, given, uncounted))
    prior = Prior.of(variant.prior_precision, variant.prior_mean, factor.weights)
    return NormalGammaFit(variant, factor, data, prior)
