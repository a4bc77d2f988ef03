"""Fits that are conjugate given one positive number, which is then integrated out numerically."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from conjugant.analytic.distributions.univariate import LOG_TWO_PI, Batch, doubles
from conjugant.analytic.fit import unknown_variable
from conjugant.analytic.fits.integrated_predictive import JointMixture, Marginals, NodeMoments
from conjugant.analytic.fits.linear import LinearFit
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import solve
from conjugant.analytic.linalg.spectrum import Spectrum
from conjugant.analytic.linalg.triangles import CANCELLATION, blocks
from conjugant.analytic.quadrature import LOG_CUTOFF, LOG_RANGE, Grid, Tabulated, extent
from conjugant.core.arrays import EPS, Array, Points, Seed
from conjugant.core.data import Data
from conjugant.core.settings import Variant

_WIDEST_STEP = 0.3
"""Every integrand is analytic within pi / 2 of the real line, so this step leaves 1e-14."""


class IntegratedFit(LinearFit):
    """A mixture of conjugate fits over u, the log of the prior's precision over the noise's."""

    variables: tuple[str, ...]

    def __init__(
        self, variant: Variant, factor: TriangularFactor, data: Data | None, prior: Prior
    ) -> None:
        super().__init__(variant, factor, data)
        self.prior, self.spectrum = prior, Spectrum.of(factor, prior)
        tops = self.find_peaks()
        heights = self.log_density(tops)
        spans = [
            extent(self.log_density, u, LOG_RANGE)
            for u in tops[heights > heights.max() - LOG_CUTOFF]
        ]
        self.span = min(low for low, _ in spans), max(high for _, high in spans)
        # A normal density spans 22 sds before the cutoff, so 30 steps are each under one sd.
        self.step = min(_WIDEST_STEP, *((high - low) / 30 for low, high in spans))
        # The step shrinks until halving it changes the integral by no more than this rounding.
        rounding = 16 * EPS * (float(np.abs(heights).max()) + factor.rows + LOG_CUTOFF)
        for _ in range(8):
            self.grid, finer = self.grid_of(self.step), self.grid_of(self.step / 2)
            self._error = abs(self.grid.log_total - finer.log_total) + rounding
            if self._error < 2 * rounding:
                break
            self.step *= 0.7
        # Only a density that never became negligible leaves weight at the ends.
        self._error += 1e4 * float(self.grid.weights[[0, -1]].sum())
        # Means are measured from one refined solution, so the SVD's rounding touches only changes.
        self._origin = float(np.exp(tops[heights.argmax()]))
        self._centre = solve(factor, prior.scaled(self._origin), data).mean[:, 0]

    @property
    def dof(self) -> float:
        return np.inf

    @abstractmethod
    def log_density(self, u: Array) -> Array:
        """ln p(targets, u)."""

    @abstractmethod
    def find_peaks(self) -> Array:
        """The local maxima of `log_density`."""

    @abstractmethod
    def noise_scale(self, u: Array) -> Array:
        """The scale of the noise given u, which is Student if `dof` is finite."""

    @abstractmethod
    def node_loo(self, residuals: Array, one_minus_h: Array) -> Array:
        """(rows, nodes) leave-one-out log densities given each node."""

    @abstractmethod
    def precisions_of(self, points: Points) -> tuple[Array, Array]:
        """The ratio exp(u) and the noise precision at each point."""

    @abstractmethod
    def precision_logpdf(self, ratio: Array, noise: Array) -> Array:
        """The log posterior of the unknown precisions, in the variables as named."""

    @abstractmethod
    def precision_scores(self, ratio: Array, noise: Array) -> list[Array]: ...

    @abstractmethod
    def precision_draws(self, u: Array, rng: np.random.Generator) -> dict[str, Array]: ...

    @abstractmethod
    def precision_marginal(self, name: str) -> Batch: ...

    def grid_of(self, step: float) -> Grid:
        return Grid.of(self.log_density, *self.span, step)

    @cached_property
    def log_ratio(self) -> Tabulated:
        """The posterior of u."""
        low, high = self.span
        return Tabulated(
            self.log_density, np.linspace(low, high, int((high - low) / self.step / 2) + 2)
        )

    def centre_at(self, ratio: Array) -> Array:
        """(..., weights) posterior means given the ratio."""
        return self._centre + self.spectrum.mean_shifts(ratio, self._origin) @ self.spectrum.basis.T

    def refit(self, factor: TriangularFactor) -> Self:
        return self.refit_same_prior(factor)

    def refit_same_prior(self, factor: TriangularFactor) -> Self:
        return type(self)(self.variant, factor, None, self.prior)

    @cached_property
    def posterior(self) -> IntegratedPosterior:
        return IntegratedPosterior(self)

    def _given(self, u: Array) -> NodeMoments:
        ratio, noises = np.exp(u), self.noise_scale(u)
        scales = noises[:, None] / np.sqrt(self.spectrum.precisions(ratio))
        return NodeMoments(self.spectrum.mean_shifts(ratio, self._origin), scales, noises)

    @cached_property
    def _weights(self) -> JointMixture:
        return JointMixture(self.grid, self._given, self.dof, self._centre, self.spectrum.basis)

    @property
    def mean(self) -> Array:
        return self._weights.mean()

    @property
    def cov(self) -> Array:
        return self._weights.cov()

    @property
    def log_evidence(self) -> float:
        return self.grid.log_total + self.factor.log_jacobian

    @property
    def evidence_comparable(self) -> bool:
        return self.prior.proper

    @property
    def quadrature_error(self) -> float:
        return self._error

    def jointly(self, design: Array, *, noise: bool) -> JointMixture:
        return self._weights.image(design, noise=noise)

    def pointwise(self, design: Array, *, noise: bool) -> Marginals:
        return Marginals(self.jointly(design, noise=noise))

    def loo_by_formula(self, data: Data) -> Array:
        values, ratios = np.empty(data.rows), np.exp(self.grid.nodes)
        for run in blocks(data.rows, len(ratios)):
            latent = self.jointly(data.design[run], noise=False).entries(slice(None))
            residuals = data.targets[run, None] - latent.location
            one_minus_h = 1 - (latent.scale / self.noise_scale(self.grid.nodes)) ** 2
            if (cancelled := one_minus_h < CANCELLATION).any():
                summed = self.spectrum.loo_terms(data.design[run], ratios)
                residuals, one_minus_h = np.where(cancelled, summed, (residuals, one_minus_h))
            logs = self.grid.log_weights - self.node_loo(residuals, one_minus_h)
            total = special.logsumexp(logs, axis=1)
            # The grid must also cover the posterior without the row.
            covered = logs[:, [0, -1]].max(axis=1) < total - LOG_CUTOFF / 2
            values[run] = np.where(covered, -total, np.nan)
        return values

    def loo_by_refit(self, others: TriangularFactor, row: Data) -> float:
        return self.log_evidence - self.refit_same_prior(others).log_evidence


@dataclass(frozen=True, eq=False)
class IntegratedPosterior:
    """The precisions' own posterior, times the normal posterior of the weights given them."""

    fit: IntegratedFit

    @property
    def variables(self) -> tuple[str, ...]:
        return self.fit.variables

    def logpdf(self, points: Points) -> Array:
        fit, prior = self.fit, self.fit.prior
        ratio, noise = fit.precisions_of(points)
        deviations = points["w"] - fit.centre_at(ratio)
        distance = ((deviations @ fit.factor.design.T) ** 2).sum(axis=-1)
        distance += ratio * ((deviations @ prior.rows.T) ** 2).sum(axis=-1)
        volume = prior.log_determinant + prior.rank * np.log(ratio) / 2
        volume -= fit.spectrum.log_occam_factor(ratio)
        normal = volume + (fit.factor.weights * (np.log(noise) - LOG_TWO_PI) - noise * distance) / 2
        return doubles(normal + fit.precision_logpdf(ratio, noise))

    def _root_precision(self, ratio: Array, noise: Array) -> Array:
        return np.sqrt(noise[:, None] * self.fit.spectrum.precisions(ratio))

    def scores(self, points: Points) -> Array:
        ratio, noise = self.fit.precisions_of(points)
        coordinates = (points["w"] - self.fit.centre_at(ratio)) @ self.fit.spectrum.inverse_basis.T
        white = coordinates * self._root_precision(ratio, noise)
        return np.column_stack([white, *self.fit.precision_scores(ratio, noise)])

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]:
        fit, rng = self.fit, np.random.default_rng(random_state)
        draws = fit.precision_draws(fit.log_ratio.rvs(size, rng), rng)
        ratio, noise = fit.precisions_of(draws)
        coordinates = rng.standard_normal((size, fit.factor.weights)) / self._root_precision(
            ratio, noise
        )
        return {"w": fit.centre_at(ratio) + coordinates @ fit.spectrum.basis.T, **draws}

    def marginal(self, name: str) -> Batch:
        if name not in self.variables:
            raise unknown_variable(name, self.variables)
        if name == "w":
            return self.fit.pointwise(np.eye(self.fit.factor.weights), noise=False)
        return self.fit.precision_marginal(name)

    def pair(self, first: int, second: int) -> JointMixture:
        return self.fit.jointly(np.eye(self.fit.factor.weights)[[first, second]], noise=False)
