"""Bayesian model averaging: every subset of the terms, each under its own g-prior."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from conjugant.analytic.distributions.univariate import LOG_TWO_PI, Gamma, doubles
from conjugant.analytic.fit import counted
from conjugant.analytic.fits.conjugate import gamma_integral, require_rows, student_loo
from conjugant.analytic.fits.linear import LinearFit
from conjugant.analytic.fits.ridge import rounding_length
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import require_identified
from conjugant.analytic.linalg.triangles import blocks, lengths
from conjugant.analytic.notation import LIKELIHOOD, NORMAL, Formulas
from conjugant.analytic.variants.model_average import mixture
from conjugant.analytic.variants.model_average.shrinkage import Shrinkage
from conjugant.analytic.variants.model_average.subsets import Leaves, Nodes
from conjugant.core.arrays import Array
from conjugant.core.data import Data, optional_terms
from conjugant.core.errors import NoClosedFormError
from conjugant.core.limits import AVERAGED_TERMS
from conjugant.core.settings import ModelAverage

_COMPONENTS = 2**15
"""A larger mixture is thinned to half as many, since each quantile costs a pass over it."""
_LOADING_CELLS = 2**25
"""Or to fewer, so that the models' roots take at most about 250 MB."""
_THINNED = (
    "Inclusion probabilities, means, sds and the evidence are exact. Quantiles, densities, draws "
    "and leave-one-out use the likely models and a stratified sample of the rest."
)
FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", r"p(\gamma_j = 1) = \pi, \quad p(\beta) = 1 / \beta"),
    ("", rf"w_\gamma \mid \beta \sim {NORMAL}(0,\ g (\beta \Phi_\gamma^\top \Phi_\gamma)^{{-1}})"),
    ("", r"\Phi_\gamma \text{ has the model's } k \text{ columns, centred with an intercept}"),
    ("Posterior", r"p(\gamma \mid t) \propto p(\gamma) B_\gamma, \quad \delta = g / (1 + g)"),
    ("", r"B_\gamma = (1 + g)^{-k/2} (1 - \delta R_\gamma^2)^{-(N - r)/2}"),
    ("", r"r = 1 \text{ with an intercept, else } 0"),
    ("Predictive", r"\sum_\gamma p(\gamma \mid t)\, p(t_{new} \mid \gamma, t)"),
)


class RankedModel(NamedTuple):
    """The names of a model's columns, and its posterior probability."""

    names: tuple[str, ...]
    probability: float


