"""Isotropic Gaussian weights, with Gamma priors on their precision and on the noise's."""

from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import Hierarchical
from conjugant.models.variants.observations import Observe, observe_rows
from conjugant.models.variants.priors import gaussian_weights, penalties


def model(settings: Hierarchical, data: Data, observe: Observe = observe_rows) -> Any:
    scale = 1.0 if settings.column_scale is None else settings.column_scale
    with pm.Model(coords={"coef": data.names}) as built:
        shape, rate = settings.hyper_shape, settings.hyper_rate
        prior_precision = pm.Gamma("prior_precision", alpha=shape, beta=rate)
        noise_precision = pm.Gamma("noise_precision", alpha=settings.shape, beta=settings.rate)
        pattern = np.diag(penalties(scale, settings, data) ** 2)
        w = gaussian_weights(np.zeros(data.weights), pattern, prior_precision)
        observe(data, w, noise_precision)
    return built
