"""An isotropic Gaussian prior, with both precisions at the global maximum of the evidence."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from conjugant.analytic.fits.conjugate import ConjugateFit, ConjugatePosterior
from conjugant.analytic.fits.defaults import rounding_length, with_flat_intercept
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import ImproperError, solve
from conjugant.analytic.linalg.spectrum import Spectrum
from conjugant.analytic.linalg.triangles import RANK_TOLERANCE, lengths
from conjugant.analytic.notation import LIKELIHOOD, NORMAL, NORMAL_PREDICTIVE, Formulas
from conjugant.analytic.quadrature import peaks
from conjugant.analytic.variants.gaussian import GaussianFit
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import EmpiricalBayes, Gaussian

_LIMIT = 1e12
"""A ratio this far beyond every eigenvalue of ΦᵀΦ gives its limit's fit to twelve digits."""
FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", rf"w \mid \alpha \sim {NORMAL}(0,\ \alpha^{{-1}} I)"),
    ("Evidence", rf"t \sim {NORMAL}(0,\ \beta^{{-1}} I + \alpha^{{-1}} \Phi \Phi^\top)"),
    ("", r"A = \alpha I \text{ and } \beta \text{ are held where it is greatest}"),
    ("Posterior", rf"w \mid t \sim {NORMAL}(m,\ S)"),
    ("", r"S^{-1} = \alpha I + \beta \Phi^\top \Phi, \quad m = \beta S \Phi^\top t"),
    NORMAL_PREDICTIVE,
)


class EmpiricalBayesFit(ConjugateFit):
    """The Gaussian fit at the best precisions, which `update` and `merge` choose afresh.

    Attributes:
        prior_precision: of each penalised weight, standardised if the variant says so.
        effective_parameters: the trace of the hat matrix; a flat intercept counts as one.
        boundary: "no signal" or "no noise" if the evidence is greatest in that limit. The fit is
            then the limit's, and that precision is a finite stand-in for infinity.
    """

    variant: EmpiricalBayes

    def __init__(
        self, variant: EmpiricalBayes, factor: TriangularFactor, data: Data | None
    ) -> None:
        pattern = _variances(factor) if variant.standardise else np.ones(factor.weights)
        self._pattern = with_flat_intercept(
            pattern, variant.flat_intercept, factor, "prior_precision"
        )
        prior = Prior.of(self._pattern, 0.0, factor.weights)
        spectrum = Spectrum.of(factor, prior)
        if spectrum.rows < 2:
            raise ImproperError(
                f"Empirical Bayes needs at least {2 + variant.flat_intercept} rows to tell signal "
                f"from noise, not {factor.rows}."
            )
        if not len(spectrum.seen[0]):
            raise InputError("Empirical Bayes needs a penalised column that carries information.")
        if spectrum.rows > len(spectrum.seen[0]) or not spectrum.seen[1].any():
            rss = max(spectrum.rss, rounding_length(factor.targets[:, 0]) ** 2)
            spectrum = replace(spectrum, rss=rss)
        ratio, self.boundary = _best_ratio(spectrum)
        beta = spectrum.rows / float(spectrum.squares(ratio))  # β = N / Q
        alpha = float(ratio) * beta
        gamma = float(spectrum.effective_parameters(ratio))  # Σ d² / (d² + α / β)
        ridge = solve(factor, prior.scaled(float(ratio)), data)
        V = ridge.root  # V⁻¹ = (α / β) I + ΦᵀΦ, so S = V / β
        m = ridge.mean[:, 0]  # m = βSΦᵀt
        super().__init__(variant, factor, data, ridge, ConjugatePosterior(m, V, beta))
        self.prior_precision, self.noise_precision = alpha, beta
        self.effective_parameters = gamma + variant.flat_intercept

    @property
    def model_settings(self) -> Gaussian:
        precision = self.prior_precision * self._pattern
        return Gaussian(prior_precision=precision, noise_precision=self.noise_precision)

    def refit(self, factor: TriangularFactor) -> EmpiricalBayesFit:
        return EmpiricalBayesFit(self.variant, factor, None)

    def refit_same_prior(self, factor: TriangularFactor) -> GaussianFit:
        return GaussianFit(self.model_settings, factor, None, self.prior)

    def __repr__(self) -> str:
        limit = f"; the evidence is greatest with {self.boundary}" if self.boundary else ""
        return f"{super().__repr__()}\n{self.effective_parameters:.4g} effective parameters{limit}"


def fit(variant: EmpiricalBayes, data: Data) -> EmpiricalBayesFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: EmpiricalBayes, factor: TriangularFactor, data: Data | None = None
) -> EmpiricalBayesFit:
    return EmpiricalBayesFit(variant, factor, data)


def _best_ratio(spectrum: Spectrum) -> tuple[Array, str | None]:
    """The ratio α / β of greatest evidence, and which limit it stands for, if any.

    At the best β for each ratio, ln Z = ln |AV| / 2 − (N / 2) ln Q + constant.
    """

    def slope(u: Array) -> Array:
        ratio = np.exp(u)
        growth = spectrum.squares_slope(ratio) / spectrum.squares(ratio)
        return spectrum.effective_parameters(ratio) - spectrum.rows * growth

    eigenvalues, explained = spectrum.seen
    unexplained = spectrum.rss / (spectrum.rss + explained.sum()) if spectrum.rss else 1
    low, high = (
        np.log(eigenvalues.min() * unexplained / _LIMIT),
        np.log(eigenvalues.max() * _LIMIT),
    )
    ratios = np.exp([high, low, *peaks(slope, low, high)])
    heights = spectrum.log_occam_factor(ratios) - spectrum.rows / 2 * np.log(
        spectrum.squares(ratios)
    )
    # Rounding must not decide between a limit and a plateau beside it.
    best = int(np.argmax(heights >= heights.max() - 1e-13 * (1 + np.abs(heights).max())))
    return np.asarray(ratios[best]), {0: "no signal", 1: "no noise"}.get(best)


def _variances(factor: TriangularFactor) -> Array:
    """Each column's mean square: about its mean if there is an intercept, unless it is constant."""
    whole = lengths(factor.design)
    centred = lengths(factor.design[int(factor.intercept is not None) :])
    sizes = np.where(centred > RANK_TOLERANCE * whole, centred, whole)
    return np.where(sizes > 0, sizes**2 / max(factor.rows, 1), 1.0)
