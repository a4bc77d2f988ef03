"""One group sd τ under a flat prior, integrated out. An unknown noise is flat in ln σ.

Given u = ln(σ² / τ²) the model is conjugate, so only one integral is numerical.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugant.analytic.distributions.mixtures import Mixture
from conjugant.analytic.distributions.univariate import (
    LOG_TWO_PI,
    TINY,
    Batch,
    Gamma,
    Normal,
    doubles,
)
from conjugant.analytic.fits.conjugate import gamma_integral, rounding_squares, student_loo
from conjugant.analytic.fits.integrated import IntegratedFit
from conjugant.analytic.fits.integrated_predictive import JointMixture, NodeMoments
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import ImproperError
from conjugant.analytic.quadrature import Exponentiated, Tabulated, peaks
from conjugant.analytic.variants.mixed.blocks import dense
from conjugant.analytic.variants.mixed.grouped import GroupedFit
from conjugant.core.arrays import Array, Points
from conjugant.core.data import Data
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.limits import INTEGRATED_GROUPS
from conjugant.core.settings import Mixed


@dataclass(frozen=True, eq=False)
class InverseRoot(Batch):
    """The distribution of an sd, from that of its precision and its own first two moments."""

    precision: Batch
    first: float
    second: float

    def mean(self) -> Array:
        return doubles(self.first)

    def var(self) -> Array:
        return doubles(self.second - self.first**2 if self.second < np.inf else np.inf)

    def _at(self, x: ArrayLike) -> Array:
        return np.maximum(np.maximum(doubles(x), 1e-100) ** -2.0, TINY)

    def logpdf(self, x: ArrayLike) -> Array:
        logs = self.precision.logpdf(self._at(x)) + np.log(2) + 1.5 * np.log(self._at(x))
        return np.where(doubles(x) > 0, logs, -np.inf)

    def cdf(self, x: ArrayLike) -> Array:
        return self.precision.sf(self._at(x))

    def sf(self, x: ArrayLike) -> Array:
        return self.precision.cdf(self._at(x))

    def ppf(self, q: ArrayLike) -> Array:
        with np.errstate(divide="ignore"):
            return self.precision.ppf(1 - doubles(q)) ** -0.5

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self.precision.draw(rng, shape) ** -0.5


class OneVariance(IntegratedFit):
    """Conjugate posteriors mixed over p(u | t), on a design with a column for each group."""

    variant: Mixed

    @property
    def variables(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("w", "group_sd", *["noise_precision"] * (self.variant.noise_precision is None))

    @property
    def dof(self) -> float:
        return np.inf if self.variant.noise_precision else self.spectrum.rows - 1

    def _noise(self, ratio: Array) -> Gamma:
        """An unknown β given the ratio. The flat prior on τ costs it one degree of freedom."""
        return Gamma(self.dof / 2, self.spectrum.squares(ratio) / 2)

    def log_density(self, u: Array) -> Array:
        n, beta, Q = (
            self.spectrum.rows,
            self.variant.noise_precision,
            self.spectrum.squares(np.exp(u)),
        )
        # |dτ / du| = exp(−u / 2) / (2 √β)
        if beta:
            in_beta = ((n - 1) * np.log(beta) - beta * Q) / 2
        else:
            in_beta = gamma_integral(self.dof / 2, 1.0) - self.dof / 2 * np.log(Q / 2)
        occam = self.spectrum.log_occam_factor(np.exp(u))
        return doubles(in_beta + occam - (u + n * LOG_TWO_PI) / 2 - np.log(2))

    def find_peaks(self) -> Array:
        spectrum, (eigenvalues, explained) = self.spectrum, self.spectrum.seen
        if len(eigenvalues) < 2:
            raise ImproperError(
                "Under a flat prior on the group sd, the groups must outnumber by two the fixed "
                "effects that are constant within them."
            )
        beta = self.variant.noise_precision
        if not beta and spectrum.rss <= rounding_squares(self.factor, np.zeros(self.columns), None):
            raise ImproperError("The group effects fit the targets exactly, which leaves no noise.")

        def slope(u: Array) -> Array:
            pull = self.noise_scale(u) ** -2 * spectrum.squares_slope(np.exp(u))
            return doubles(spectrum.effective_parameters(np.exp(u)) - 1 - pull)

        # Below, the first term of the slope is over 1.8 and the last under 0.1. Above, it is < 1.
        steepest = (beta or self.dof / spectrum.rss) * (explained / eigenvalues).sum()
        low = 0.1 / max(steepest, 1 / eigenvalues.min())
        return peaks(slope, np.log(low), np.log(eigenvalues.sum()) + 1)

    @property
    def mode(self) -> dict[str, Array]:
        raise NoClosedFormError("The joint density grows without bound as the group sd falls to 0.")

    def noise_scale(self, u: Array) -> Array:
        beta = self.variant.noise_precision
        return (np.full(np.shape(u), beta) if beta else self._noise(np.exp(u)).mean()) ** -0.5

    def node_loo(self, residuals: Array, one_minus_h: Array) -> Array:
        if beta := self.variant.noise_precision:
            return Normal(residuals / one_minus_h, (beta * one_minus_h) ** -0.5).logpdf(0)
        rate = self._noise(np.exp(self.grid.nodes)).rate
        return student_loo(residuals, one_minus_h, self.dof / 2, rate)

    def precisions_of(self, points: Points) -> tuple[Array, Array]:
        sd = np.where(points["group_sd"] > 0, points["group_sd"], np.nan)
        noise = (self.variant.noise_precision or points["noise_precision"]) * np.ones_like(sd)
        return 1 / (noise * sd**2), noise

    def precision_logpdf(self, ratio: Array, noise: Array) -> Array:
        of_sd = (
            self.log_density(np.log(ratio)) - self.grid.log_total + np.log(4 * ratio * noise) / 2
        )
        return of_sd if self.variant.noise_precision else of_sd + self._noise(ratio).logpdf(noise)

    def precision_scores(self, ratio: Array, noise: Array) -> list[Array]:
        unknown = [] if self.variant.noise_precision else [self._noise(ratio).score(noise)]
        return [self.log_ratio.score(np.log(ratio)), *unknown]

    def precision_draws(self, u: Array, rng: np.random.Generator) -> dict[str, Array]:
        if beta := self.variant.noise_precision:
            return {"group_sd": np.exp(-u / 2) / np.sqrt(beta)}
        noise = self._noise(np.exp(u)).draw(rng, u.shape)
        return {"group_sd": np.exp(-u / 2) / np.sqrt(noise), "noise_precision": noise}

    def _log_density_of_precision(self, beta: float, log_precision: Array) -> Array:
        return self.log_density(log_precision - np.log(beta))

    def precision_marginal(self, name: str) -> Batch:
        precision: Batch
        if beta := self.variant.noise_precision:
            grid, factors = self.grid, np.ones(2)
            edges = self.log_ratio.edges + np.log(beta)
            precision = Exponentiated(
                Tabulated(partial(self._log_density_of_precision, beta), edges)
            )
        else:
            # Finer than sqrt(2 / dof), which is the sd of a precision's log given u.
            grid = self.grid_of(min(self.step, 0.6 * (2 / self.dof) ** 0.5))
            noise, a = self._noise(np.exp(grid.nodes)), self.dof / 2
            if name == "noise_precision":
                return Mixture(grid.weights, noise)
            precision = Mixture(grid.weights, Gamma(a, noise.rate * np.exp(-grid.nodes)))
            factors = np.array([np.sqrt(a) * special.poch(a, -0.5), a * special.poch(a, -1)])
        sds = self.noise_scale(grid.nodes) * np.exp(-grid.nodes / 2)
        # The density falls as τ to the minus this power.
        power = len(self.spectrum.seen[0])
        moments = [
            factors[k - 1] * grid.weights @ sds**k if power > k + 1 else np.inf for k in (1, 2)
        ]
        return InverseRoot(precision, *moments)


class OneVarianceFit(GroupedFit, OneVariance):
    """The fit of data with one group term of one column."""

    @classmethod
    def of(cls, variant: Mixed, data: Data) -> Self:
        if (count := sum(term.width for term in data.groups)) > 1:
            raise InputError(
                f"Only one variance can be integrated, and these group terms have {count}: "
                "use variances='reml'."
            )
        INTEGRATED_GROUPS.enforce(data.groups[0].size, "This fit")
        rows = data.expanded()
        prior = Prior.of(np.arange(rows.weights) >= data.weights, 0.0, rows.weights)
        fit = cls(variant, TriangularFactor.of(rows), rows, prior)
        fit.grouped = data
        return fit

    def refit_rows(self, data: Data) -> Self:
        return self.of(self.variant, data)

    def unfitted(self, term: int, values: Array) -> Array:
        return values

    def _with_new_groups(self, count: int, u: Array) -> NodeMoments:
        shifts, scales, noises = self._given(u)
        new = np.repeat((noises * np.exp(-u / 2))[:, None], count, axis=1)
        return NodeMoments(np.hstack([shifts, 0 * new]), np.hstack([scales, new]), noises)

    def jointly(self, design: Any, *, noise: bool) -> JointMixture:
        known, new = np.split(dense(design), [self.columns], axis=1)
        joint = super().jointly(known, noise=noise)
        if not new.size:
            return joint
        given = partial(self._with_new_groups, new.shape[1])
        return replace(joint, given=given, loadings=np.hstack([joint.loadings, new]))

    def loo(self, data: Data | None = None) -> Array:
        return super().loo(None if data is None else self.weight_columns(data))
