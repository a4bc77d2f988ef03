"""Isotropic Gaussian weights, with Gamma priors on their precision and on the noise's."""

from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import Hierarchical
from conjugant.core.validation import settled
from conjugant.models.fast.separate_precisions import SeparatePrecisions
from conjugant.models.fast.system import System
from conjugant.models.variants.priors import gaussian_weights, observe_targets


def literal(settings: Hierarchical, data: Data) -> Any:
    with pm.Model(coords={"coef": data.names}) as model:
        shape, rate = settings.hyper_shape, settings.hyper_rate
        prior_precision = pm.Gamma("prior_precision", alpha=shape, beta=rate)
        noise_precision = pm.Gamma("noise_precision", alpha=settings.shape, beta=settings.rate)
        w = gaussian_weights(np.zeros(data.weights), penalised(settings, data), prior_precision)
        observe_targets(data, w, noise_precision)
    return model


def penalised(settings: Hierarchical, data: Data) -> Array:
    """The identity matrix, with a zero for an intercept that is to stay flat."""
    flat = data.intercept if settings.flat_intercept else None
    return np.diag([float(column != flat) for column in range(data.weights)])


def fast(settings: Hierarchical, data: Data) -> SeparatePrecisions:
    return SeparatePrecisions(
        System.of(data, penalised(settings, data)),
        noise=(settled(settings.shape), settled(settings.rate)),
        hyper=(settled(settings.hyper_shape), settled(settings.hyper_rate)),
    )
