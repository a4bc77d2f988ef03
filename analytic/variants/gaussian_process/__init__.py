"""A Gaussian process with known noise, and no jitter.

Kernels with finitely many features are fitted in weight space, where nothing cancels.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.scaled import JointlyDivided
from conjugant.analytic.distributions.univariate import LOG_TWO_PI, Normal, doubles
from conjugant.analytic.fit import Fit
from conjugant.analytic.fits.defaults import DataScales
from conjugant.analytic.fits.linear import fitted_indices
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.triangles import blocks, lengths, log_determinant
from conjugant.analytic.notation import NORMAL, Formulas
from conjugant.analytic.variants.gaussian import GaussianFit
from conjugant.analytic.variants.gaussian_process import covariance
from conjugant.analytic.variants.gaussian_process.latent import LatentPosterior
from conjugant.analytic.variants.gaussian_process.search import maximise_evidence
from conjugant.core.arrays import EPS, Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.limits import GP_ROWS, JOINT_ROWS
from conjugant.core.settings import GaussianProcess
from conjugant.kernels import Combined, Induced, Linear, SquaredExponential

FORMULAS: Formulas = (
    ("Likelihood", rf"t \mid f \sim {NORMAL}(f,\ \beta^{{-1}} I)"),
    ("Prior", rf"f \sim {NORMAL}(m_0,\ K), \quad K_{{ij}} = k(\phi_i, \phi_j)"),
    ("Posterior", rf"f \mid t \sim {NORMAL}(m_0 + K u,\ K - K C^{{-1}} K)"),
    ("", r"C = K + \beta^{-1} I, \quad u = C^{-1} (t - m_0)"),
    ("Predictive", rf"{NORMAL}(m_0 + \kappa^\top u,\ v), \quad \kappa_i = k(\phi_i, \phi)"),
    ("", r"v = k(\phi, \phi) - \kappa^\top C^{-1} \kappa + \beta^{-1}"),
)


class GaussianProcessFit(Fit):
    """A fit that keeps its rows. `mean`, `cov` and "f" are the latent function at them.

    Attributes:
        at_limits: the settings that the search for the evidence's maximum left at an end of their
            range.
    """

    variant: Any
    at_limits: tuple[str, ...] = ()

    def __init__(self, variant: GaussianProcess, data: Data) -> None:
        GP_ROWS.enforce(data.rows, "The fit")
        # A copy, so that later changes to the caller's arrays cannot reach the fit.
        self.variant, self.data = variant, data.take(np.arange(data.rows))
        self._roots = np.sqrt(data.relative_precisions)
        self.names = tuple(f"f{row}" for row in range(data.rows))
        self.target_names, self.rows, self.coding = data.target_names, data.rows, data.coding

    @abstractmethod
    def _prior_axes(self) -> tuple[Array, Array]:
        """The eigenvectors of the row-weighted kernel matrix, and the roots of its eigenvalues."""

    @property
    def labels(self) -> Data:
        return self.data

    @cached_property
    def posterior(self) -> LatentPosterior:
        return LatentPosterior(
            self, self.data.design, self.variant.noise_precision, self._prior_axes, self._roots
        )

    @property
    def cov(self) -> Array:
        return self.posterior.joint.cov()

    @property
    def mode(self) -> dict[str, Array]:
        return {"f": self.mean}

    @property
    def evidence_comparable(self) -> bool:
        return True

    @property
    def notes(self) -> list[str]:
        names = " and ".join(self.at_limits)
        limit = f"The evidence is greatest at a boundary: the end of the range of {names}."
        return [*super().notes, *[limit] * bool(names)]

    def _summary(self) -> list[str]:
        """The settings, since the latent values are as many as the rows."""
        kernel = self.variant.kernel
        shown = {"kernel": kernel.name} | kernel.as_dict()
        if isinstance(kernel, Combined):
            shown = {"kernel": repr(kernel)}
        shown |= {"prior_mean": self.variant.prior_mean}
        shown |= {"noise sd": self.variant.noise_precision**-0.5, "log evidence": self.log_evidence}
        digits: Any = {"float_kind": "{:.6g}".format}
        return [
            f"{name:<16}"
            + np.array2string(np.asarray(value), threshold=12, formatter=digits).strip("'")
            for name, value in shown.items()
            if value is not None
        ]

    def weighted_predictive(self, design: Array, row_weights: Array, *, joint: bool) -> Any:
        roots, sd = np.sqrt(row_weights), self.variant.noise_precision**-0.5
        if not joint:
            alone = self.pointwise(design, noise=False)
            return Normal(alone.mean(), np.hypot(alone.std(), sd / roots))
        latent: Any = self.jointly(design, noise=False)
        scaled = Elliptical(roots * latent.centre, roots[:, None] * latent.loadings, sd)
        return JointlyDivided(scaled, roots)

    def require_fitted(self, data: Data) -> None:
        self.require_same_columns(data)
        fitted_indices(self.data, data)

    def update(self, data: Data) -> Self:
        self.require_same_columns(data)
        return self._continued(type(self)(self.variant, self.data.followed_by(data)))

    def merge(self, other: Self) -> Self:
        self.require_same_model(other)
        return self.update(other.data)


class FunctionSpaceFit(GaussianProcessFit):
    """A fit from the Cholesky factor L of the kernel matrix plus the noise variance."""

    def __init__(self, variant: GaussianProcess, data: Data) -> None:
        super().__init__(variant, data)
        self._variance = covariance.prior_variance(self.variant.kernel)
        self._noise = 1 / self.variant.noise_precision
        C = self._covariances(data.design).T
        # C = K + I / β = LLᵀ
        C[np.diag_indices(data.rows)] += self._noise / data.relative_precisions
        self._lower, failed = lapack.dpotrf(C, lower=True, overwrite_a=True, clean=False)
        # Latent variances are differences of numbers this much larger than themselves.
        # Beside the noise variance they must keep three digits.
        rounding = EPS * np.sqrt(data.rows) * self._variance
        if failed or (rounding * data.relative_precisions > 1e-3 * self._noise).any():
            raise InputError(
                "The noise variance is too small beside the kernel's variance for double "
                "precision, and no jitter is added: lower noise_precision."
            )
        # white = L⁻¹(t − m₀), and u = C⁻¹(t − m₀)
        self._white = self._solve(data.targets[:, None] - self.variant.prior_mean)[:, 0]
        self._u = self._solve(self._white[:, None].copy(), transposed=True)[:, 0]

    def _covariances(self, design: Array) -> Array:
        return covariance.covariances(self.variant.kernel, design, self.data.design)

    def _solve(self, columns: Array, *, transposed: bool = False) -> Array:
        """L⁻¹ times `columns`, which it overwrites."""
        if not columns.size:
            return columns
        options = {"lower": True, "trans_a": transposed, "overwrite_b": True}
        return doubles(blas.dtrsm(1.0, self._lower, columns, **options))

    def _prior_axes(self) -> tuple[Array, Array]:
        values, axes = linalg.eigh(
            self._covariances(self.data.design) * np.outer(self._roots, self._roots), driver="evd"
        )
        return axes, np.sqrt(np.maximum(values, 0))

    @property
    def mean(self) -> Array:
        variances = self._noise / self.data.relative_precisions
        return doubles(self.data.targets - variances * self._u)  # m₀ + Ku = t − u / β

    @property
    def log_evidence(self) -> float:
        distance = float(self._white @ self._white)
        return -(distance + self.rows * LOG_TWO_PI) / 2 - log_determinant(self._lower)

    def pointwise(self, design: Array, *, noise: bool) -> Normal:
        means, explained = np.empty((2, len(design)))
        for block in blocks(len(design), self.rows + 1, cells=4_000_000):
            white = self._solve(self._covariances(design[block]).T)  # L⁻¹κ
            # Not by NumPy's BLAS, whose threads would compete with those of SciPy's solve.
            means[block] = np.einsum("n,nk->k", self._white, white)
            explained[block] = lengths(white) ** 2
        latent = np.maximum(self._variance - explained, 0)
        return Normal(self.variant.prior_mean + means, np.sqrt(latent + noise * self._noise))

    def _latent_moments(self, design: Array) -> tuple[Array, Array]:
        JOINT_ROWS.enforce(len(design))
        white = self._solve(self._covariances(design).T)
        prior = covariance.covariances(self.variant.kernel, design, design)
        return self.variant.prior_mean + self._white @ white, prior - white.T @ white

    @property
    def cov(self) -> Array:
        return self._latent_moments(self.data.design)[1]

    def jointly(self, design: Array, *, noise: bool) -> Elliptical:
        centre, cov = self._latent_moments(design)
        values, axes = linalg.eigh(cov, driver="evd")
        kept = values > EPS * self._variance
        return Elliptical(centre, axes[:, kept] * np.sqrt(values[kept]), noise * self._noise**0.5)

    def loo(self, data: Data | None = None) -> Array:
        indices = np.arange(self.rows)
        if data is not None:
            self.require_same_columns(data)
            indices = fitted_indices(self.data, data)
        picks = np.zeros((self.rows, len(indices)), order="F")
        picks[indices, np.arange(len(indices))] = 1
        root_precision = lengths(self._solve(picks))
        return Normal(self._u[indices] / root_precision**2, 1 / root_precision).logpdf(0)


class WeightSpaceFit(GaussianProcessFit):
    """A fit under a Gaussian prior on the weights of the kernel's features."""

    def __init__(self, variant: GaussianProcess, data: Data) -> None:
        super().__init__(variant, data)
        self._rows = rows = self._featured(self.data)
        precision = covariance.feature_precision(self.variant.kernel, data.weights)
        self._prior, noise = Prior.of(precision, 0.0, rows.weights), self.variant.noise_precision
        if not self._prior.proper:
            raise InputError("A kernel needs a positive definite prior_precision, with no zeros.")
        relative = self._prior.scaled(1 / noise)
        self._linear = GaussianFit(variant, TriangularFactor.of(rows), rows, relative)

    def _features(self, design: Array) -> Array:
        return covariance.features(self.variant.kernel, design)

    def _featured(self, data: Data) -> Data:
        return Data(
            self._features(data.design),
            data.targets - self.variant.prior_mean,
            row_weights=data.row_weights,
        )

    def _prior_axes(self) -> tuple[Array, Array]:
        loadings = self._roots[:, None] * self._rows.design @ np.linalg.inv(self._prior.rows)
        axes, sds, _ = linalg.svd(loadings, full_matrices=False)
        return axes, sds

    @property
    def mean(self) -> Array:
        return doubles(self.variant.prior_mean + self._rows.design @ self._linear.mean)

    @property
    def log_evidence(self) -> float:
        return self._linear.log_evidence

    def pointwise(self, design: Array, *, noise: bool) -> Normal:
        about_zero = self._linear.pointwise(self._features(design), noise=noise)
        return replace(about_zero, location=about_zero.location + self.variant.prior_mean)

    def jointly(self, design: Array, *, noise: bool) -> Elliptical:
        about_zero = self._linear.jointly(self._features(design), noise=noise)
        return replace(about_zero, centre=about_zero.centre + self.variant.prior_mean)

    def loo(self, data: Data | None = None) -> Array:
        if data is None:
            return self._linear.loo()
        self.require_same_columns(data)
        return self._linear.loo(self._rows.take(fitted_indices(self.data, data)))


