"""Flat weights, and a noise sd that is flat in its log or in itself."""

from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import Reference
from conjugant.models.fast.scaled_prior import ScaledPrior
from conjugant.models.fast.system import System
from conjugant.models.variants.priors import observe_targets


def literal(settings: Reference, data: Data) -> Any:
    with pm.Model(coords={"coef": data.names}) as model:
        w = pm.Flat("w", dims="coef")
        noise_precision = pm.HalfFlat("noise_precision")
        if settings.flat_on == "sigma":
            # sigma = precision^(-1/2), so density 1 in sigma is precision^(-3/2) / 2.
            pm.Potential("noise_prior", -1.5 * pm.math.log(noise_precision) - np.log(2))
        else:
            pm.Potential("noise_prior", -pm.math.log(noise_precision))
        observe_targets(data, w, noise_precision)
    return model


def fast(settings: Reference, data: Data) -> ScaledPrior:
    return ScaledPrior(System.of(data), shape=-0.5 if settings.flat_on == "sigma" else 0, rate=0)
