"""A Gaussian process with known noise, by `pm.gp`, with no jitter."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjugant import kernels
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import GaussianProcess
from conjugant.core.validation import as_matrix, as_vector, settled
from conjugant.models.fast.latent_values import LatentValues, square_root
from conjugant.models.pymc.interpreter import interpreted


def literal(settings: GaussianProcess, data: Data) -> Any:
    """The latent function is integrated out; `model.gp.predict` gives it anywhere."""
    inputs = kernel_inputs(settled(settings.kernel), data.design)
    with pm.Model() as model:
        model.gp = pm.gp.Marginal(
            mean_func=pm.gp.mean.Constant(settings.prior_mean),
            cov_func=covariance(settled(settings.kernel), inputs.shape[1]),
        )
        sigma = settled(settings.noise_precision) ** -0.5
        model.gp.marginal_likelihood(
            "t", pm.Data("X", inputs), data.targets, sigma=sigma, jitter=0.0
        )
    return model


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


def covariance(kernel: kernels.Kernel, columns: int) -> Any:
    if isinstance(kernel, kernels.Induced | kernels.Linear):
        return pm.gp.cov.Linear(columns, c=0)
    materns = {0.5: pm.gp.cov.Matern12, 1.5: pm.gp.cov.Matern32, 2.5: pm.gp.cov.Matern52}
    family = materns[kernel.smoothness] if isinstance(kernel, kernels.Matern) else pm.gp.cov.ExpQuad
    exact = type(family.__name__, (ExactDistances, family), {})
    lengthscales = as_vector(kernel.lengthscale, columns, "lengthscale")
    return exact(columns, ls=lengthscales) * kernel.variance


class ExactDistances:
    """PyMC expands (x - x')², which cancels far from zero, and adds 1e-12 under its root."""

    ls: Any
    input_dim: int

    def square_dist(self, X: Any, Xs: Any) -> Any:
        Xs = X if Xs is None else Xs
        return sum(((X[:, j, None] - Xs[:, j]) / self.ls[j]) ** 2 for j in range(self.input_dim))

    def _sqrt(self, r2: Any) -> Any:
        return pt.sqrt(r2)


def fast(settings: GaussianProcess, data: Data, rows: Any, new_design: Array) -> LatentValues:
    """The latent function at some of the training rows, then at new ones."""
    gram = _gram(settings, np.vstack([data.design, new_design]))
    kept = np.r_[rows, data.rows + np.arange(len(new_design))]
    mean, noise = settled(settings.prior_mean), settled(settings.noise_precision)
    return LatentValues(gram, data.targets, mean, noise, kept)


def centred(settings: GaussianProcess, data: Data) -> Any:
    """With the latent values "f" at the rows as its variable, to simulate from."""
    mean, gram = np.full(data.rows, settings.prior_mean), _gram(settings, data.design)
    with pm.Model() as model:
        latent = pm.MvNormal("f", mean, gram, method="svd")
        pm.Normal("t", latent, tau=settings.noise_precision, observed=data.targets)
    return model


def non_centred(settings: GaussianProcess, data: Data) -> tuple[Any, Array]:
    """For any sampler: a model of standard normal "v", and the Φ in f = mean + Φv."""
    features = square_root(_gram(settings, data.design))
    with pm.Model() as model:
        v = pm.Normal("v", shape=features.shape[1])
        latent = settings.prior_mean + pm.Data("features", features) @ v
        pm.Normal("t", latent, tau=settings.noise_precision, observed=data.targets)
    return model, features


def _gram(settings: GaussianProcess, design: Array) -> Array:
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
