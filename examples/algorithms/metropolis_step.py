"""A Metropolis-Hastings step for a gamma's shape, which has no conjugate prior.

The proposal is a random walk on the log scale. It is not symmetric in the shape itself, so the
ratio needs the Hastings factor new / old.
"""

import numpy as np
import pymc as pm
from scipy import special, stats

from conjugant import claims

y = np.array([1.3, 0.4, 2.2, 0.9, 3.1, 1.7, 0.6])

with pm.Model() as model:
    shape, rate = pm.Exponential("shape", 0.5), pm.Gamma("rate", 2, 1)
    pm.Gamma("y", shape, rate, observed=y)


def proposal(state):
    return {"shape": stats.lognorm(0.4, scale=state["shape"])}


def log_target(shape, rate):
    return np.sum(shape * np.log(rate * y) - special.gammaln(shape)) - 0.5 * shape


def log_ratio(old, new):
    return log_target(**new) - log_target(**old) + np.log(new["shape"] / old["shape"])


claim = claims.Metropolis(proposal, log_ratio)
