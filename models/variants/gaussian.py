"""Gaussian weights, known noise."""

from typing import Any

import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import Gaussian
from conjugant.core.validation import settled
from conjugant.models.fast.known_noise import KnownNoise
from conjugant.models.fast.system import System
from conjugant.models.variants.priors import gaussian_weights, mean_and_precision, observe_targets


def literal(settings: Gaussian, data: Data) -> Any:
    mean, precision = mean_and_precision(settings, data)
    with pm.Model(coords={"coef": data.names}) as model:
        w = gaussian_weights(mean, precision)
        observe_targets(data, w, settings.noise_precision)
    return model


def fast(settings: Gaussian, data: Data) -> KnownNoise:
    mean, precision = mean_and_precision(settings, data)
    return KnownNoise(System.of(data, precision, mean), settled(settings.noise_precision))
