"""Several outputs with correlated noise: matrix normal weights and a Wishart noise precision."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg import lapack

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.univariate import LOG_TWO_PI, Student, doubles
from conjugant.analytic.distributions.wishart import MatrixNormalWishart, MatrixStudent, Wishart
from conjugant.analytic.fits.defaults import DataScales, noise_shape, with_prior
from conjugant.analytic.fits.linear import LinearFit
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import solve
from conjugant.analytic.linalg.triangles import CANCELLATION, Root, stack
from conjugant.analytic.notation import STUDENT, Formulas
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import MultiOutput, Variant
from conjugant.core.validation import as_matrix

FORMULAS: Formulas = (
    ("Likelihood", r"t \mid w, \Sigma \sim \text{MatrixNormal}(\Phi w,\ I,\ \Sigma)"),
    ("Prior", r"w \mid \Sigma \sim \text{MatrixNormal}(m_0,\ A^{-1},\ \Sigma)"),
    ("", r"\Sigma = \beta^{-1} \sim \text{InverseWishart}(n_0,\ \Psi_0)"),
    ("Posterior", r"w \mid \Sigma, t \sim \text{MatrixNormal}(m,\ V,\ \Sigma)"),
    ("", r"\Sigma \mid t \sim \text{InverseWishart}(n,\ \Psi)"),
    ("", r"V^{-1} = A + \Phi^\top \Phi, \quad m = V (A m_0 + \Phi^\top t)"),
    ("", r"n = n_0 + N - r, \quad e = t - \Phi m"),
    ("", r"\Psi = \Psi_0 + e^\top e + (m - m_0)^\top A (m - m_0)"),
    ("", r"r = \text{the number of flat rows of } w"),
    ("Predictive", rf"{STUDENT}_\nu(m^\top \phi,\ (1 + \phi^\top V \phi)\, \Psi / \nu)"),
    ("", r"\nu = n - K + 1 \text{ for } K \text{ targets}"),
)


class MultiOutputFit(LinearFit):
    """The fit under a matrix normal `prior`, which holds m₀ and A, and a Wishart on the noise."""

    def __init__(
        self,
        variant: Variant,
        factor: TriangularFactor,
        data: Data | None,
        prior: Prior,
        noise: Wishart,
    ) -> None:
        super().__init__(variant, factor, data)
        n0, Psi0, N, r = noise.dof, noise.root.triangle, factor.rows, prior.flat_count
        ridge = solve(factor, prior, data)
        V = ridge.root  # V⁻¹ = A + ΦᵀΦ
        m = ridge.mean  # m = V(Am₀ + Φᵀt)
        Q = ridge.residual  # Q = eᵀe + (m − m₀)ᵀA(m − m₀)
        n = n0 + (N - r)
        Psi = stack(Psi0, Q)  # Ψ = Ψ₀ + Q, each held as its triangular square root
        self.solution, self.prior, self.noise_prior = ridge, prior, noise
        self.noise = Wishart(n, Root(Psi, slice(None)))
        self._posterior = MatrixNormalWishart(m, V, self.noise)

    def refit(self, factor: TriangularFactor) -> MultiOutputFit:
        return MultiOutputFit(self.variant, factor, None, self.prior, self.noise_prior)

    @property
    def posterior(self) -> MatrixNormalWishart:
        return self._posterior

    @property
    def evidence_comparable(self) -> bool:
        return self.prior.proper

    @property
    def mean(self) -> Array:
        return self.solution.mean.copy()

    @property
    def cov(self) -> Array:
        return self.jointly(np.eye(self.factor.weights), noise=False).cov()

    @property
    def mode(self) -> dict[str, Array]:
        power = max(self.noise.dof + self.factor.weights - self.noise.size - 1, 0)
        inverse = self.noise.root.inverse
        return {"w": self.mean, "noise_precision": power * inverse @ inverse.T}

    @property
    def log_evidence(self) -> float:
        each = self.solution.log_occam_factor - (self.rows - self.prior.flat_count) * LOG_TWO_PI / 2
        in_noise = self.noise.log_normaliser - self.noise_prior.log_normaliser
        return self.noise.size * each + in_noise + self.factor.log_jacobian

    def leverages(self, design: Array) -> Array:
        return self.solution.root.leverages(design)

    def pointwise(self, design: Array, *, noise: bool) -> Student:
        return self.noise.student(design @ self.mean, np.sqrt(self.leverages(design) + noise))

    def jointly(self, design: Array, *, noise: bool) -> MatrixStudent:
        across = Elliptical(np.zeros(len(design)), self.solution.root.project(design), float(noise))
        return MatrixStudent(design @ self.mean, across, self.noise)

    def loo_by_formula(self, data: Data) -> Array:
        residuals, one_minus_h = self.solution.loo_terms(data, all_rows=self.holds(data))
        dof, half = self.noise.dof, self.noise.size / 2
        share = (self.noise.root.project(residuals) ** 2).sum(axis=1) / one_minus_h
        share = np.where(share < 1 - CANCELLATION, share, np.nan)
        constant = special.gammaln(half) - special.betaln(dof / 2 - half, half)
        volume = self.noise.root.log_determinant - half * np.log(one_minus_h / np.pi)
        return doubles(constant - volume + (dof - 1) / 2 * np.log1p(-share))


def fit(variant: MultiOutput, data: Data) -> MultiOutputFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: MultiOutput, factor: TriangularFactor, data: Data | None = None
) -> MultiOutputFit:
    scales, outputs = DataScales(factor, variant.prior_mean), factor.outputs
    filled, given = with_prior(variant, scales, relative=True), variant.prior_precision
    dof = variant.dof or outputs - 1 + 2 * noise_shape(variant, scales, given, variant.scale)
    if dof <= outputs - 1:
        raise InputError(f"With {outputs} outputs, dof must exceed {outputs - 1}, not be {dof:g}.")
    scale: Any = variant.scale
    if scale is None:
        # Each output's own noise then has the default prior of `NormalGamma`.
        scale = (dof - outputs + 1) * scales.noise_sd**2
        if given is None and (uncounted := scales.uncounted(filled.prior_precision)):
            scale = np.diag(scale) + uncounted * scales.noise_covariance
    triangle, singular = lapack.dpotrf(as_matrix(scale, outputs, "scale"))
    if singular:
        raise InputError("scale must be positive definite.")
    variant = replace(filled, dof=dof, scale=scale)
    prior = Prior.of(variant.prior_precision, variant.prior_mean, factor.weights, outputs)
    return MultiOutputFit(variant, factor, data, prior, Wishart(dof, Root(triangle, slice(None))))
