"""Flat weights, and a noise sd that is flat in its log or in itself."""

from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import Reference
from conjugant.models.variants.observations import Observe, observe_rows


def model(settings: Reference, data: Data, observe: Observe = observe_rows) -> Any:
    with pm.Model(coords={"coef": data.names}) as built:
        w = pm.Flat("w", dims="coef")
        noise_precision = pm.HalfFlat("noise_precision")
        if settings.flat_on == "sigma":
            # sigma = precision^(-1/2), so density 1 in sigma is precision^(-3/2) / 2.
            pm.Potential("noise_prior", -1.5 * pm.math.log(noise_precision) - np.log(2))
        else:
            pm.Potential("noise_prior", -pm.math.log(noise_precision))
        observe(data, w, noise_precision)
    return built
