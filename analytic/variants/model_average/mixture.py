"""The averaged posterior and predictive, as mixtures over the models and their values of g."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugant.analytic.distributions.mixtures import Mixture, Rowwise
from conjugant.analytic.distributions.univariate import TINY, Batch, Gamma, Student, doubles
from conjugant.analytic.fit import unknown_variable
from conjugant.analytic.linalg.triangles import blocks
from conjugant.core.arrays import Array, Seed
from conjugant.core.errors import NoClosedFormError
from conjugant.core.limits import JOINT_ROWS

if TYPE_CHECKING:
    from conjugant.analytic.variants.model_average import ModelAverageFit

_GOLDEN = (5**0.5 - 1) / 2


def thinned(batches: Iterable[tuple[np.ndarray, Array]], least: float) -> tuple[np.ndarray, Array]:
    """Labels and probabilities, with those under `least` replaced by a stratified sample of them.

    Each stratum has the mass `least`, and is sampled at a place that follows no pattern of theirs.
    """
    kept, start = [], 0.0
    for labels, masses in batches:
        small = masses < least
        ends = start + np.append(0, np.cumsum(masses * small)) / (least or 1)
        strata, start = np.floor(ends), ends[-1]
        taken = np.diff(strata + (ends - strata > (strata * _GOLDEN + 0.5) % 1))
        new = np.where(small, taken * least, masses)
        kept.append((labels[new > 0], new[new > 0]))
    labels, masses = map(np.concatenate, zip(*kept, strict=True))
    return labels, masses / masses.sum()


@dataclass(frozen=True, eq=False)
class Components:
    """In component c, w | β ~ Normal(means[c], L D² Lᵀ / β), and β ~ Gamma(shape, rates[c]).

    Attributes:
        loadings: (models, weights, weights), each model's L, with zero rows for what it leaves out.
        model: the model of each component.
        spreads: (components, weights), the diagonal of D.
    """

    masses: Array
    model: np.ndarray
    means: Array
    loadings: Array
    spreads: Array
    shape: float
    rates: Array

    def _projected(self, design: Array, chosen: Any = slice(None)) -> Array:
        """(components, rows, weights): design L D."""
        return doubles(design @ self.loadings[self.model[chosen]] * self.spreads[chosen, None])

    def leverages(self, design: Array) -> Array:
        """(rows, components)."""
        runs = blocks(len(self.masses), self.loadings[0].size + design.size, 500_000, least=1)
        return np.concatenate([np.square(self._projected(design, r)).sum(axis=2) for r in runs]).T

    def students(self, design: Array, *, noise: bool) -> Student:
        scales = np.sqrt((self.leverages(design) + noise) * self.rates / self.shape)
        return Student(design @ self.means.T, scales, 2 * self.shape)

    def log_densities(self, design: Array, targets: Array) -> Array:
        """Of (points, rows) new targets together: a Student density in each component."""
        rows, total = len(design), np.full(len(targets), -np.inf)
        power = self.shape + rows / 2
        cells = (rows + design.shape[1]) ** 2 + targets.size
        for run in blocks(len(self.masses), cells, 500_000, least=1):
            projected = self._projected(design, run)
            axes, values, _ = np.linalg.svd(projected, full_matrices=False)
            errors = targets - (self.means[run] @ design.T)[:, None]
            along = errors @ axes
            squares = np.square(errors - along @ axes.mT).sum(axis=2)
            squares += (along**2 / (1 + values[:, None] ** 2)).sum(axis=2)
            rates = self.rates[run, None]
            logs = np.log(self.masses[run]) - np.log1p(values**2).sum(axis=1) / 2
            logs = logs[:, None] - rows / 2 * np.log(2 * np.pi * rates)
            logs = logs - power * np.log1p(squares / 2 / rates)
            total = np.logaddexp(total, special.logsumexp(logs, axis=0))
        return doubles(total + special.gammaln(power) - special.gammaln(self.shape))

    def rvs(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        chosen = rng.choice(len(self.masses), size, p=self.masses)
        precision = rng.standard_gamma(self.shape, size) / self.rates[chosen]
        w = self.means[chosen]
        white = rng.standard_normal(w.shape) * self.spreads[chosen] / np.sqrt(precision)[:, None]
        for run in blocks(size, self.loadings[0].size, 500_000, least=1):
            w[run] += np.einsum("njk,nk->nj", self.loadings[self.model[chosen[run]]], white[run])
        return {"w": w, "noise_precision": precision}


@dataclass(frozen=True, eq=False)
class SpikeAndSlab(Batch):
    """`slab` with probability `p`, and otherwise zero. The density is that of the slab's part."""

    p: float
    slab: Batch

    def mean(self) -> Array:
        return self.p * self.slab.mean()

    def var(self) -> Array:
        return self.p * (self.slab.var() + (1 - self.p) * self.slab.mean() ** 2)

    def logpdf(self, x: ArrayLike) -> Array:
        return doubles(np.log(self.p) + self.slab.logpdf(x))

    def cdf(self, x: ArrayLike) -> Array:
        return self.p * self.slab.cdf(x) + (1 - self.p) * (doubles(x) >= 0)

    def sf(self, x: ArrayLike) -> Array:
        return self.p * self.slab.sf(x) + (1 - self.p) * (doubles(x) < 0)

    def ppf(self, q: ArrayLike) -> Array:
        levels, negative = doubles(q), self.p * self.slab.cdf(0.0)
        below, above = levels <= negative, 1 - levels <= self.p - negative
        inner = np.where(below, levels / self.p, np.where(above, 1 - (1 - levels) / self.p, 0.5))
        return np.where(below | above, self.slab.ppf(np.clip(inner, 0, 1)), 0.0)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return np.where(rng.random(shape) < self.p, self.slab.draw(rng, shape), 0.0)


