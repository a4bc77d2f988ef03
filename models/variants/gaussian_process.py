"""A Gaussian process with known noise, by `pm.gp`, with no jitter."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.op import Op
from scipy.linalg import lapack, qr
from scipy.spatial.distance import cdist

from conjugant import kernels
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import GaussianProcess
from conjugant.core.validation import as_matrix, as_vector, settled
from conjugant.models.pymc.interpreter import interpreted
from conjugant.models.variants.observations import triangle


def model(settings: GaussianProcess, data: Data) -> Any:
    """The latent function is integrated out; `model.gp.predict` gives it anywhere."""
    inputs = kernel_inputs(settled(settings.kernel), data.design)
    with pm.Model() as built:
        built.gp = pm.gp.Marginal(
            mean_func=pm.gp.mean.Constant(settings.prior_mean),
            cov_func=covariance(settled(settings.kernel), inputs.shape[1]),
        )
        sigma = noise_precisions(settings, data) ** -0.5
        built.gp.marginal_likelihood(
            "t", pm.Data("X", inputs), data.targets, sigma=sigma, jitter=0.0
        )
    return built


def noise_precisions(settings: GaussianProcess, data: Data) -> Array:
    return settled(settings.noise_precision) * data.relative_precisions


def kernel_inputs(kernel: kernels.Kernel, design: Array) -> Array:
    """For a kernel of inner products, the features that they are taken of."""
    if isinstance(kernel, kernels.Induced):
        features = design if kernel.basis is None else np.asarray(kernel.basis(design))
        precision = as_matrix(kernel.prior_precision, features.shape[1], "prior_precision")
        return np.linalg.solve(np.linalg.cholesky(precision), features.T).T
    if isinstance(kernel, kernels.Linear):
        scaled = design / as_vector(kernel.lengthscale, design.shape[1], "lengthscale")
        offset = np.full(len(design), np.sqrt(kernel.offset))
        return np.asarray(np.sqrt(settled(kernel.variance)) * np.column_stack([offset, scaled]))
    return design


def covariance(kernel: Any, columns: int) -> Any:
    if isinstance(kernel, kernels.Combined):
        left, right = covariance(kernel.left, columns), covariance(kernel.right, columns)
        return left + right if isinstance(kernel, kernels.Sum) else left * right
    if isinstance(kernel, kernels.Induced | kernels.Linear):
        return pm.gp.cov.Linear(columns, c=0)
    materns = {0.5: pm.gp.cov.Matern12, 1.5: pm.gp.cov.Matern32, 2.5: pm.gp.cov.Matern52}
    family = materns[kernel.smoothness] if isinstance(kernel, kernels.Matern) else pm.gp.cov.ExpQuad
    lengthscales, more = as_vector(kernel.lengthscale, columns, "lengthscale"), {}
    if isinstance(kernel, kernels.Periodic):  # PyMC's lengthscale is half the textbook's.
        periods = as_vector(kernel.period, columns, "period")
        return pm.gp.cov.Periodic(columns, period=periods, ls=lengthscales / 2) * kernel.variance
    if isinstance(kernel, kernels.RationalQuadratic):
        family, more = pm.gp.cov.RatQuad, {"alpha": np.float64(settled(kernel.alpha))}
    exact = type(family.__name__, (ExactDistances, family), {})
    return exact(columns, ls=lengthscales, **more) * kernel.variance


class ExactDistances:
    """PyMC expands (x - x')², which cancels far from zero, and adds 1e-12 under its root."""

    ls: Any

    def square_dist(self, X: Any, Xs: Any) -> Any:
        return SquaredDistances()(*map(pt.as_tensor, (X, X if Xs is None else Xs, self.ls)))

    def _sqrt(self, r2: Any) -> Any:
        return pt.sqrt(r2)


class SquaredDistances(Op):  # type: ignore[misc]
    """Between two sets of rows, in lengthscales, in memory that does not grow with the columns."""

    __props__, itypes, otypes = (), (pt.dmatrix, pt.dmatrix, pt.dvector), (pt.dmatrix,)

    def perform(self, _: Any, inputs: list[Array], outputs: list[Any]) -> None:
        first, second, lengthscales = inputs
        outputs[0][0] = cdist(first, second, "sqeuclidean", w=lengthscales**-2.0)


def centred(settings: GaussianProcess, data: Data) -> Any:
    """With the latent values "f" at the rows as its variable, to simulate from."""
    mean, gram = np.full(data.rows, settings.prior_mean), prior_covariance(settings, data.design)
    with pm.Model() as built:
        latent = pm.MvNormal("f", mean, gram, method="svd")
        pm.Normal("t", latent, tau=noise_precisions(settings, data), observed=data.targets)
    return built


def non_centred(settings: GaussianProcess, data: Data, rows: Any, new_design: Array) -> Any:
    """A model of "f", the latent function at these training rows and then at the new ones.

    Its variable is the standard normal v in f = mean + features v. The function's other
    directions are integrated out under their prior, which leaves a regression of a few rows on v.
    """
    features = square_root(prior_covariance(settings, np.vstack([data.design, new_design])))
    kept = np.r_[rows, data.rows + np.arange(len(new_design))].astype(int)
    # Rotate the features so that the kept rows depend on the last few alone.
    features = features @ qr(features[kept].T)[0][:, ::-1]
    rank, size = features.shape[1], min(features.shape[1], len(kept))
    mean = settled(settings.prior_mean)
    regression = np.column_stack([features[: data.rows], data.targets - mean])
    others_prior = np.eye(rank - size, rank + 1)
    regression *= np.sqrt(noise_precisions(settings, data))[:, None]
    stacked = np.vstack([regression, others_prior])
    # In the triangular factor, integrating out the leading variables is dropping their rows.
    left = triangle(stacked)[rank - size : rank, rank - size :]
    with pm.Model() as built:
        v = pm.Normal("v", shape=size)
        pm.Deterministic("f", mean + features[kept, rank - size :] @ v)
        design, targets = pm.Data("design", left[:, :-1]), pm.Data("targets", left[:, -1])
        pm.Normal("t", mu=design @ v, sigma=1, observed=targets)
    return built


def square_root(gram: Array) -> Array:
    """Features whose inner products are `gram`. Pivoting finds the rank, so no jitter is needed."""
    sds = np.sqrt(np.diag(gram))
    units = np.where(sds > 0, sds, 1)
    factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(units, units), lower=True)
    return np.asarray(np.tril(factor)[np.argsort(pivots), : max(rank, 1)] * sds[:, None])


def prior_covariance(settings: GaussianProcess, design: Array) -> Array:
    """The kernel's matrix at these rows, as `pm.gp` computes it."""
    kernel = settled(settings.kernel)
    inputs = kernel_inputs(kernel, design)
    return np.asarray(interpreted([], covariance(kernel, inputs.shape[1])(inputs))())


def predict(model: Any, settings: GaussianProcess, new_design: Array) -> tuple[Array, Array]:
    """The latent mean and covariance at new rows, as `pm.gp` conditions on the data."""
    inputs = kernel_inputs(settled(settings.kernel), new_design)
    with pm.Model():
        latent = model.gp.conditional("f", inputs, jitter=0.0)
    mean, cov = interpreted([], latent.owner.op.dist_params(latent.owner))()
    return mean, cov
