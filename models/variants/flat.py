"""Flat weights, known noise."""

from typing import Any

import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import Flat
from conjugant.core.validation import settled
from conjugant.models.fast.known_noise import KnownNoise
from conjugant.models.fast.system import System
from conjugant.models.variants.priors import observe_targets


def literal(settings: Flat, data: Data) -> Any:
    with pm.Model(coords={"coef": data.names}) as model:
        w = pm.Flat("w", dims="coef")
        observe_targets(data, w, settings.noise_precision)
    return model


def fast(settings: Flat, data: Data) -> KnownNoise:
    return KnownNoise(System.of(data), settled(settings.noise_precision))
