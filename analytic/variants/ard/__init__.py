"""Automatic relevance determination: one prior precision a weight, at a maximum of the evidence."""

from __future__ import annotations

import numpy as np

from conjugant.analytic.fits.by_evidence import LIMIT, EvidenceFit, has_flat_intercept
from conjugant.analytic.fits.conjugate import ConjugatePosterior
from conjugant.analytic.fits.defaults import with_flat_intercept
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.fits.ridge import column_scales, distinct_spectrum
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import solve
from conjugant.analytic.notation import LIKELIHOOD, NORMAL, NORMAL_PREDICTIVE, Formulas
from conjugant.analytic.variants.ard.search import Problem, maximise_evidence
from conjugant.core.data import Data
from conjugant.core.settings import ARD, Gaussian

FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", rf"w \sim {NORMAL}(0,\ A^{{-1}}), \quad A_{{jj}} = \alpha_j"),
    ("Evidence", rf"t \sim {NORMAL}(0,\ C), \quad C = \beta^{{-1}} I + \Phi A^{{-1}} \Phi^\top"),
    ("", r"\alpha_j = s_j^2 / (q_j^2 - s_j) \text{ if } q_j^2 > s_j \text{, else } \infty"),
    ("", r"s_j = \phi_j^\top C_{-j}^{-1} \phi_j, \quad q_j = \phi_j^\top C_{-j}^{-1} t"),
    ("Posterior", rf"w \mid t \sim {NORMAL}(m,\ S)"),
    ("", r"S^{-1} = A + \beta \Phi^\top \Phi, \quad m = \beta S \Phi^\top t"),
    NORMAL_PREDICTIVE,
)


class ARDFit(EvidenceFit):
    """The fit with a precision for each weight.

    Attributes:
        prior_precision: (weights,), in the data's units. A pruned weight has a finite stand-in for
            infinity, and a flat intercept has zero.
        relevant: (weights,), false for the pruned weights.
    """

    variant: ARD

    def __init__(self, variant: ARD, factor: TriangularFactor, data: Data | None) -> None:
        self.asked, flat = variant, has_flat_intercept(variant, factor)
        squares = column_scales(factor) ** 2 * factor.rows
        squares = with_flat_intercept(squares, flat, factor, "prior_precision")
        held = squares > 0
        spectrum = distinct_spectrum(factor, Prior.of(squares, 0.0, factor.weights))
        seen = spectrum.penalised & (spectrum.singular_values > 0)
        design = (spectrum.singular_values[:, None] * spectrum.inverse_basis)[seen][:, held]
        design /= np.sqrt(squares[held])
        best = maximise_evidence(Problem.of(design, spectrum.projections[seen], spectrum))
        ratios, beta = np.zeros(factor.weights), best.noise_precision
        ratios[held] = best.ratios  # α / β, for columns of unit length
        self.relevant = ratios < np.inf
        # Without a flat intercept, a column's level counts too.
        whole = squares if flat else np.maximum(squares, np.square(factor.design).sum(axis=0))
        ratios = np.where(self.relevant, ratios * squares, LIMIT * whole)
        ridge = solve(factor, Prior.of(ratios, 0.0, factor.weights), data)
        V = ridge.root  # V⁻¹ = A / β + ΦᵀΦ, so S = V / β
        m = ridge.mean[:, 0]  # m = βSΦᵀt
        posterior = ConjugatePosterior(m, V, beta)
        super().__init__(ARD(flat_intercept=flat), factor, data, ridge, posterior)
        self.prior_precision, self.noise_precision = ratios * beta, beta
        exact = self.leaves_only_rounding(spectrum)
        self.boundary = "no noise" if exact or best.at_least_noise else None

    @property
    def model_settings(self) -> Gaussian:
        return Gaussian(
            prior_precision=self.prior_precision,
            noise_precision=self.noise_precision,
            flat_intercept=self.variant.flat_intercept,
        )

    def _summary(self) -> list[str]:
        kept = f"{self.relevant.sum():,} of {self.columns:,} weights are relevant"
        return [*super()._summary(), kept]


def fit(variant: ARD, data: Data) -> ARDFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(variant: ARD, factor: TriangularFactor, data: Data | None = None) -> ARDFit:
    return ARDFit(variant, factor, data)
