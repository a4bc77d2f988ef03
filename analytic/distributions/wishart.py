"""The matrix normal, Wishart and matrix Student distributions of several outputs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.univariate import (
    LOG_TWO_PI,
    Gamma,
    Student,
    doubles,
    variance_inflation,
)
from conjugant.analytic.fit import unknown_variable
from conjugant.analytic.linalg.triangles import Root, lengths
from conjugant.core.arrays import Array, Points, Seed
from conjugant.core.errors import NoClosedFormError
from conjugant.core.limits import JOINT_ROWS


@dataclass(frozen=True, eq=False)
class Wishart:
    """A precision matrix whose inverse is InverseWishart(dof, C'C), where C is `root`."""

    dof: float
    root: Root

    @property
    def size(self) -> int:
        return len(self.root.triangle)

    @property
    def student_dof(self) -> float:
        return self.dof - self.size + 1

    @property
    def student_loadings(self) -> Array:
        """(outputs, outputs): a square root of the scale of one row's Student distribution."""
        return self.root.triangle.T / float(np.sqrt(self.student_dof))

    @property
    def log_normaliser(self) -> float:
        constant = special.multigammaln(self.dof / 2, self.size)
        return float(constant + self.dof * (self.size * np.log(2) / 2 - self.root.log_determinant))

    @property
    def _bartlett_squares(self) -> Gamma:
        return Gamma((self.dof - np.arange(self.size)) / 2, 0.5)

    def logpdf(self, lower: Array) -> Array:
        """At the matrices whose (points, outputs, outputs) Cholesky factors are `lower`."""
        trace: Array = ((self.root.triangle @ lower) ** 2).sum(axis=(-2, -1))
        return (self.dof - self.size - 1) * _log_diagonal(lower) - trace / 2 - self.log_normaliser

    def scores(self, lower: Array) -> Array:
        """Bartlett's decomposition, as (points, distinct entries) standard normal values."""
        upper = np.linalg.qr((self.root.triangle @ lower).mT, mode="r")
        diagonal = np.diagonal(upper, axis1=-2, axis2=-1)
        above = (upper * np.sign(diagonal)[..., None])[:, *np.triu_indices(self.size, 1)]
        return np.column_stack([self._bartlett_squares.score(diagonal**2), above])

    def draw_roots(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        """Draws of F and of its inverse, such that FF' is Wishart."""
        lower = np.tril(rng.standard_normal((size, self.size, self.size)), -1)
        lower[:, *np.diag_indices(self.size)] = np.sqrt(self._bartlett_squares.rvs(size, rng))
        return self.root.inverse @ lower, np.linalg.inv(lower) @ self.root.triangle

    def student(self, centre: Array, row_scales: Array) -> Student:
        """Each entry of a (rows, outputs) matrix that is normal given this precision."""
        scales = np.outer(row_scales, lengths(self.student_loadings.T))
        return Student(centre, scales, self.student_dof)


@dataclass(frozen=True, eq=False)
class MatrixStudent:
    """A (rows, outputs) matrix, flattened in C order; its rows covary as `across` does."""

    centre: Array
    across: Elliptical
    noise: Wishart

    def mean(self) -> Array:
        return self.centre.ravel() * (1 if self.noise.student_dof > 1 else np.nan)

    def cov(self) -> Array:
        JOINT_ROWS.enforce(self.centre.size)
        loadings = self.noise.student_loadings
        spread = doubles(np.kron(self.across.cov(), loadings @ loadings.T))
        with np.errstate(invalid="ignore"):
            return spread * variance_inflation(self.noise.student_dof)

    def logpdf(self, x: ArrayLike) -> Array:
        (rows, outputs), dof = self.centre.shape, self.noise.dof
        deviations = doubles(x).reshape(*np.shape(x)[:-1], rows, outputs) - self.centre
        white = self.across.whiten((deviations @ self.noise.root.inverse).mT)
        decay = np.log1p(np.linalg.svd(white, compute_uv=False) ** 2).sum(axis=-1)
        halves = (dof - np.arange(outputs)) / 2
        constant = (special.gammaln(rows / 2) - special.betaln(halves, rows / 2)).sum()
        volume = outputs * self.across.log_volume + rows * self.noise.root.log_determinant
        return doubles(
            constant - volume - (rows * outputs * np.log(np.pi) + (dof + rows) * decay) / 2
        )

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        rng, count = np.random.default_rng(random_state), 1 if size is None else size
        _, mixing = self.noise.draw_roots(rng, count)
        deviations = self.across.normal_deviations(rng, (count, self.noise.size)).mT @ mixing
        draws = (self.centre + deviations).reshape(count, self.centre.size)
        return draws[0] if size is None else draws


@dataclass(frozen=True, eq=False)
class MatrixNormalWishart:
    """w | noise is matrix normal about the (weights, outputs) `centre`; the noise is Wishart."""

    centre: Array
    root: Root
    noise: Wishart
    variables = ("w", "noise_precision")

    def _given(self, points: Points) -> tuple[Array, Array]:
        lower = doubles(np.linalg.cholesky(points["noise_precision"]))
        return lower, self.root.whiten((points["w"] - self.centre).mT).mT @ lower

    def logpdf(self, points: Points) -> Array:
        lower, white = self._given(points)
        weights, outputs = self.centre.shape
        volume = outputs * self.root.log_determinant + weights * _log_diagonal(lower)
        distance: Array = (white**2).sum(axis=(-2, -1))
        return doubles(
            self.noise.logpdf(lower) + volume - (distance + self.centre.size * LOG_TWO_PI) / 2
        )

    def scores(self, points: Points) -> Array:
        lower, white = self._given(points)
        return np.column_stack([white.reshape(len(white), -1), self.noise.scores(lower)])

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]:
        rng = np.random.default_rng(random_state)
        roots, mixing = self.noise.draw_roots(rng, size)
        deviations = self.root.inverse @ rng.standard_normal((size, *self.centre.shape)) @ mixing
        return {"w": self.centre + deviations, "noise_precision": roots @ roots.mT}

    def marginal(self, name: str) -> Student | Gamma:
        """Each entry's distribution; for "noise_precision", only those on the diagonal."""
        if name == "w":
            return self.noise.student(self.centre, lengths(self.root.inverse.T))
        if name == "noise_precision":
            return Gamma(self.noise.dof / 2, 0.5 / lengths(self.noise.root.inverse.T) ** 2)
        raise unknown_variable(name, self.variables)

    def pair(self, first: int, second: int) -> Elliptical:
        rows, outputs = np.unravel_index([first, second], self.centre.shape)
        across, along = self.root.inverse[rows], self.noise.student_loadings[outputs]
        if rows[0] == rows[1]:
            loadings = along * np.linalg.norm(across[0])
        elif outputs[0] == outputs[1]:
            loadings = across * np.linalg.norm(along[0])
        else:
            raise NoClosedFormError("A pair of weights must share its column or its output.")
        return Elliptical(self.centre[rows, outputs], loadings, dof=self.noise.student_dof)


def _log_diagonal(triangles: Array) -> Array:
    return doubles(np.log(np.diagonal(triangles, axis1=-2, axis2=-1)).sum(axis=-1))
