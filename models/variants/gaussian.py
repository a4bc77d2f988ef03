"""Gaussian weights, known noise."""

from typing import Any

import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import Gaussian
from conjugant.models.variants.observations import Observe, observe_rows
from conjugant.models.variants.priors import gaussian_weights, mean_and_precision


def model(settings: Gaussian, data: Data, observe: Observe = observe_rows) -> Any:
    mean, precision = mean_and_precision(settings, data)
    with pm.Model(coords={"coef": data.names}) as built:
        w = gaussian_weights(mean, precision)
        observe(data, w, settings.noise_precision)
    return built
