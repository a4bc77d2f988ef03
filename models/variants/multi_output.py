"""Several outputs: a Wishart noise precision, and matrix normal weights given it."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import MultiOutput
from conjugant.core.validation import as_matrix
from conjugant.models.variants.observations import Observe, observe_rows
from conjugant.models.variants.priors import log_volume, precision_matrix, precision_root


class RealWishart(pm.Wishart):  # type: ignore[misc]
    """`pm.Wishart` without its silent truncation of nu to a whole number."""

    rv_op = pm.Wishart.rv_op

    @classmethod
    def dist(cls, nu: Any, V: Any, **kwargs: Any) -> Any:
        parameters = [pt.as_tensor(nu, dtype="float64"), pt.as_tensor(np.linalg.cholesky(V))]
        return super(pm.Wishart, cls).dist(parameters, **kwargs)


def model(settings: MultiOutput, data: Data, observe: Observe = observe_rows) -> Any:
    mean, precision, scale = matrices(settings, data)
    root = precision_root(precision)
    coords = {"coef": data.names, "output": data.target_names, "output_": data.target_names}
    with pm.Model(coords=coords) as built:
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
        observe(data, w, noise_precision)
    return built


def matrices(settings: MultiOutput, data: Data) -> tuple[Array, Array, Array]:
    """The prior mean, the prior precision and the scale, each in full."""
    mean = np.asarray(settings.prior_mean, dtype=float)
    mean = mean[:, None] if mean.ndim == 1 else mean
    return (
        mean + np.zeros((data.weights, data.outputs)),
        precision_matrix(settings, data),
        as_matrix(settings.scale, data.outputs, "scale"),
    )
