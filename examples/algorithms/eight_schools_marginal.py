"""The marginal posterior of the spread between eight schools.

Gelman et al., Bayesian Data Analysis, section 5.4; the data are from Rubin (1981).
"""

import numpy as np
import pymc as pm

from conjugant import claims

effect = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
se = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

with pm.Model() as model:
    theta = pm.Normal("theta", pm.Flat("mu"), pm.HalfFlat("tau"), shape=8)
    pm.Normal("y", theta, se, observed=effect)


def log_marginal(tau, y):
    if tau <= 0:
        return -np.inf
    variances = se**2 + tau**2
    pooled_variance = 1 / np.sum(1 / variances)
    pooled_mean = pooled_variance * np.sum(y / variances)
    misfit = np.sum(np.log(variances) + (y - pooled_mean) ** 2 / variances)
    return (np.log(pooled_variance) - misfit) / 2


claim = claims.Marginal({"tau": log_marginal})
