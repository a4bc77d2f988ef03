"""Independent Gaussian and Gamma priors: one integral over the noise precision β = exp(−u)."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from conjugant.analytic.distributions.univariate import LOG_TWO_PI, Batch, Gamma, Normal, doubles
from conjugant.analytic.fits.defaults import DataScales, noise_prior, with_prior
from conjugant.analytic.fits.integrated import IntegratedFit
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.notation import GAMMA, LIKELIHOOD, MIXTURE_PREDICTIVE, NORMAL, Formulas
from conjugant.analytic.quadrature import Exponentiated, Tabulated, peaks
from conjugant.core.arrays import Array, Points
from conjugant.core.data import Data
from conjugant.core.errors import NoClosedFormError
from conjugant.core.settings import SemiConjugate

FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", rf"w \sim {NORMAL}(m_0,\ A^{{-1}})"),
    ("", rf"\beta \sim {GAMMA}(a_0,\ b_0)"),
    ("Posterior", rf"w \mid \beta, t \sim {NORMAL}(m,\ S)"),
    ("", r"S^{-1} = A + \beta \Phi^\top \Phi"),
    ("", r"m = S (A m_0 + \beta \Phi^\top t)"),
    ("", r"p(\beta \mid t) \propto p(\beta)\, p(t \mid \beta) \text{, by quadrature}"),
    ("", rf"t \mid \beta \sim {NORMAL}(\Phi m_0,\ \beta^{{-1}} I + \Phi A^{{-1}} \Phi^\top)"),
    MIXTURE_PREDICTIVE,
)


class SemiConjugateFit(IntegratedFit):
    """The Gaussian variant's posterior given β, mixed over p(β | t). The ratio is 1 / β."""

    variant: Any
    variables = ("w", "noise_precision")

    def log_density(self, u: Array) -> Array:
        a0, b0, N, ratio = self.variant.shape, self.variant.rate, self.spectrum.rows, np.exp(u)
        Q, log_occam_factor = self.spectrum.squares(ratio), self.spectrum.log_occam_factor(ratio)
        # p(t | β) = (β / 2π)^(N/2) |AS|^(1/2) exp(−βQ/2)
        log_likelihood = log_occam_factor - (N * (u + LOG_TWO_PI) + Q / ratio) / 2
        log_prior = Gamma(a0, b0).logpdf(1 / ratio) - u  # With the Jacobian of β = exp(−u).
        return log_likelihood + log_prior

    def _peaks(self, power: float, *, integrated: bool) -> Array:
        """Maxima of -power * u - (rate + squares / 2) / ratio, plus the Occam factor if asked."""
        spectrum, rate = self.spectrum, self.variant.rate

        def slope(u: Array) -> Array:
            ratio = np.exp(u)
            misfit = rate + (spectrum.squares(ratio) - spectrum.squares_slope(ratio)) / 2
            return doubles(
                misfit / ratio - power + integrated * spectrum.effective_parameters(ratio) / 2
            )

        eigenvalues, explained = spectrum.seen
        least = rate + spectrum.rss / 2
        most = (least + explained.sum() / 2) / (power - integrated * len(eigenvalues) / 2)
        return peaks(slope, np.log(least / power) - 1, np.log(most) + 1)

    def find_peaks(self) -> Array:
        return self._peaks(self.variant.shape + self.spectrum.rows / 2, integrated=True)

    @property
    def mode(self) -> dict[str, Array]:
        power = self.variant.shape + self.rows / 2 - 1
        if power <= 0:
            raise NoClosedFormError("The joint density is greatest at a noise precision of zero.")
        ratios = np.exp(self._peaks(power, integrated=False))
        misfit = (self.variant.rate + self.spectrum.squares(ratios) / 2) / ratios
        ratio = doubles(ratios[np.argmin(misfit + power * np.log(ratios))])
        return {"w": self.centre_at(ratio), "noise_precision": doubles(1 / ratio)}

    def noise_scale(self, u: Array) -> Array:
        return np.exp(u / 2)

    def node_loo(self, residuals: Array, one_minus_h: Array) -> Array:
        return Normal(
            residuals / one_minus_h, np.sqrt(np.exp(self.grid.nodes) / one_minus_h)
        ).logpdf(0)

    def precisions_of(self, points: Points) -> tuple[Array, Array]:
        noise = doubles(points["noise_precision"])
        return 1 / noise, noise

    def precision_logpdf(self, ratio: Array, noise: Array) -> Array:
        return self.log_density(np.log(ratio)) + np.log(ratio) - self.grid.log_total

    def precision_scores(self, ratio: Array, noise: Array) -> list[Array]:
        return [self._noise.score(noise)]

    def precision_draws(self, u: Array, rng: np.random.Generator) -> dict[str, Array]:
        return {"noise_precision": np.exp(-u)}

    def precision_marginal(self, name: str) -> Batch:
        return self._noise

    @cached_property
    def _noise(self) -> Exponentiated:
        return Exponentiated(Tabulated(self._mirrored_density, -self.log_ratio.edges[::-1]))

    def _mirrored_density(self, log_noise: Array) -> Array:
        return self.log_density(-log_noise)


def fit(variant: SemiConjugate, data: Data) -> SemiConjugateFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: SemiConjugate, factor: TriangularFactor, data: Data | None = None
) -> SemiConjugateFit:
    scales = DataScales.given(variant, factor, variant.prior_mean)
    noise = noise_prior(variant, scales, variant.prior_precision)
    variant = replace(with_prior(variant, scales, relative=False), **noise)
    prior = Prior.of(variant.prior_precision, variant.prior_mean, factor.weights)
    return SemiConjugateFit(variant, factor, data, prior)
