"""Flat weights and known noise: the posterior is normal, about the least squares solution."""

from __future__ import annotations

from typing import Any

from conjugant.analytic.fit import counted
from conjugant.analytic.fits.conjugate import ConjugateFit, ConjugatePosterior
from conjugant.analytic.fits.defaults import DataScales
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import ImproperError, solve
from conjugant.analytic.notation import LIKELIHOOD, NORMAL, NORMAL_PREDICTIVE, Formulas
from conjugant.core.data import Data
from conjugant.core.settings import Flat

FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", r"p(w) = 1"),
    ("Posterior", rf"w \mid t \sim {NORMAL}(m,\ S)"),
    ("", r"S^{-1} = \beta \Phi^\top \Phi, \quad m = \beta S \Phi^\top t"),
    NORMAL_PREDICTIVE,
)


class FlatFit(ConjugateFit):
    """The fit under flat weights, at the variant's noise precision."""

    def __init__(self, variant: Any, factor: TriangularFactor, data: Data | None) -> None:
        beta = self.noise_precision = variant.noise_precision
        least_squares = solve(factor, None, data)
        V = least_squares.root  # V⁻¹ = ΦᵀΦ, so S = V / β
        m = least_squares.mean[:, 0]  # m = VΦᵀt
        super().__init__(variant, factor, data, least_squares, ConjugatePosterior(m, V, beta))

    def refit(self, factor: TriangularFactor) -> FlatFit:
        return FlatFit(self.variant, factor, None)


def fit(variant: Flat, data: Data) -> FlatFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(variant: Flat, factor: TriangularFactor, data: Data | None = None) -> FlatFit:
    if variant.noise_precision is None and factor.rows <= factor.weights:
        raise ImproperError(
            f"Estimating the noise with {counted(factor.weights, 'flat weight')} needs at least "
            f"{factor.weights + 1} rows, not {factor.rows}: add rows or give noise_precision."
        )
    precision = variant.noise_precision or DataScales(factor).noise_precision
    return FlatFit(Flat(noise_precision=precision), factor, data)
