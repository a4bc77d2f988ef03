"""Independent priors: Gaussian on the weights, Gamma on the noise precision."""

from typing import Any

import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import SemiConjugate
from conjugant.core.validation import settled
from conjugant.models.fast.separate_precisions import SeparatePrecisions
from conjugant.models.fast.system import System
from conjugant.models.variants.priors import gaussian_weights, mean_and_precision, observe_targets


def literal(settings: SemiConjugate, data: Data) -> Any:
    mean, precision = mean_and_precision(settings, data)
    with pm.Model(coords={"coef": data.names}) as model:
        w = gaussian_weights(mean, precision)
        noise_precision = pm.Gamma("noise_precision", alpha=settings.shape, beta=settings.rate)
        observe_targets(data, w, noise_precision)
    return model


def fast(settings: SemiConjugate, data: Data) -> SeparatePrecisions:
    mean, precision = mean_and_precision(settings, data)
    noise = settled(settings.shape), settled(settings.rate)
    return SeparatePrecisions(System.of(data, precision, mean), noise)
