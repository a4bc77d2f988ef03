"""Several outputs: a Wishart noise precision, and matrix normal weights given it."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import MultiOutput
from conjugant.core.validation import as_matrix, settled
from conjugant.models.fast.system import System
from conjugant.models.fast.wishart_noise import WishartNoise
from conjugant.models.variants.priors import log_volume, precision_root


class RealWishart(pm.Wishart):  # type: ignore[misc]
    """`pm.Wishart` without its silent truncation of nu to a whole number."""

    rv_op = pm.Wishart.rv_op

    @classmethod
    def dist(cls, nu: Any, V: Any, **kwargs: Any) -> Any:
        parameters = [pt.as_tensor(nu, dtype="float64"), pt.as_tensor(np.linalg.cholesky(V))]
        return super(pm.Wishart, cls).dist(parameters, **kwargs)


def literal(settings: MultiOutput, data: Data) -> Any:
    mean, precision, scale = matrices(settings, data)
    root = precision_root(precision)
    coords = {"coef": data.names, "output": data.target_names, "output_": data.target_names}
    with pm.Model(coords=coords) as model:
        noise_precision = RealWishart(
            "noise_precision", settings.dof, np.linalg.inv(scale), dims=("output", "output_")
        )
        if len(root) == data.weights:
            rowcov, colcov = np.linalg.inv(precision), pt.linalg.inv(noise_precision)
            w = pm.MatrixNormal("w", mean, rowcov=rowcov, colcov=colcov, dims=("coef", "output"))
        else:
            w = pm.Flat("w", initval=mean, dims=("coef", "output"))
            rows = pm.logp(pm.MvNormal.dist(0, tau=noise_precision), root @ (w - mean))
            pm.Potential("w_prior", rows.sum() + data.outputs * log_volume(root))
        design = pm.Data("design", data.design)
        targets = pm.Data("targets", data.targets.reshape(data.rows, data.outputs))
        shape = design.shape[0], data.outputs
        pm.MvNormal("t", mu=design @ w, tau=noise_precision, observed=targets, shape=shape)
    return model


def matrices(settings: MultiOutput, data: Data) -> tuple[Array, Array, Array]:
    """The prior mean, the prior precision and the scale, each in full."""
    mean = np.asarray(settings.prior_mean, dtype=float)
    mean = mean[:, None] if mean.ndim == 1 else mean
    return (
        mean + np.zeros((data.weights, data.outputs)),
        as_matrix(settings.prior_precision, data.weights, "prior_precision"),
        as_matrix(settings.scale, data.outputs, "scale"),
    )


def fast(settings: MultiOutput, data: Data) -> WishartNoise:
    mean, precision, scale = matrices(settings, data)
    return WishartNoise(System.of(data, precision, mean), settled(settings.dof), scale)
