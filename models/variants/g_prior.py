"""Zellner's prior: the slopes' precision is the centred design's own, divided by g."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import GPrior
from conjugant.core.validation import settled
from conjugant.models.fast.scaled_prior import ScaledPrior
from conjugant.models.fast.system import System, triangle
from conjugant.models.variants.priors import observe_targets, partly_flat_weights


def literal(settings: GPrior, data: Data) -> Any:
    root = zellner_root(data.design, data.intercept, settled(settings.g))
    with pm.Model(coords={"coef": data.names}) as model:
        noise_precision = pm.HalfFlat("noise_precision")
        pm.Potential("noise_prior", -pm.math.log(noise_precision))
        w = partly_flat_weights(np.zeros(data.weights), root, times=noise_precision)
        observe_targets(data, w, noise_precision)
    return model


def zellner_root(design: Array, intercept: int | None, g: float) -> Array:
    """root' root = X'X / g, for the predictors X centred if there is an intercept."""
    if intercept is None:
        return np.asarray(triangle(design) / np.sqrt(g))
    # Factoring with the constant column first centres the others.
    order = np.argsort(np.arange(design.shape[1]) != intercept, kind="stable")
    return np.asarray(triangle(design[:, order])[1:, np.argsort(order)] / np.sqrt(g))


def fast(settings: GPrior, data: Data) -> ScaledPrior:
    system = System.of(data)
    # The factor has the design's own inner products, in far fewer rows.
    root = zellner_root(system.data[:, :-1], data.intercept, settled(settings.g))
    prior = np.column_stack([root, np.zeros(len(root))])
    return ScaledPrior(replace(system, prior=prior), shape=0, rate=0)
