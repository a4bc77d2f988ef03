"""Flat weights, and errors that carry over from one row to the next."""

from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import Autoregressive


def model(settings: Autoregressive, data: Data) -> Any:
    """Each target is normal given the one before it; the first has the stationary variance."""
    weights, first = data.relative_precisions, np.arange(data.rows) == 0
    # It is the errors times the roots of their row weights that follow the autoregression.
    carried = np.where(first, 0, np.sqrt(np.roll(weights, 1) / weights))
    with pm.Model(coords={"coef": data.names}) as built:
        w = pm.Flat("w", dims="coef")
        noise_precision = pm.HalfFlat("noise_precision")
        pm.Potential("noise_prior", -pm.math.log(noise_precision))
        rho: Any = settings.correlation
        if rho is None:
            rho = pm.Uniform("correlation", -1, 1)
            pm.Potential("correlation_prior", pm.math.log(1.5 * (1 - rho) * (1 + rho)))
        previous_design = pm.Data("previous_design", np.roll(data.design, 1, axis=0))
        previous_error = pm.Data("previous_targets", np.roll(data.targets, 1)) - previous_design @ w
        mu = pm.Data("design", data.design) @ w + rho * pm.Data("carried", carried) * previous_error
        share = pm.math.switch(pm.Data("first", 1.0 * first), (1 - rho) * (1 + rho), 1.0)
        tau = noise_precision * pm.Data("row_weights", weights) * share
        pm.Normal("t", mu=mu, tau=tau, observed=pm.Data("targets", data.targets))
    return built
