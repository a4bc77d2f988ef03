"""Independent priors: Gaussian on the weights, Gamma on the noise precision."""

from typing import Any

import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import SemiConjugate
from conjugant.models.variants.observations import Observe, observe_rows
from conjugant.models.variants.priors import gaussian_weights, mean_and_precision


def model(settings: SemiConjugate, data: Data, observe: Observe = observe_rows) -> Any:
    mean, precision = mean_and_precision(settings, data)
    with pm.Model(coords={"coef": data.names}) as built:
        w = gaussian_weights(mean, precision)
        noise_precision = pm.Gamma("noise_precision", alpha=settings.shape, beta=settings.rate)
        observe(data, w, noise_precision)
    return built
