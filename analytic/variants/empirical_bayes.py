"""An isotropic Gaussian prior, with both precisions at the global maximum of the evidence."""

from __future__ import annotations

import numpy as np

from conjugant.analytic.fits.conjugate import ConjugateFit, ConjugatePosterior, rounding_squares
from conjugant.analytic.fits.defaults import is_flat, with_flat_intercept
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.fits.ridge import column_scales, distinct_spectrum, profile_evidence
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import ImproperError, solve
from conjugant.analytic.linalg.spectrum import Spectrum
from conjugant.analytic.notation import LIKELIHOOD, NORMAL, NORMAL_PREDICTIVE, Formulas
from conjugant.analytic.quadrature import peaks
from conjugant.analytic.variants.gaussian import GaussianFit
from conjugant.core.arrays import Array
from conjugant.core.data import Data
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
        self._asked = variant
        flat, standardise = is_flat(variant.flat_intercept, None, factor), variant.standardise
        variant = EmpiricalBayes(flat_intercept=flat, standardise=standardise is not False)
        pattern = column_scales(factor) ** 2 if variant.standardise else np.ones(factor.weights)
        self._pattern = with_flat_intercept(pattern, flat, factor, "prior_precision")
        if factor.rows < 2 + flat:
            raise ImproperError(
                f"Empirical Bayes needs at least {2 + flat} rows to tell signal from noise, "
                f"not {factor.rows}."
            )
        prior = Prior.of(self._pattern, 0.0, factor.weights)
        spectrum = distinct_spectrum(factor, prior)
        ratio, self.boundary = _best_ratio(spectrum)
        beta = spectrum.rows / float(spectrum.squares(ratio))  # β = N / Q
        alpha = float(ratio) * beta
        gamma = float(spectrum.effective_parameters(ratio))  # Σ d² / (d² + α / β)
        ridge = solve(factor, prior.scaled(float(ratio)), data)
        V = ridge.root  # V⁻¹ = (α / β) I + ΦᵀΦ, so S = V / β
        m = ridge.mean[:, 0]  # m = βSΦᵀt
        super().__init__(variant, factor, data, ridge, ConjugatePosterior(m, V, beta))
        self.prior_precision, self.noise_precision = alpha, beta
        # The SVD adds rounding of its own to the factor's.
        if 0 < spectrum.rss <= 256 * rounding_squares(factor, m, None):
            self.boundary = "no noise"
        self.effective_parameters = gamma + flat

    @property
    def model_settings(self) -> Gaussian:
        precision = self.prior_precision * self._pattern
        noise, flat = self.noise_precision, self.variant.flat_intercept
        return Gaussian(prior_precision=precision, noise_precision=noise, flat_intercept=flat)

    def refit(self, factor: TriangularFactor) -> EmpiricalBayesFit:
        return EmpiricalBayesFit(self._asked, factor, None)

    def refit_same_prior(self, factor: TriangularFactor) -> GaussianFit:
        return GaussianFit(self.model_settings, factor, None, self.prior)

    @property
    def notes(self) -> list[str]:
        limit = f"The evidence is greatest at a boundary, with {self.boundary}: this is that limit."
        return [*super().notes, *[limit] * bool(self.boundary)]

    def _summary(self) -> list[str]:
        return [*super()._summary(), f"{self.effective_parameters:.4g} effective parameters"]


def fit(variant: EmpiricalBayes, data: Data) -> EmpiricalBayesFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: EmpiricalBayes, factor: TriangularFactor, data: Data | None = None
) -> EmpiricalBayesFit:
    return EmpiricalBayesFit(variant, factor, data)


def _best_ratio(spectrum: Spectrum) -> tuple[Array, str | None]:
    """The ratio α / β of greatest evidence, and which limit it stands for, if any."""

    def slope(u: Array) -> Array:
        ratio = np.exp(u)
        growth = spectrum.squares_slope(ratio) / spectrum.squares(ratio)
        return spectrum.effective_parameters(ratio) - spectrum.rows * growth

    eigenvalues, explained = spectrum.seen
    if not len(eigenvalues):
        return np.asarray(_LIMIT), "no signal"
    unexplained = spectrum.rss / (spectrum.rss + explained.sum()) if spectrum.rss else 1
    low, high = (
        np.log(eigenvalues.min() * unexplained / _LIMIT),
        np.log(eigenvalues.max() * _LIMIT),
    )
    ratios = np.exp([high, low, *peaks(slope, low, high)])
    heights = profile_evidence(spectrum, ratios)
    # Rounding must not decide between a limit and a plateau beside it.
    best = int(np.argmax(heights >= heights.max() - 1e-13 * (1 + np.abs(heights).max())))
    return np.asarray(ratios[best]), {0: "no signal", 1: "no noise"}.get(best)
