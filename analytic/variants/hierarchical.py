"""Gamma priors on both precisions.

Given their ratio α / β = exp(u), the model is Normal-Gamma, so only one integral is numerical.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from conjugant.analytic.distributions.mixtures import Mixture
from conjugant.analytic.distributions.univariate import LOG_TWO_PI, Batch, Gamma, doubles
from conjugant.analytic.fits.conjugate import gamma_integral, student_loo
from conjugant.analytic.fits.defaults import DataScales, is_flat, noise_prior, with_flat_intercept
from conjugant.analytic.fits.integrated import IntegratedFit
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.fits.ridge import column_scales
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.notation import GAMMA, LIKELIHOOD, MIXTURE_PREDICTIVE, NORMAL, Formulas
from conjugant.analytic.quadrature import Grid, peaks
from conjugant.core.arrays import Array, Points
from conjugant.core.data import Data
from conjugant.core.errors import NoClosedFormError
from conjugant.core.settings import Hierarchical
from conjugant.core.validation import as_vector

FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", rf"w \mid \alpha \sim {NORMAL}(0,\ (\alpha D)^{{-1}})"),
    ("", r"D = \text{the squared column scales, on a diagonal}"),
    ("", rf"\alpha \sim {GAMMA}(c_0,\ d_0)"),
    ("", rf"\beta \sim {GAMMA}(a_0,\ b_0)"),
    ("Posterior", rf"w \mid \alpha, \beta, t \sim {NORMAL}(m,\ S)"),
    ("", r"S^{-1} = \alpha D + \beta \Phi^\top \Phi, \quad m = \beta S \Phi^\top t"),
    ("", r"p(\alpha, \beta \mid t) \propto p(\alpha)\, p(\beta)\, p(t \mid \alpha, \beta)"),
    ("", rf"t \mid \alpha, \beta \sim {NORMAL}(0,\ I / \beta + \Phi (\alpha D)^{{-1}} \Phi^\top)"),
    MIXTURE_PREDICTIVE,
)


class HierarchicalFit(IntegratedFit):
    """Normal-Gamma posteriors, with β | u, t ~ Gamma(a, b), mixed over p(u | t)."""

    variant: Any
    variables = ("w", "noise_precision", "prior_precision")

    @property
    def dof(self) -> float:
        a0, c0, N = self.variant.shape, self.variant.hyper_shape, self.spectrum.rows
        a = a0 + c0 + N / 2
        return float(2 * a)

    def refit(self, factor: TriangularFactor) -> HierarchicalFit:
        """The fit of other rows, which may show another column to be the flat intercept."""
        return from_factor(self.variant, factor)

    def _rate(self, ratio: Array) -> Array:
        """b, given the ratio α / β."""
        b0, d0, Q = self.variant.rate, self.variant.hyper_rate, self.spectrum.squares(ratio)
        return doubles(b0 + d0 * ratio + Q / 2)

    def _noise(self, ratio: Array) -> Gamma:
        return Gamma(self.dof / 2, self._rate(ratio))

    def log_density(self, u: Array) -> Array:
        a0, b0 = self.variant.shape, self.variant.rate
        c0, d0 = self.variant.hyper_shape, self.variant.hyper_rate
        N, ratio = self.spectrum.rows, np.exp(u)
        a, b = self.dof / 2, self._rate(ratio)
        priors = gamma_integral(a0, b0) + gamma_integral(c0, d0)
        constant = special.gammaln(a) - priors - N * LOG_TWO_PI / 2
        # p(t, u) ∝ (α / β)^c₀ b^(−a) |AV|^(1/2)
        return doubles(constant + c0 * u - a * np.log(b) + self.spectrum.log_occam_factor(ratio))

    def _peaks(self, rise: float, fall: float, *, integrated: bool) -> Array:
        """Maxima of rise * u - (rise + fall) * ln(rate), plus the Occam factor if asked."""
        spectrum, hyper_rate, power = self.spectrum, self.variant.hyper_rate, rise + fall

        def slope(u: Array) -> Array:
            ratio = np.exp(u)
            growth = (hyper_rate * ratio + spectrum.squares_slope(ratio) / 2) / self._rate(ratio)
            return doubles(
                rise - power * growth + integrated * spectrum.effective_parameters(ratio) / 2
            )

        eigenvalues, explained = spectrum.seen
        least = self.variant.rate + spectrum.rss / 2
        low = rise / power * least / (hyper_rate + (explained / eigenvalues).sum() / 2)
        spare = fall - integrated * len(eigenvalues) / 2
        high = power / spare * (least + explained.sum() / 2) / hyper_rate
        return peaks(slope, np.log(low) - 1, np.log(high) + 1)

    def find_peaks(self) -> Array:
        fall = self.variant.shape + self.spectrum.rows / 2
        return self._peaks(self.variant.hyper_shape, fall, integrated=True)

    @property
    def mode(self) -> dict[str, Array]:
        rise = self.variant.hyper_shape + self.prior.rank / 2 - 1
        fall = self.variant.shape + self.rows / 2 - 1
        if min(rise, fall) <= 0:
            raise NoClosedFormError("The joint density is greatest at a precision of zero.")
        u = self._peaks(rise, fall, integrated=False)
        heights = rise * u - (rise + fall) * np.log(self._rate(np.exp(u)))
        ratio = doubles(np.exp(u[heights.argmax()]))
        noise = doubles((rise + fall) / self._rate(ratio))
        weights = self.centre_at(ratio)
        return {"w": weights, "noise_precision": noise, "prior_precision": doubles(ratio * noise)}

    def noise_scale(self, u: Array) -> Array:
        return self._noise(np.exp(u)).mean() ** -0.5

    def node_loo(self, residuals: Array, one_minus_h: Array) -> Array:
        return student_loo(
            residuals, one_minus_h, self.dof / 2, self._rate(np.exp(self.grid.nodes))
        )

    def precisions_of(self, points: Points) -> tuple[Array, Array]:
        noise = doubles(points["noise_precision"])
        return points["prior_precision"] / noise, noise

    def precision_logpdf(self, ratio: Array, noise: Array) -> Array:
        of_ratio = self.log_density(np.log(ratio)) - self.grid.log_total
        return of_ratio + self._noise(ratio).logpdf(noise) - np.log(ratio * noise)

    def precision_scores(self, ratio: Array, noise: Array) -> list[Array]:
        return [self._noise(ratio).score(noise), self.log_ratio.score(np.log(ratio))]

    def precision_draws(self, u: Array, rng: np.random.Generator) -> dict[str, Array]:
        noise = self._noise(np.exp(u)).draw(rng, u.shape)
        return {"noise_precision": noise, "prior_precision": np.exp(u) * noise}

    def precision_marginal(self, name: str) -> Batch:
        ratio = np.exp(self._fine_grid.nodes)
        rate = self._rate(ratio) / (ratio if name == "prior_precision" else 1)
        return Mixture(self._fine_grid.weights, Gamma(self.dof / 2, rate))

    @cached_property
    def _fine_grid(self) -> Grid:
        """A grid finer than sqrt(2 / dof), which is the sd of a precision's log given u."""
        return self.grid_of(min(self.step, 0.6 * (2 / self.dof) ** 0.5))


def fit(variant: Hierarchical, data: Data) -> HierarchicalFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: Hierarchical, factor: TriangularFactor, data: Data | None = None
) -> HierarchicalFit:
    scales = DataScales.given(variant, factor)
    # A given hyper_rate is in the weights' own units, intercept included.
    flat = is_flat(variant.flat_intercept, variant.hyper_rate, factor)
    scale = variant.column_scale
    if scale is None and variant.hyper_rate:
        scale = 1.0
    elif scale is None:
        scale = with_flat_intercept(column_scales(factor), flat, factor, "column_scale")
    each = as_vector(scale, factor.weights, "column_scale")
    each = with_flat_intercept(each, flat, factor, "column_scale")
    shape = variant.hyper_shape or 1.0
    rate = variant.hyper_rate or shape * float(scales.weight_sd(scales.ridge(each))[0]) ** 2
    filled = noise_prior(variant, scales, variant.hyper_rate)
    filled |= {"hyper_shape": shape, "hyper_rate": rate, "column_scale": scale}
    variant = replace(variant, flat_intercept=flat, **filled)
    return HierarchicalFit(variant, factor, data, Prior.of(each**2, 0.0, factor.weights))
