"""Laplace weights, known noise."""

from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.data import Data
from conjugant.core.settings import Lasso
from conjugant.core.validation import as_vector, settled
from conjugant.models.fast.laplace_prior import LaplacePrior
from conjugant.models.fast.system import System
from conjugant.models.variants.priors import observe_targets


def literal(settings: Lasso, data: Data) -> Any:
    rates = as_vector(settings.prior_rate, data.weights, "prior_rate")
    with pm.Model(coords={"coef": data.names}) as model:
        if rates.all():
            w = pm.Laplace("w", mu=0, b=1 / rates, dims="coef")
        else:
            w, penalised = pm.Flat("w", dims="coef"), np.flatnonzero(rates)
            prior = pm.Laplace.dist(mu=0, b=1 / rates[penalised])
            pm.Potential("w_prior", pm.logp(prior, w[penalised]).sum())
        observe_targets(data, w, settings.noise_precision)
    return model


def fast(settings: Lasso, data: Data) -> LaplacePrior:
    rates = as_vector(settings.prior_rate, data.weights, "prior_rate")
    return LaplacePrior(System.of(data), rates, settled(settings.noise_precision))
