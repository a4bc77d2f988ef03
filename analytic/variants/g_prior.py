"""Zellner's prior: least squares, with the slopes shrunk by g / (1 + g)."""

from __future__ import annotations

from typing import Any

import numpy as np

from conjugant.analytic.distributions.univariate import Gamma
from conjugant.analytic.fits.conjugate import (
    ConjugateFit,
    ConjugatePosterior,
    require_rows,
    rounding_squares,
)
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import Solution, solve
from conjugant.analytic.linalg.triangles import Root, log_determinant, stack
from conjugant.analytic.notation import GAMMA, LIKELIHOOD, NORMAL, STUDENT_PREDICTIVE, Formulas
from conjugant.core.data import Data
from conjugant.core.settings import GPrior

FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", rf"w \mid \beta \sim {NORMAL}(0,\ (\beta A)^{{-1}}), \quad p(\beta) = 1 / \beta"),
    ("", r"A = \Phi_c^\top \Phi_c / g"),
    ("", r"\Phi_c = \Phi \text{, centred if it has an intercept}"),
    ("Posterior", rf"w \mid \beta, t \sim {NORMAL}(m,\ V / \beta)"),
    ("", rf"\beta \mid t \sim {GAMMA}(a,\ b)"),
    ("", r"V^{-1} = A + \Phi^\top \Phi, \quad m = V \Phi^\top t"),
    ("", r"a = (N - r) / 2, \quad b = (\Vert t - \Phi m \Vert^2 + m^\top A m) / 2"),
    ("", r"r = 1 \text{ with an intercept, else } 0"),
    STUDENT_PREDICTIVE,
)


class GPriorFit(ConjugateFit):
    """The fit under the g-prior of these rows, or under a given `prior` for leave-one-out."""

    def __init__(
        self, variant: Any, factor: TriangularFactor, data: Data | None, prior: Prior | None = None
    ) -> None:
        shrunk = solve(factor, prior) if prior else _shrink(variant.g, factor, data)
        N, r = factor.rows, shrunk.prior.flat_count
        require_rows(variant, factor, r + 1)
        V, m, Q = shrunk.root, shrunk.mean[:, 0], shrunk.squares
        rounding = rounding_squares(factor, m, data)
        a = (N - r) / 2
        b = max(Q, rounding) / 2
        super().__init__(variant, factor, data, shrunk, ConjugatePosterior(m, V, Gamma(a, b)))
        self.exact_fit = rounding > Q

    @property
    def evidence_comparable(self) -> bool:
        return False

    def refit(self, factor: TriangularFactor) -> GPriorFit:
        return GPriorFit(self.variant, factor, None)

    def refit_same_prior(self, factor: TriangularFactor) -> GPriorFit:
        return GPriorFit(self.variant, factor, None, self.prior)


def _shrink(g: float, factor: TriangularFactor, data: Data | None) -> Solution:
    """V, m and Q from least squares, since A is proportional to the slopes' own precision."""
    least_squares = solve(factor, None, data)
    # Below the intercept's row, the triangle is the factor of the centred predictors.
    slopes = slice(int(factor.intercept is not None), factor.weights)
    flat = np.eye(factor.weights)[:, factor.order][:, : slopes.start]
    volume = log_determinant(factor.triangle[slopes, slopes])
    A = Prior(factor.design[slopes], np.zeros((factor.weights, 1)), flat, volume).scaled(1 / g)
    triangle = least_squares.root.triangle.copy(order="F")
    triangle[slopes] *= np.sqrt(1 + 1 / g)  # For the slopes, V⁻¹ = (1 + 1/g) ΦᵀΦ.
    m = least_squares.mean * (g / (1 + g))
    if factor.intercept is not None:  # It shrinks towards the targets' mean.
        m[factor.intercept] += factor.targets[0] / triangle[0, 0] / (1 + g)
    # Q = the residual sum of squares + the explained sum of squares / (1 + g)
    residual = stack(least_squares.residual, factor.targets[slopes] / np.sqrt(1 + g))
    return Solution(A, Root(triangle, least_squares.root.order), m, residual)


def fit(variant: GPrior, data: Data) -> GPriorFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(variant: GPrior, factor: TriangularFactor, data: Data | None = None) -> GPriorFit:
    return GPriorFit(GPrior(g=variant.g or float(factor.rows)), factor, data)
