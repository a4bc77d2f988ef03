"""Laplace weights, known noise."""

from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import Lasso
from conjugant.models.variants.observations import Observe, observe_rows
from conjugant.models.variants.priors import penalties


def model(settings: Lasso, data: Data, observe: Observe = observe_rows) -> Any:
    rates = penalties(settings.prior_rate, settings, data)
    with pm.Model(coords={"coef": data.names}) as built:
        if rates.all():
            w = pm.Laplace("w", mu=0, b=1 / rates, dims="coef")
        else:
            w, penalised = pm.Flat("w", dims="coef"), np.flatnonzero(rates)
            prior = pm.Laplace.dist(mu=0, b=1 / rates[penalised])
            pm.Potential("w_prior", pm.logp(prior, w[penalised]).sum())
        observe(data, w, settings.noise_precision)
    return built
