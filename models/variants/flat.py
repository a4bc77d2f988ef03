"""Flat weights, known noise."""

from typing import Any

import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import Flat
from conjugant.models.variants.observations import Observe, observe_rows


def model(settings: Flat, data: Data, observe: Observe = observe_rows) -> Any:
    with pm.Model(coords={"coef": data.names}) as built:
        w = pm.Flat("w", dims="coef")
        observe(data, w, settings.noise_precision)
    return built