def fit(variant: GaussianProcess, data: Data) -> GaussianProcessFit:
    GP_ROWS.enforce(data.rows, "The fit")
    kernel, mean, noise = variant.kernel, variant.prior_mean, variant.noise_precision
    kernel = kernel or SquaredExponential()
    if mean is None and (covariance.is_complete(kernel) or not data.rows):
        mean = 0.0
    elif mean is None:
        first = data.targets[0]  # About one of them, equal targets have an exact mean.
        mean = float(first + np.average(data.targets - first, weights=data.row_weights))
    if isinstance(kernel, Linear | Induced):
        features = covariance.features(kernel, data.design)
        rows = Data(features, data.targets - mean, row_weights=data.row_weights)
        scales = DataScales.given(variant, TriangularFactor.of(rows))
        kernel = covariance.complete_finite(kernel, scales, data.weights)
        noise = noise or scales.noise_precision
        return WeightSpaceFit(
            replace(variant, kernel=kernel, prior_mean=mean, noise_precision=noise), data
        )
    kernel, noise, limits = maximise_evidence(
        kernel, noise, data.design, data.targets - mean, data.relative_precisions
    )
    result = FunctionSpaceFit(
        replace(variant, kernel=kernel, prior_mean=mean, noise_precision=noise), data
    )
    result.at_limits = limits
    return result
