"""An isotropic Gaussian prior, with both precisions at the global maximum of the evidence."""

from __future__ import annotations

import numpy as np

from conjugant.analytic.fits.by_evidence import LIMIT, EvidenceFit, has_flat_intercept
from conjugant.analytic.fits.conjugate import ConjugatePosterior
from conjugant.analytic.fits.defaults import with_flat_intercept
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.fits.ridge import column_scales, distinct_spectrum, profile_evidence
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import solve
from conjugant.analytic.linalg.spectrum import Spectrum
from conjugant.analytic.notation import LIKELIHOOD, NORMAL, NORMAL_PREDICTIVE, Formulas
from conjugant.analytic.quadrature import peaks
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import EmpiricalBayes, Gaussian

FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", rf"w \mid \alpha \sim {NORMAL}(0,\ \alpha^{{-1}} I)"),
    ("Evidence", rf"t \sim {NORMAL}(0,\ \beta^{{-1}} I + \alpha^{{-1}} \Phi \Phi^\top)"),
    ("", r"A = \alpha I \text{ and } \beta \text{ are held where it is greatest}"),
    ("Posterior", rf"w \mid t \sim {NORMAL}(m,\ S)"),
    ("", r"S^{-1} = \alpha I + \beta \Phi^\top \Phi, \quad m = \beta S \Phi^\top t"),
    NORMAL_PREDICTIVE,
)


class EmpiricalBayesFit(EvidenceFit):
    """The fit with one precision for all the weights.

    Attributes:
        prior_precision: of each penalised weight, standardised if the variant says so.
        effective_parameters: the trace of the hat matrix; a flat intercept counts as one.
    """

    variant: EmpiricalBayes

    def __init__(
        self, variant: EmpiricalBayes, factor: TriangularFactor, data: Data | None
    ) -> None:
        self.asked, flat = variant, has_flat_intercept(variant, factor)
        variant = EmpiricalBayes(flat_intercept=flat, standardise=variant.standardise is not False)
        pattern = column_scales(factor) ** 2 if variant.standardise else np.ones(factor.weights)
        self._pattern = with_flat_intercept(pattern, flat, factor, "prior_precision")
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
        if self.leaves_only_rounding(spectrum):
            self.boundary = "no noise"
        self.effective_parameters = gamma + flat

    @property
    def model_settings(self) -> Gaussian:
        precision = self.prior_precision * self._pattern
        noise, flat = self.noise_precision, self.variant.flat_intercept
        return Gaussian(prior_precision=precision, noise_precision=noise, flat_intercept=flat)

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
        return np.asarray(LIMIT), "no signal"
    unexplained = spectrum.rss / (spectrum.rss + explained.sum()) if spectrum.rss else 1
    low, high = (
        np.log(eigenvalues.min() * unexplained / LIMIT),
        np.log(eigenvalues.max() * LIMIT),
    )
    ratios = np.exp([high, low, *peaks(slope, low, high)])
    heights = profile_evidence(spectrum, ratios)
    # Rounding must not decide between a limit and a plateau beside it.
    best = int(np.argmax(heights >= heights.max() - 1e-13 * (1 + np.abs(heights).max())))
    return np.asarray(ratios[best]), {0: "no signal", 1: "no noise"}.get(best)
