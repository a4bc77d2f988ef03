"""Flat weights and an improper prior on the noise: by default, least squares t intervals."""

from __future__ import annotations

import math
from typing import Any

from conjugant.analytic.distributions.univariate import Gamma
from conjugant.analytic.fits.conjugate import (
    ConjugateFit,
    ConjugatePosterior,
    require_rows,
    rounding_squares,
)
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import solve
from conjugant.analytic.notation import GAMMA, LIKELIHOOD, NORMAL, STUDENT_PREDICTIVE, Formulas
from conjugant.core.data import Data
from conjugant.core.settings import Reference

FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", r"p(w, \beta) \propto \beta^{-1 - s/2}"),
    ("", r"s = 0 \text{ if flat on } \ln \sigma, \quad 1 \text{ if flat on } \sigma"),
    ("Posterior", rf"w \mid \beta, t \sim {NORMAL}(m,\ V / \beta)"),
    ("", rf"\beta \mid t \sim {GAMMA}(a,\ b)"),
    ("", r"V^{-1} = \Phi^\top \Phi, \quad m = V \Phi^\top t"),
    ("", r"a = (N - M - s) / 2, \quad b = \Vert t - \Phi m \Vert^2 / 2"),
    STUDENT_PREDICTIVE,
)


class ReferenceFit(ConjugateFit):
    """The fit under flat weights, and a prior that is flat in ln σ or in σ."""

    def __init__(self, variant: Any, factor: TriangularFactor, data: Data | None) -> None:
        N, M, s = factor.rows, factor.weights, int(variant.flat_on == "sigma")
        require_rows(variant, factor, M + s + 1)
        least_squares = solve(factor, None, data)
        V = least_squares.root  # V⁻¹ = ΦᵀΦ
        m = least_squares.mean[:, 0]  # m = VΦᵀt
        Q = least_squares.squares  # Q = |t − Φm|²
        rounding = rounding_squares(factor, m, data)
        a = (N - M - s) / 2
        b = max(Q, rounding) / 2
        posterior = ConjugatePosterior(m, V, Gamma(a, b))
        super().__init__(variant, factor, data, least_squares, posterior)
        self.exact_fit = rounding > Q
        self.log_prior_integral = s * math.log(2)  # Density 1 in σ is β^(−3/2) / 2 in β.

    def refit(self, factor: TriangularFactor) -> ReferenceFit:
        return ReferenceFit(self.variant, factor, None)


def fit(variant: Reference, data: Data) -> ReferenceFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: Reference, factor: TriangularFactor, data: Data | None = None
) -> ReferenceFit:
    return ReferenceFit(variant, factor, data)
