"""A Gamma prior on the noise precision, and Gaussian weights whose precision scales with it."""

from typing import Any

import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import NormalGamma
from conjugant.core.validation import settled
from conjugant.models.fast.scaled_prior import ScaledPrior
from conjugant.models.fast.system import System
from conjugant.models.variants.priors import gaussian_weights, mean_and_precision, observe_targets


def literal(settings: NormalGamma, data: Data) -> Any:
    mean, precision = mean_and_precision(settings, data)
    with pm.Model(coords={"coef": data.names}) as model:
        noise_precision = pm.Gamma("noise_precision", alpha=settings.shape, beta=settings.rate)
        w = gaussian_weights(mean, precision, times=noise_precision)
        observe_targets(data, w, noise_precision)
    return model


def fast(settings: NormalGamma, data: Data) -> ScaledPrior:
    mean, precision = mean_and_precision(settings, data)
    system = System.of(data, precision, mean)
    return ScaledPrior(system, settled(settings.shape), settled(settings.rate))
