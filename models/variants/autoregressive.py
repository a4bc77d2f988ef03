"""Flat weights, and errors that carry over from one row to the next."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import Autoregressive
from conjugant.models.variants.observations import Observe, observe_rows


def model(settings: Autoregressive, data: Data, observe: Observe = observe_rows) -> Any:
    """The first target has the stationary variance; each later one is normal given the last.

    Its mean, x w + rho (previous t - previous x w), is a regression on the lagged columns.
    """
    with pm.Model(coords={"coef": data.names}) as built:
        w = pm.Flat("w", dims="coef")
        noise_precision = pm.HalfFlat("noise_precision")
        pm.Potential("noise_prior", -pm.math.log(noise_precision))
        rho: Any = settings.correlation
        if rho is None:
            rho = pm.Uniform("correlation", -1, 1)
            pm.Potential("correlation_prior", pm.math.log(1.5 * (1 - rho) * (1 + rho)))
        tau = noise_precision * pm.Data("first_weight", data.relative_precisions[:1])
        mu = pm.Data("first_row", data.design[:1]) @ w
        first = pm.Data("first_target", data.targets[:1])
        pm.Normal("first", mu=mu, tau=tau * (1 - rho) * (1 + rho), observed=first)
        observe(lagged(data), pt.concatenate([w, -rho * w, pt.stack([rho])]), noise_precision)
    return built


def lagged(data: Data) -> Data:
    """Every row but the first, with the design row and the target before it as more columns."""
    before = np.c_[data.design[:-1], data.targets[:-1]] * lag_scales(data)[:, None]
    weights = None if data.row_weights is None else data.row_weights[1:]
    return Data(np.c_[data.design[1:], before], data.targets[1:], row_weights=weights)


def lag_scales(data: Data) -> Array:
    """It is the errors times the roots of their row weights that follow the autoregression."""
    return np.sqrt(data.relative_precisions[:-1] / data.relative_precisions[1:])
