"""Normal and Student distributions over a vector, held as a square root of their spread."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special

from conjugant.analytic.distributions.univariate import LOG_TWO_PI, doubles, variance_inflation
from conjugant.analytic.linalg.triangles import log_determinant
from conjugant.core.arrays import EPS, Array, Seed
from conjugant.core.errors import NoClosedFormError
from conjugant.core.limits import JOINT_ROWS


@dataclass(frozen=True, eq=False)
class Elliptical:
    """A multivariate normal distribution, or a Student one if `dof` is finite.

    The normal one is centre + loadings @ z + noise * z', for standard normal z and z'.

    Attributes:
        centre: (size,).
        loadings: (size, sources).
    """

    centre: Array
    loadings: Array
    noise: float = 0.0
    dof: float = np.inf

    def mean(self) -> Array:
        return self.centre * (1 if self.dof > 1 else np.nan)

    def cov(self) -> Array:
        JOINT_ROWS.enforce(len(self.centre))
        spread = self.loadings @ self.loadings.T
        spread[np.diag_indices_from(spread)] += self.noise**2
        with np.errstate(invalid="ignore"):
            return spread * variance_inflation(self.dof)

    def logpdf(self, x: ArrayLike) -> Array:
        white = self.whiten(doubles(x) - self.centre)
        distance = np.einsum("...k,...k->...", white, white)
        return log_density(distance, len(self.centre), self.dof) - self.log_volume

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        rng = np.random.default_rng(random_state)
        lead = () if size is None else (size,)
        deviations = self.normal_deviations(rng, lead)
        if self.dof < np.inf:
            deviations *= np.sqrt(self.dof / rng.chisquare(self.dof, (*lead, 1)))
        return self.centre + deviations

    def normal_deviations(self, rng: np.random.Generator, lead: tuple[int, ...]) -> Array:
        size, sources = self.loadings.shape
        shared = rng.standard_normal((*lead, sources)) @ self.loadings.T
        return shared + self.noise * rng.standard_normal((*lead, size)) if self.noise else shared

    def whiten(self, deviations: Array) -> Array:
        """(..., size) deviations as (..., k) values whose squares sum to the squared distance."""
        if self.noise:
            axes, lengths = self._axes
            along = deviations @ axes
            across = (deviations - along @ axes.T) / self.noise
            return np.concatenate([along / lengths, across], axis=-1)
        columns = deviations.reshape(-1, len(self.centre)).T
        white = linalg.solve_triangular(self._triangle, columns, trans="T", check_finite=False)
        return doubles(white.T.reshape(deviations.shape))

    @property
    def log_volume(self) -> float:
        """Half the log determinant of the spread."""
        if not self.noise:
            return log_determinant(self._triangle)
        lengths = self._axes[1]
        return float(np.log(lengths).sum() + (len(self.centre) - len(lengths)) * np.log(self.noise))

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        axes, lengths, _ = np.linalg.svd(self.loadings, full_matrices=False)
        return axes, np.hypot(lengths, self.noise)

    @cached_property
    def _triangle(self) -> Array:
        size, sources = self.loadings.shape
        if size <= sources:
            triangle = doubles(np.linalg.qr(self.loadings.T, mode="r"))
            if not is_singular(triangle):
                return triangle
        raise NoClosedFormError("These values determine one another, so they have no density.")


def log_density(distance: Array, size: int, dof: float) -> Array:
    """Of a standard normal or Student vector, at these squared distances from zero."""
    half = size / 2
    if dof == np.inf:
        return doubles(-distance / 2 - half * LOG_TWO_PI)
    constant = special.gammaln(half) - special.betaln(dof / 2, half) - half * np.log(np.pi * dof)
    return doubles(constant - (dof / 2 + half) * np.log1p(distance / dof))


def is_singular(triangles: Array) -> np.ndarray:
    """Whether a diagonal entry of each triangle is only the rounding of its column."""
    rounding = 8 * EPS * np.linalg.norm(triangles, axis=-2)
    return np.asarray(~(np.abs(np.linalg.diagonal(triangles)) > rounding).all(axis=-1))
