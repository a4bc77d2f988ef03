"""Zellner's prior: the slopes' precision is the centred design's own, divided by g."""

from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import GPrior
from conjugant.core.validation import settled
from conjugant.models.variants.observations import Observe, observe_rows, triangle
from conjugant.models.variants.priors import partly_flat_weights


def model(settings: GPrior, data: Data, observe: Observe = observe_rows) -> Any:
    root = zellner_root(data.design, data.intercept, settled(settings.g), data.row_weights)
    with pm.Model(coords={"coef": data.names}) as built:
        noise_precision = pm.HalfFlat("noise_precision")
        pm.Potential("noise_prior", -pm.math.log(noise_precision))
        w = partly_flat_weights(np.zeros(data.weights), root, times=noise_precision)
        observe(data, w, noise_precision)
    return built


def zellner_root(
    design: Array, intercept: int | None, g: float, row_weights: Array | None = None
) -> Array:
    """root' root = X'WX / g, for row weights W and predictors X, centred if with an intercept."""
    if intercept is None:
        return np.asarray(triangle(design, row_weights=row_weights) / np.sqrt(g))
    # Factoring with the constant column first centres the others.
    order = np.argsort(np.arange(design.shape[1]) != intercept, kind="stable")
    factor = triangle(design[:, order], row_weights=row_weights)
    return np.asarray(factor[1:, np.argsort(order)] / np.sqrt(g))