class ModelAverageFit(LinearFit):
    """The average over all models, by their posterior probabilities.

    Attributes:
        terms: the columns of each term, which enter or leave a model together.
        inclusion: (weights,), the probability that each is in the model; 1 for the intercept.
        noise_variance: the posterior mean of 1 / β.
        centred_cov: the weights' covariance, for the columns that `centred` gives.
    """

    variant: ModelAverage

    def __init__(self, variant: ModelAverage, factor: TriangularFactor, data: Data | None) -> None:
        super().__init__(variant, factor, data)
        self.terms = optional_terms(factor.coding, factor.weights, factor.intercept)
        AVERAGED_TERMS.enforce(len(self.terms), "Averaging over every model")
        self._flat = r = int(factor.intercept is not None)
        require_identified(factor, np.eye(factor.weights))
        require_rows(variant, factor, r + 1)
        self._shrinkage = Shrinkage(variant.g, variant.hyper_g, factor.rows - r)
        # Below the intercept's row, the factor is that of the centred columns.
        self._slopes = np.array([column for term in self.terms for column in term], dtype=int)
        self._sizes = tuple(map(len, self.terms))
        rest = np.column_stack([factor.design[r:, self._slopes], factor.targets[r:]])
        self._triangle = np.linalg.qr(rest, mode="r")
        self._rounding = rounding_length(factor.targets[:, 0]) ** 2
        self._total = max(float(lengths(rest)[-1] ** 2), self._rounding)
        least = self._triangle[-1, -1] ** 2 if variant.hyper_g else self._total
        self.exact_fit = bool(least <= self._rounding and (variant.g or factor.rows > self.columns))

        with np.errstate(invalid="ignore"):  # With under three rows to spare, no variance exists.
            average = self._root().average(self._score)
        log_mass, mean, cov, expected = (part[..., 0] for part in average)
        self._log_mass, self.noise_variance = float(log_mass), float(expected[-2])
        self.inclusion = np.ones(self.columns)
        self.inclusion[self._slopes] = np.repeat(np.minimum(expected[:-2], 1), self._sizes)
        self._centred_mean, self.centred_cov = np.zeros(self.columns), np.zeros((self.columns,) * 2)
        self._centred_mean[self._slopes] = mean[:-1]
        self.centred_cov[np.ix_(self._slopes, self._slopes)] = cov[:-1, :-1]
        self._centring = np.eye(self.columns)
        if (first := factor.intercept) is not None:
            top = factor.design[0]
            self._centring[first] = -top / top[first]
            self._centring[first, first] = 1 / top[first]
            self._centred_mean[first] = factor.targets[0, 0]
            self.centred_cov[first, first] = self.noise_variance

    def _root(self) -> Nodes:
        return Nodes.root(self._triangle, self._sizes)

    def _unexplained(self, squares: Array) -> Array:
        return np.clip(squares, self._rounding, self._total) / self._total

    def _log_prior(self, chosen: Array) -> Array:
        p = self.variant.prior_inclusion
        return doubles(chosen * np.log(p / (1 - p)) + len(self.terms) * np.log1p(-p))

    def _score(self, models: Nodes) -> Leaves:
        u, dof = self._unexplained(models.residual_squares), self._shrinkage.dof
        log_factor, e, e2 = self._shrinkage.moments(models.columns, u)  # e = 1 − δ
        # Q = total (u + eR²), and the mean of σ² is Q / (dof − 2).
        noise = np.array([u + e * (1 - u), u * (1 - e) + (e - e2) * (1 - u)])
        noise *= self._total / (dof - 2) if dof > 2 else np.inf
        log_mass = log_factor + self._log_prior(np.bitwise_count(models.codes).astype(float))
        return Leaves(log_mass, 1 - e, np.maximum(e2 - e**2, 0), noise)

    def _probabilities(self) -> Iterator[tuple[np.ndarray, Array]]:
        for models in self._root().models():
            yield models.codes, np.exp(self._score(models).log_mass - self._log_mass)

    def _masks(self, codes: np.ndarray) -> np.ndarray:
        """(models, slopes): which are in."""
        return np.repeat(codes[:, None] >> np.arange(len(self.terms)) & 1, self._sizes, axis=1) > 0

    def best_models(self, count: int = 10) -> list[RankedModel]:
        """The most probable models, best first."""
        codes, masses = np.zeros(0, int), np.zeros(0)
        for more, theirs in self._probabilities():
            enters = theirs >= (masses[-1] if 0 < count <= len(masses) else 0)
            codes, masses = np.r_[codes, more[enters]], np.r_[masses, theirs[enters]]
            best = np.argsort(-masses, kind="stable")[: max(count, 0)]
            codes, masses = codes[best], masses[best]
        left_out = (set(self._slopes[~mask]) for mask in self._masks(codes))
        names = [tuple(n for j, n in enumerate(self.names) if j not in out) for out in left_out]
        return list(map(RankedModel, names, masses.tolist()))

    def _triangles(self, masks: np.ndarray) -> Array:
        """Each model's factor of [slopes, targets], with a unit row for each slope left out."""
        side, kept = len(self._triangle), np.c_[masks, np.ones(len(masks), bool)][:, None]
        return np.linalg.qr(np.hstack([self._triangle * kept, np.eye(side) * ~kept]), mode="r")

    @property
    def _most(self) -> int:
        return int(np.clip(_LOADING_CELLS // self.columns**2, 2, _COMPONENTS))

    @property
    def exact_mixture(self) -> bool:
        """Whether `components` has every model, at its one value of g."""
        return 2 ** len(self.terms) <= self._most and not self.variant.hyper_g

    @cached_property
    def components(self) -> mixture.Components:
        least, slopes = 2 / self._most * (2 ** len(self.terms) > self._most), self._slopes
        codes, masses = mixture.thinned(self._probabilities(), least)
        masks, squares = self._masks(codes), np.empty(len(codes))
        estimates = np.zeros((len(codes), self.columns))
        loadings = np.tile(np.eye(self.columns), (len(codes), 1, 1))
        for run in blocks(len(codes), self._triangle.size, 500_000, least=1):
            triangles = self._triangles(masks[run])
            inverses = np.linalg.inv(triangles[:, :-1, :-1]) * masks[run, :, None]
            estimates[run, slopes] = np.einsum("njk,nk->nj", inverses, triangles[:, :-1, -1])
            loadings[run, slopes[:, None], slopes] = inverses
            loadings[run] = self._centring @ loadings[run]
            squares[run] = triangles[:, -1, -1] ** 2
        k, u = doubles(masks.sum(axis=1)), self._unexplained(squares)
        g = self._shrinkage.nodes(k[:0], u[:0])[0]

        def pairs(run: slice) -> tuple[np.ndarray, Array]:
            both = (masses[run, None] * self._shrinkage.nodes(k[run], u[run])[1]).ravel()
            return run.start * len(g) + np.arange(len(both)), both

        runs = blocks(len(codes), len(g), 500_000, least=1)
        labels, joint = mixture.thinned(map(pairs, runs), 2 / _COMPONENTS * (len(g) > 1))
        model, e = labels // len(g), 1 / (1 + g[labels % len(g)])
        means = np.tile(self._centred_mean, (len(model), 1))
        means[:, slopes] = (1 - e)[:, None] * estimates[model][:, slopes]
        spreads = np.ones(means.shape)
        spreads[:, slopes] = np.sqrt(1 - e)[:, None]
        shape, rates = self._shrinkage.dof / 2, self._total * (u[model] + e * (1 - u[model])) / 2
        means = means @ self._centring.T
        return mixture.Components(joint, model, means, loadings, spreads, shape, rates)

    def log_density(self, included: Array, w: Array, noise_precision: Array, g: Array) -> Array:
        """The posterior of a model, given as (points, terms) indicators, and of its variables."""
        masks = np.repeat(included > 0, self._sizes, axis=1)
        triangles, k, e = self._triangles(masks), doubles(masks.sum(axis=1)), 1 / (1 + g)
        u, delta = self._unexplained(triangles[:, -1, -1] ** 2), g / (1 + g)
        log_model = self._log_prior(included.sum(axis=1)) + self._shrinkage.log_factor(k, u, g)
        noise = Gamma(self._shrinkage.dof / 2, self._total * (u + e * (1 - u)) / 2)
        R, z = triangles[:, :-1, :-1], triangles[:, :-1, -1]
        errors = np.einsum("njk,nk->nj", R, w[:, self._slopes]) - delta[:, None] * z
        squares = np.square(errors).sum(axis=1) / delta
        volume = np.log(np.abs(np.einsum("njj->nj", R))).sum(axis=1) - k / 2 * np.log(delta)
        if self._flat:
            squares += (w @ self.factor.design[0] - self.factor.targets[0, 0]) ** 2
            volume += np.log(abs(self.factor.triangle[0, 0]))
        weights = (k + self._flat) * (np.log(noise_precision) - LOG_TWO_PI) / 2 + volume
        weights -= noise_precision * squares / 2
        return doubles(log_model - self._log_mass + noise.logpdf(noise_precision) + weights)

    def centred(self, design: Array) -> Array:
        """Design rows about the fitted rows' mean, where the intercept is independent of slopes."""
        return design @ self._centring

    def moments(self, design: Array, *, noise: bool) -> tuple[Array, Array]:
        """The predictive mean and variance at each row."""
        rows = self.centred(design)
        latent = np.maximum(np.vecdot(rows @ self.centred_cov, rows), 0)
        return rows @ self._centred_mean, latent + (self.noise_variance if noise else 0)

    @property
    def posterior(self) -> mixture.AveragedPosterior:
        return mixture.AveragedPosterior(self)

    @property
    def mean(self) -> Array:
        return self._centring @ self._centred_mean

    @property
    def cov(self) -> Array:
        return self._centring @ self.centred_cov @ self._centring.T

    @property
    def mode(self) -> dict[str, Array]:
        raise NoClosedFormError("Models of different sizes have no joint mode: see best_models.")

    @property
    def log_evidence(self) -> float:
        if self.exact_fit:
            raise NoClosedFormError("The fit is exact, so the evidence under this prior diverges.")
        dof = self._shrinkage.dof
        empty = gamma_integral(dof / 2, self._total / 2) - dof * LOG_TWO_PI / 2
        level = np.log(abs(self.factor.triangle[0, 0])) if self._flat else 0
        return float(self._log_mass + empty - level + self.factor.log_jacobian)

    @property
    def evidence_comparable(self) -> bool:
        return False

    def pointwise(self, design: Array, *, noise: bool) -> mixture.AveragedRows:
        return mixture.AveragedRows(self, design, noise=noise)

    def jointly(self, design: Array, *, noise: bool) -> mixture.AveragedJoint:
        return mixture.AveragedJoint(self, design.copy(), noise)

    def refit(self, factor: TriangularFactor) -> ModelAverageFit:
        return ModelAverageFit(self.variant, factor, None)

    def loo_by_formula(self, data: Data) -> Array:
        """The harmonic mean of the models' own values, under the priors of the whole design."""
        parts, values = self.components, np.empty(data.rows)
        for run in blocks(data.rows, len(parts.masses), 2_000_000, least=1):
            residuals = data.targets[run, None] - data.design[run] @ parts.means.T
            one_minus_h = 1 - parts.leverages(data.design[run])
            each = student_loo(residuals, one_minus_h, parts.shape, parts.rates)
            values[run] = -special.logsumexp(-each, b=parts.masses, axis=1)
        return values

    def loo_by_refit(self, others: TriangularFactor, row: Data) -> float:
        """A refit would change the priors, so a row that the formula loses has no value."""
        return np.nan

    @property
    def notes(self) -> list[str]:
        return [*super().notes, *[_THINNED] * (not self.exact_mixture)]

    def _summary(self) -> list[str]:
        head, *lines = super()._summary()
        for index, share in enumerate(self.inclusion[: len(self.names[:12])]):
            lines[index] += f"{share:>14.4f}"
        models = f"averaged over {counted(2 ** len(self.terms), 'model')}"
        return [f"{head}{'inclusion':>14}", *lines, models]


def fit(variant: ModelAverage, data: Data) -> ModelAverageFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: ModelAverage, factor: TriangularFactor, data: Data | None = None
) -> ModelAverageFit:
    g = None if variant.hyper_g else variant.g or float(factor.rows)
    return ModelAverageFit(replace(variant, g=g), factor, data)