class AveragedRows(Rowwise):
    """The predictive at each design row. A latent value is zero in models without its columns."""

    def __init__(self, fit: ModelAverageFit, design: Array, *, noise: bool) -> None:
        self._fit, self._design, self._noise = fit, design.copy(), noise
        super().__init__(*fit.moments(design, noise=noise), step=16 if noise else 1)

    def part(self, rows: slice) -> Batch:
        masses = self._fit.components.masses
        parts = self._fit.components.students(self._design[rows], noise=self._noise)
        if (varies := doubles(parts.scale)[0] > 0).all():
            return Mixture(masses, parts)
        if not varies.any():
            return SpikeAndSlab(TINY, Student(np.zeros(1), 0.0, parts.dof))
        p = float(masses[varies].sum())
        slab = Student(parts.location[:, varies], doubles(parts.scale)[:, varies], parts.dof)
        return SpikeAndSlab(min(p, 1), Mixture(masses[varies] / p, slab))


def no_density(*_: Any) -> NoReturn:
    raise NoClosedFormError("Averaged weights are zero in some models, so they have no density.")


@dataclass(frozen=True, eq=False)
class AveragedJoint:
    """The predictive of several design rows together."""

    fit: ModelAverageFit
    design: Array
    noise: bool

    def mean(self) -> Array:
        return self.design @ self.fit.mean

    def cov(self) -> Array:
        JOINT_ROWS.enforce(len(self.design))
        centred, own = self.fit.centred(self.design), self.fit.noise_variance if self.noise else 0
        return centred @ self.fit.centred_cov @ centred.T + np.diag(np.full(len(centred), own))

    def logpdf(self, x: ArrayLike) -> Array:
        if not self.noise:
            no_density()
        targets = doubles(x).reshape(-1, len(self.design))
        return self.fit.components.log_densities(self.design, targets).reshape(np.shape(x)[:-1])

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        rng = np.random.default_rng(random_state)
        drawn = self.fit.components.rvs(1 if size is None else size, rng)
        values = drawn["w"] @ self.design.T
        if self.noise:
            values += rng.standard_normal(values.shape) / np.sqrt(drawn["noise_precision"])[:, None]
        return doubles(values[0] if size is None else values)


@dataclass(frozen=True, eq=False)
class AveragedPosterior:
    fit: ModelAverageFit
    variables = ("w", "noise_precision")
    logpdf = pair = scores = no_density

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]:
        return self.fit.components.rvs(size, np.random.default_rng(random_state))

    def marginal(self, name: str) -> Batch:
        if name == "w":
            return AveragedRows(self.fit, np.eye(self.fit.columns), noise=False)
        if name != "noise_precision":
            raise unknown_variable(name, self.variables)
        parts = self.fit.components
        return Mixture(parts.masses, Gamma(parts.shape, parts.rates))
